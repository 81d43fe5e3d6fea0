// Package testcert makes short-lived certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Pair is a certificate and its key, in memory and as PEM files.
type Pair struct {
	tls.Certificate
	CertFile, KeyFile string
	CertPEM, KeyPEM   []byte
}

// Authority returns a new root.
func Authority(t testing.TB) Pair {
	return create(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, Pair{})
}

// Issue returns a certificate for a server or a client. Each of altNames is an IP address,
// a URI or a DNS name.
func (p Pair) Issue(t testing.TB, commonName string, altNames ...string) Pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range altNames {
		switch ip := net.ParseIP(name); {
		case ip != nil:
			template.IPAddresses = append(template.IPAddresses, ip)
		case strings.Contains(name, "://"):
			uri, err := url.Parse(name)
			must(t, err)
			template.URIs = append(template.URIs, uri)
		default:
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return create(t, template, p)
}

// ClientConfig trusts p, and shows the client certificate if one is given.
func (p Pair) ClientConfig(client ...Pair) *tls.Config {
	cfg := &tls.Config{RootCAs: x509.NewCertPool()}
	cfg.RootCAs.AddCert(p.Leaf)
	for _, pair := range client {
		cfg.Certificates = append(cfg.Certificates, pair.Certificate)
	}
	return cfg
}

// Overwrite puts p in the files of old, as a renewal does.
func (p Pair) Overwrite(t testing.TB, old Pair) {
	must(t, os.WriteFile(old.CertFile, p.CertPEM, 0o600))
	must(t, os.WriteFile(old.KeyFile, p.KeyPEM, 0o600))
}

func create(t testing.TB, template *x509.Certificate, issuer Pair) Pair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer.Leaf == nil {
		issuer.Leaf, issuer.PrivateKey = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)

	dir := t.TempDir()
	p := Pair{
		CertFile: filepath.Join(dir, "cert.pem"), CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		KeyFile: filepath.Join(dir, "key.pem"), KeyPEM: pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	p.Certificate, err = tls.X509KeyPair(p.CertPEM, p.KeyPEM)
	must(t, err)
	p.Overwrite(t, p)
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
