package serve

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBeyondLoopbackAPortNeedsOneOfThreeGuards(t *testing.T) {
	accepts := func(ip string, edit func(*options)) bool {
		var o options
		edit(&o)
		return o.requireGuard("--listen", ip, &net.TCPAddr{IP: net.ParseIP(ip)}) == nil
	}
	for ip, loopback := range map[string]bool{"127.0.0.1": true, "127.0.0.9": true, "::1": true, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		require.Equal(t, loopback, accepts(ip, func(*options) {}), ip)
		require.Equal(t, loopback, accepts(ip, func(o *options) { o.tls.grpc.Cert = "server.pem" }), "TLS alone lets anyone in")
		require.True(t, accepts(ip, func(o *options) { o.tls.grpc.ClientCA = "ca.pem" }))
		require.True(t, accepts(ip, func(o *options) { o.GatewayToken = "token" }))
		require.True(t, accepts(ip, func(o *options) { o.gateway.trustNetwork = true }))
	}
}
