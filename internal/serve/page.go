package serve

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/script.js
	pageScript string
)

// page is one file, with a policy under which it can load nothing else and talk only to this server.
var page = sync.OnceValues(func() (html []byte, policy string) {
	// A browser turns every line ending into \n before it checks a hash, and Git may have written \r\n.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	html = []byte(strings.NewReplacer("{{style}}", style, "{{script}}", script).Replace(pageHTML))
	policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src blob: data:; connect-src 'self'; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'", hashSource(style), hashSource(script))
	return html, policy
})

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// showPage is public, since it holds nothing of this server's. It asks for the token itself.
func (s *Server) showPage(x *exchange) (reply, error) {
	html, policy := page()
	x.writer.Header().Set("Content-Security-Policy", policy)
	return reply{"text/html; charset=utf-8", html}, nil
}
