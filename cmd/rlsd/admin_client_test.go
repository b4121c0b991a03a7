package main

import (
	"crypto/tls"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// connect opens no connection, so these addresses are never contacted.
func TestTokenGuards(t *testing.T) {
	t.Setenv("RLSD_ADMIN_TOKEN", "")
	dataDir := t.TempDir()
	tokenFile := adminTokenPath(dataDir)
	require.NoError(t, os.WriteFile(tokenFile, []byte("secret\n"), 0o600))

	for name, test := range map[string]struct {
		client  adminClient
		refusal string
	}{
		"loopback":                 {adminClient{server: "127.0.0.1:1"}, ""},
		"IPv6 loopback":            {adminClient{server: "http://[::1]:1"}, ""},
		"localhost":                {adminClient{server: "localhost:1"}, ""},
		"clear text":               {adminClient{server: "rlsd.invalid:1", tokenFile: tokenFile}, "in the clear"},
		"http despite a TLS flag":  {adminClient{server: "http://rlsd.invalid:1", tokenFile: tokenFile, tls: clientTLS{serverName: "x"}}, "in the clear"},
		"name that looks local":    {adminClient{server: "localhost.invalid:1", tokenFile: tokenFile}, "in the clear"},
		"loopback as a user name":  {adminClient{server: "localhost:1@rlsd.invalid", tokenFile: tokenFile}, "in the clear"},
		"clear text, allowed":      {adminClient{server: "rlsd.invalid:1", tokenFile: tokenFile, allowPlaintext: true}, ""},
		"TLS":                      {adminClient{server: "https://rlsd.invalid:1", tokenFile: tokenFile}, ""},
		"found token over TLS":     {adminClient{server: "https://rlsd.invalid:1"}, "no admin token for"},
		"found token, any network": {adminClient{server: "rlsd.invalid:1", allowPlaintext: true}, "no admin token for"},
	} {
		test.client.dataDir = dataDir
		if err := test.client.connect(); test.refusal == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.refusal, name)
		}
	}
}

func TestRedirectDoesNotTakeTheTokenElsewhere(t *testing.T) {
	t.Setenv("RLSD_ADMIN_TOKEN", "secret")
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer server.Close()

	client := adminClient{server: server.URL, timeout: time.Minute}
	require.NoError(t, client.connect())
	_, err := client.WhoAmI(t.Context(), &adminv1.WhoAmIRequest{})
	require.ErrorContains(t, err, "307")
}

func TestServerCertificateIsVerified(t *testing.T) {
	t.Setenv("RLSD_ADMIN_TOKEN", "secret")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer secret" {
			w.Header().Set("Content-Type", "application/proto") // no bytes are an empty message
		}
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	call := func(settings clientTLS) error {
		client := adminClient{server: server.URL, timeout: time.Minute, tls: settings}
		require.NoError(t, client.connect())
		_, err := client.WhoAmI(t.Context(), &adminv1.WhoAmIRequest{})
		return err
	}
	require.NoError(t, call(clientTLS{ca: ca}))
	var unverified *tls.CertificateVerificationError
	require.ErrorAs(t, call(clientTLS{}), &unverified)
	require.ErrorAs(t, call(clientTLS{ca: ca, serverName: "rlsd.invalid"}), &unverified)
}
