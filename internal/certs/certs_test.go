package certs_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/certs"
)

// selfSigned writes a certificate that is its own authority, over any that is in dir.
func selfSigned(t *testing.T, dir, name string) certs.Files {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	files := certs.Files{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	require.NoError(t, os.WriteFile(files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	require.NoError(t, os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return files
}

func TestUnusableFilesAreNamed(t *testing.T) {
	a, b := selfSigned(t, t.TempDir(), "a"), selfSigned(t, t.TempDir(), "b")
	for want, files := range map[string]certs.Files{
		"are not a PEM certificate and its key": {Cert: a.Cert, Key: b.Key},
		a.Key + " holds no certificate":         {ClientCA: a.Key},
		"no such file":                          {ServerCA: a.Cert + ".missing"},
	} {
		_, err := certs.Open(files, nil)
		require.ErrorContains(t, err, want)
	}
}

func TestAServerWithAClientAuthorityTakesOnlyItsClients(t *testing.T) {
	server, known, stranger := selfSigned(t, t.TempDir(), "server"), selfSigned(t, t.TempDir(), "known"), selfSigned(t, t.TempDir(), "stranger")
	server.ClientCA = known.Cert
	serving, err := certs.Open(server, nil)
	require.NoError(t, err)
	handshake := func(client certs.Files) error {
		client.ServerCA = server.Cert
		source, err := certs.Open(client, nil)
		require.NoError(t, err)
		config := source.ClientConfig()
		config.ServerName = "server"
		near, far := net.Pipe()
		defer near.Close()
		go func() { _, _ = tls.Client(far, config).Read(make([]byte, 1)) }()
		return tls.Server(near, serving.ServerConfig(tls.RequireAndVerifyClientCert)).Handshake()
	}
	require.NoError(t, handshake(known))
	require.Error(t, handshake(stranger))
	require.Error(t, handshake(certs.Files{}))
}

func TestRenewalsAreFollowedAndBadOnesKeepTheLastGoodFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		files := selfSigned(t, dir, "first")
		source, err := certs.Open(files, func(m *certs.Material) error {
			if m.Pair.Leaf.DNSNames[0] == "refused" {
				return errors.New("the wrong name")
			}
			return nil
		})
		require.NoError(t, err)
		var log strings.Builder
		ctx, stop := context.WithCancel(t.Context())
		go certs.Watch(ctx, map[string]*certs.Source{"grpc": source}, slog.New(slog.NewTextHandler(&log, nil)), prometheus.NewRegistry())
		synctest.Wait()
		nameInUse := func() string {
			time.Sleep(time.Minute)
			synctest.Wait()
			return source.ClientConfig().Certificates[0].Leaf.DNSNames[0]
		}

		require.NoError(t, os.Truncate(files.Key, 10))
		require.Equal(t, "first", nameInUse())
		selfSigned(t, dir, "refused")
		require.Equal(t, "first", nameInUse())
		selfSigned(t, dir, "second")
		require.Equal(t, "second", nameInUse())
		stop()
		synctest.Wait()
		require.Equal(t, 2, strings.Count(log.String(), "keeping the last good TLS files"), "once for each cause")
	})
}
