package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
)

// access says who may use a route.
type access int

const (
	tokenOnly     access = iota
	tokenOrAPIKey        // the handler must call readUpload before it does anything else
	public
)

var errNoToken = &refusal{http.StatusUnauthorized, hint.With(errors.New("the token is missing or wrong"),
	"send it as 'Authorization: Bearer TOKEN', or in the form field api_key")}

// admit refuses a request before its body is read, unless that is a form that may
// yet bring the token. [Server.readUpload] then has the last word.
func (s *Server) admit(x *exchange) error {
	switch {
	case x.route.access == public:
	case s.opts.Token == "":
		if err := s.refuseWebsites(x.Request); err != nil {
			return &refusal{http.StatusForbidden, err}
		}
	case s.hasBearerToken(x.Request):
	case x.route.access == tokenOrAPIKey && x.formBoundary() != "":
		return nil
	default:
		return errNoToken
	}
	x.authorised = true
	return nil
}

func (s *Server) hasBearerToken(r *http.Request) bool {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && s.isToken(strings.TrimSpace(bearer))
}

// isToken takes the same time for every guess. Hashing first hides the length too.
func (s *Server) isToken(guess string) bool {
	got, want := sha256.Sum256([]byte(guess)), sha256.Sum256([]byte(s.opts.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// refuseWebsites keeps the pages that a user has open in a browser away from a server
// with no token. A page can post to any address. It can also point its own domain at
// that address (DNS rebinding), and then read the answers too.
func (s *Server) refuseWebsites(r *http.Request) error {
	if new(http.CrossOriginProtection).Check(r) != nil {
		return hint.With(errors.New("a server with no token takes no request from another site's page"),
			"start the server with a token, and let the page send it")
	}
	host := hostName(r.Host)
	isHost := func(allowed string) bool { return hostName(allowed) == host }
	if !isLocalName(host) && !slices.ContainsFunc(s.opts.Hosts, isHost) {
		return hint.With(fmt.Errorf("a server with no token does not answer to the name %.80q", host),
			"use its IP address, or start it with a token or with --allow-host")
	}
	return nil
}

// hostName returns the name or address in HOST or HOST:PORT, in lower case.
func hostName(host string) string {
	name := (&url.URL{Host: host}).Hostname()
	return strings.ToLower(strings.TrimSuffix(name, "."))
}

// localDomains are used on private networks and in Kubernetes, and nobody can register a name in them.
var localDomains = []string{".localhost", ".local", ".internal", ".home.arpa", ".lan", ".home", ".localdomain", ".svc"}

// isLocalName says whether a name is one that no website can own.
func isLocalName(name string) bool {
	_, err := netip.ParseAddr(name)
	inDomain := func(domain string) bool { return strings.HasSuffix(name, domain) }
	return err == nil || !strings.Contains(name, ".") || slices.ContainsFunc(localDomains, inDomain)
}
