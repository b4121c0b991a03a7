// Package certs keeps TLS settings in step with their files, so that
// certificates and authorities change without a restart.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
)

// Files names PEM files. Any may be empty, but Cert and Key go together.
type Files struct {
	// Cert and Key are what this side presents, as a server and as a client.
	Cert, Key string
	// ClientCA signs the clients that a server accepts. Empty accepts any.
	ClientCA string
	// ServerCA signs the servers that a client accepts. Empty is the system's.
	ServerCA string
}

// Material is what the files held at one moment.
type Material struct {
	Pair                 *tls.Certificate
	ClientCAs, ServerCAs *x509.CertPool

	contents [4][]byte
}

// Source holds the last good Material of its files.
type Source struct {
	files   Files
	accept  func(*Material) error
	current atomic.Pointer[Material]
}

// Open reads the files. accept, if not nil, may refuse them, now and at each change.
func Open(files Files, accept func(*Material) error) (*Source, error) {
	s := &Source{files: files, accept: accept}
	_, err := s.reload()
	return s, err
}

// reload keeps what it has if the files are bad, as they are halfway through a renewal.
func (s *Source) reload() (changed bool, err error) {
	next := &Material{}
	for i, path := range []string{s.files.Cert, s.files.Key, s.files.ClientCA, s.files.ServerCA} {
		if path == "" {
			continue
		}
		if next.contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if last := s.current.Load(); last != nil && slices.EqualFunc(last.contents[:], next.contents[:], bytes.Equal) {
		return false, nil
	}
	if err := next.parse(s.files); err != nil {
		return false, err
	}
	if s.accept != nil {
		if err := s.accept(next); err != nil {
			return false, err
		}
	}
	s.current.Store(next)
	return true, nil
}

func (m *Material) parse(files Files) (err error) {
	if files.Cert != "" {
		pair, err := tls.X509KeyPair(m.contents[0], m.contents[1])
		if err != nil {
			return fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", files.Cert, files.Key, err)
		}
		m.Pair = &pair
	}
	if m.ClientCAs, err = parsePool(files.ClientCA, m.contents[2]); err != nil {
		return err
	}
	m.ServerCAs, err = parsePool(files.ServerCA, m.contents[3])
	return err
}

func parsePool(path string, content []byte) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no certificate; give a PEM file", path)
	}
	return pool, nil
}

// Verify judges this side's own certificate as the other side would.
func (m *Material) Verify(options x509.VerifyOptions) error {
	options.Intermediates = x509.NewCertPool()
	for _, der := range m.Pair.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(intermediate)
	}
	_, err := m.Pair.Leaf.Verify(options)
	return err
}
