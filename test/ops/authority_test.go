// Package ops_test tries what an operator does: secure, observe, back up and upgrade rlsd.
package ops_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// identity is a certificate with its key, in memory and in two files.
type identity struct {
	tls.Certificate
	cert, key string
}

func newAuthority(t *testing.T) *identity { return authorityUnder(t, nil) }

func authorityUnder(t *testing.T, parent *identity) *identity {
	return sign(t, parent, &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// issue makes a certificate for a DNS name or an IP address: for servers and clients, unless usages say less.
func (authority *identity) issue(t *testing.T, name string, usages ...x509.ExtKeyUsage) *identity {
	if usages == nil {
		usages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: usages}
	if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	return sign(t, authority, template)
}

func sign(t *testing.T, authority *identity, template *x509.Certificate) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := template, any(key)
	if authority != nil {
		parent, signer = authority.Leaf, authority.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	made := &identity{
		cert: writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
		key:  writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
	}
	if authority != nil && authority.Leaf.CheckSignatureFrom(authority.Leaf) != nil {
		replaceFile(t, made.cert, readFile(t, made.cert)+readFile(t, authority.cert)) // an intermediate goes with what it signs
	}
	made.Certificate, err = tls.LoadX509KeyPair(made.cert, made.key)
	require.NoError(t, err)
	return made
}

// client trusts the authority, and presents its certificate, if any, whatever the server asks for.
func (authority *identity) client(serverName string, own *identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: serverName}
	config.RootCAs.AddCert(authority.Leaf)
	if own != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return config
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// replaceFile renames, so that a reader sees the old content or the new.
func replaceFile(t *testing.T, path, content string) {
	require.NoError(t, os.Rename(writeFile(t, content), path))
}
