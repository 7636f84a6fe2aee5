// Package tlsproxy makes a child process's TLS connections for it, and checks the
// servers' certificates.
//
// Before version 9, ffmpeg accepts any certificate. Its option to check them does not
// reach RTSP or the segments of a playlist, and some builds ignore the host's name. But
// every version sends all of its TLS through the proxy that $http_proxy names. So a
// [Proxy] on loopback ends ffmpeg's TLS, and carries the bytes on over a connection of
// its own. Plain HTTP comes the same way, and is passed on.
package tlsproxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
)

// A Proxy serves one child process.
type Proxy struct {
	address   url.URL // with the password that keeps other processes out
	authority authority
	insecure  bool
	failure   atomic.Pointer[error]
}

// Start runs a Proxy until ctx ends. With insecure, it accepts any certificate.
func Start(ctx context.Context, insecure bool) (*Proxy, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	address := url.URL{Scheme: "http", User: url.UserPassword("ortrun", rand.Text()), Host: listener.Addr().String()}
	p := &Proxy{address: address, authority: authority, insecure: insecure}
	go func() {
		for {
			child, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(ctx, child)
		}
	}()
	return p, nil
}

// Environment returns the variables that lead the child to the Proxy.
func (p *Proxy) Environment() []string {
	return []string{"http_proxy=" + p.address.String(), "no_proxy="}
}

// Failure returns why the last connection to a server could not be made, or nil if it was.
func (p *Proxy) Failure() error {
	if err := p.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *Proxy) serve(ctx context.Context, child net.Conn) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { child.Close() })
	requests := bufio.NewReader(child)
	request, err := http.ReadRequest(requests)
	if err != nil {
		return
	}
	given := request.Header.Get("Proxy-Authorization")
	if subtle.ConstantTimeCompare([]byte(given), []byte(basic(p.address.User))) != 1 {
		answer(child, "407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=\"ortrun\"\r\nConnection: close")
		return
	}
	if request.Method == http.MethodConnect {
		err = p.tunnel(ctx, child, request.URL)
	} else {
		err = p.forward(ctx, child, requests, request)
	}
	if err != nil && ctx.Err() == nil {
		p.failure.Store(&err)
		answer(child, "502 Bad Gateway")
	}
}

func answer(child net.Conn, status string) { fmt.Fprintf(child, "HTTP/1.1 %s\r\n\r\n", status) }

// tunnel lets nothing of the child's through until the server's certificate has passed.
func (p *Proxy) tunnel(ctx context.Context, child net.Conn, target *url.URL) error {
	conn, via, err := p.dial(ctx, "https", target.Host)
	if err == nil && via != nil {
		err = connectThrough(conn, via, target.Host)
	}
	if err != nil {
		return err
	}
	server := tls.Client(conn, Config(target.Hostname(), p.insecure))
	if err := server.HandshakeContext(ctx); err != nil {
		return err
	}
	certificate, err := p.authority.certify(target.Hostname())
	if err != nil {
		return err
	}
	answer(child, "200 OK")
	client := tls.Server(child, &tls.Config{Certificates: []tls.Certificate{certificate}, SessionTicketsDisabled: true})
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	if _, err := io.Copy(client, server); err == nil { // else the child must not see a proper end either
		client.Close()
	}
	return nil
}

// Config returns the settings for a connection to a host, which may be "" in an HTTP client.
func Config(host string, insecure bool) *tls.Config {
	config := &tls.Config{ServerName: host, InsecureSkipVerify: insecure}
	if insecure { // cameras also have old versions and ciphers, which Go leaves out by default
		config.MinVersion = tls.VersionTLS10
		for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	return config
}

// forward passes on requests of plain HTTP. It does not look at the answers, since
// those of some cameras follow no standard.
func (p *Proxy) forward(ctx context.Context, child net.Conn, requests *bufio.Reader, request *http.Request) error {
	server, via, err := p.dial(ctx, "http", net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if err != nil {
		return err
	}
	go func() {
		defer server.Close()
		host := request.URL.Host
		for send(server, via, request) == nil {
			next, err := http.ReadRequest(requests)
			if err != nil || next.URL.Host != host {
				return
			}
			request = next
		}
	}()
	_, _ = io.Copy(child, server)
	return nil
}

// dial connects to a host or, if the user's environment names a proxy for it, to that
// proxy, which it returns. The connection ends with ctx.
func (p *Proxy) dial(ctx context.Context, scheme, host string) (_ net.Conn, via *url.URL, err error) {
	via, err = http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: scheme, Host: host}})
	if err != nil {
		return nil, nil, err
	}
	if via != nil && via.Scheme != "http" {
		return nil, nil, fmt.Errorf("the proxy %s is not one that starts with http://", via.Redacted())
	}
	if via != nil {
		host = net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80"))
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, nil, err
	}
	p.failure.Store(nil)
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn, via, nil
}

// send writes a request to a server, or to the user's proxy if via is not nil.
func send(conn net.Conn, via *url.URL, request *http.Request) error {
	request.Header.Del("Proxy-Authorization")
	if via == nil {
		return request.Write(conn)
	}
	if via.User != nil {
		request.Header.Set("Proxy-Authorization", basic(via.User))
	}
	return request.WriteProxy(conn)
}

func connectThrough(conn net.Conn, via *url.URL, host string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: host}, Host: host, Header: http.Header{}}
	if err := send(conn, via, request); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // the body is the tunnel
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy %s answered %s", via.Redacted(), response.Status)
	}
	return err
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}
