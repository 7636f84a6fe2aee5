package tlsproxy

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// An authority signs the certificates that a Proxy shows its child. Its key never leaves memory.
type authority struct {
	key  *ecdsa.PrivateKey
	root *x509.Certificate
}

func newAuthority() (a authority, err error) {
	a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return a, err
	}
	root := template("ortrun")
	root.IsCA, root.BasicConstraintsValid = true, true
	der, err := x509.CreateCertificate(rand.Reader, root, root, a.key.Public(), a.key)
	if err != nil {
		return a, err
	}
	a.root, err = x509.ParseCertificate(der)
	return a, err
}

func template(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(10, 0, 0)}
}

func (a authority) certify(host string) (tls.Certificate, error) {
	leaf := template("a server")
	if ip := net.ParseIP(host); ip != nil {
		leaf.IPAddresses = []net.IP{ip}
	} else {
		leaf.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, a.root, a.key.Public(), a.key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}, err
}

// Trust returns the variable that makes a child with OpenSSL accept the Proxy's
// certificates. It names a file that is removed when ctx ends.
func (p *Proxy) Trust(ctx context.Context) (string, error) {
	file, err := os.CreateTemp("", "ortrun-*.pem")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { os.Remove(file.Name()) })
	err = pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: p.authority.root.Raw})
	return "SSL_CERT_FILE=" + file.Name(), errors.Join(err, file.Close())
}
