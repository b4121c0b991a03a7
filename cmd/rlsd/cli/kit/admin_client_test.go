package kit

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
	tokenFile := AdminTokenPath(dataDir)
	require.NoError(t, os.WriteFile(tokenFile, []byte("secret\n"), 0o600))

	for name, test := range map[string]struct {
		client  AdminClient
		refusal string
	}{
		"loopback":                 {AdminClient{server: "127.0.0.1:1"}, ""},
		"IPv6 loopback":            {AdminClient{server: "http://[::1]:1"}, ""},
		"localhost":                {AdminClient{server: "localhost:1"}, ""},
		"clear text":               {AdminClient{server: "rlsd.invalid:1", tokenFile: tokenFile}, "in the clear"},
		"http despite a TLS flag":  {AdminClient{server: "http://rlsd.invalid:1", tokenFile: tokenFile, tls: ClientTLS{serverName: "x"}}, "in the clear"},
		"name that looks local":    {AdminClient{server: "localhost.invalid:1", tokenFile: tokenFile}, "in the clear"},
		"loopback as a user name":  {AdminClient{server: "localhost:1@rlsd.invalid", tokenFile: tokenFile}, "in the clear"},
		"clear text, allowed":      {AdminClient{server: "rlsd.invalid:1", tokenFile: tokenFile, allowPlaintext: true}, ""},
		"TLS":                      {AdminClient{server: "https://rlsd.invalid:1", tokenFile: tokenFile}, ""},
		"found token over TLS":     {AdminClient{server: "https://rlsd.invalid:1"}, "no admin token for"},
		"found token, any network": {AdminClient{server: "rlsd.invalid:1", allowPlaintext: true}, "no admin token for"},
	} {
		test.client.dataDir = dataDir
		err := test.client.connect(t.Context())
		if test.refusal == "" {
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

	client := AdminClient{server: server.URL, timeout: time.Minute}
	require.NoError(t, client.connect(t.Context()))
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

	call := func(settings ClientTLS) error {
		client := AdminClient{server: server.URL, timeout: time.Minute, tls: settings}
		require.NoError(t, client.connect(t.Context()))
		_, err := client.WhoAmI(t.Context(), &adminv1.WhoAmIRequest{})
		return err
	}
	require.NoError(t, call(ClientTLS{ca: ca}))
	var unverified *tls.CertificateVerificationError
	require.ErrorAs(t, call(ClientTLS{}), &unverified)
	require.ErrorAs(t, call(ClientTLS{ca: ca, serverName: "rlsd.invalid"}), &unverified)
}
