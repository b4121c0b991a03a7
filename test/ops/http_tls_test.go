package ops_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestTheHTTPPortHasTheMutualTLSOfTheGRPCPort(t *testing.T) {
	t.Parallel()
	authority, address := newAuthority(t), harness.FreeAddress(t)
	options := mutualTLS(authority, authority.issue(t, serviceName), authority.cert)
	options.Flags = append(options.Flags, "--http-listen", address)
	harness.StartRlsd(t, options)
	statusWith := func(own *identity) int {
		transport := &http.Transport{TLSClientConfig: authority.client(serviceName, own), ForceAttemptHTTP2: true}
		defer transport.CloseIdleConnections()
		response, err := (&http.Client{Transport: transport}).Get("https://" + address + "/healthcheck")
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	require.Equal(t, http.StatusOK, statusWith(authority.issue(t, "nginx")))
	require.Zero(t, statusWith(nil))
	require.Zero(t, statusWith(newAuthority(t).issue(t, "nginx")))
}
