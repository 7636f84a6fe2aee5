package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"ortrun/internal/base/hint"
)

var errNoToken = &refusal{http.StatusUnauthorized, hint.With(errors.New("the token is missing or wrong"),
	"send it as 'Authorization: Bearer TOKEN', or in the form field api_key")}

// isToken takes the same time for every guess. Hashing first hides the length too.
func (s *Server) isToken(guess string) bool {
	got, want := sha256.Sum256([]byte(guess)), sha256.Sum256([]byte(s.opts.Token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// checkHeaderToken refuses a request before its body is read, unless that is a
// form that may yet bring the token. [Server.readUpload] then has the last word.
func (s *Server) checkHeaderToken(x *exchange) error {
	scheme, bearer, _ := strings.Cut(x.Header.Get("Authorization"), " ")
	x.authorised = s.opts.Token == "" || x.route.access == public ||
		strings.EqualFold(scheme, "Bearer") && s.isToken(strings.TrimSpace(bearer))
	if x.authorised || x.route.access == tokenOrAPIKey && x.formBoundary() != "" {
		return nil
	}
	return errNoToken
}
