package httpapi

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheClientIsTheLastAddressThatIsNotATrustedProxy(t *testing.T) {
	trusted := TrustedProxies{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")}
	for forwardedFor, client := range map[string]string{
		"":                                       "192.0.2.9",
		"203.0.113.1":                            "203.0.113.1",
		"203.0.113.1, 10.0.0.1":                  "203.0.113.1",
		"forged, 203.0.113.1, fd00::1\n10.0.0.1": "203.0.113.1",
		"10.0.0.7, 203.0.113.1":                  "203.0.113.1",
		"203.0.113.1:4711,::ffff:10.0.0.1":       "203.0.113.1",
		"[2001:db8::1]:4711, 10.0.0.1:80":        "2001:db8::1",
		"10.0.0.2, 10.0.0.1":                     "10.0.0.2",
	} {
		request := &http.Request{RemoteAddr: "192.0.2.9:1234", Header: http.Header{"X-Forwarded-For": strings.Split(forwardedFor, "\n")}}
		require.Equal(t, client, trusted.clientAddress(request), forwardedFor)
	}

	request := &http.Request{Header: http.Header{"X-Forwarded-For": {"203.0.113.1, 10.0.0.1"}}}
	require.Equal(t, "10.0.0.1", TrustedProxies{}.clientAddress(request))
}
