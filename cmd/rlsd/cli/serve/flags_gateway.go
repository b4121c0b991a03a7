package serve

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/server"
)

// gatewayOptions say who may call the ports that decide.
type gatewayOptions struct {
	httpListen   string
	trustNetwork bool
}

func (o *options) gatewayFlags(flags *pflag.FlagSet) func() error {
	flags.StringVar(&o.gateway.httpListen, "http-listen", "", "`address` for POST /json, /auth and GET /quota (default: off)")
	flags.BoolVar(&o.gateway.trustNetwork, "trust-network", false,
		"listen beyond loopback with neither mutual TLS nor "+server.TokenVariable+", where only gateways can reach the port")
	proxies := flags.StringSlice("trusted-proxies", nil,
		"`RANGE,...` of the load balancers in front of Traefik, such as 10.0.0.0/8; /auth skips them in X-Forwarded-For")
	return func() error {
		for _, text := range *proxies {
			network, err := netip.ParsePrefix(strings.TrimSpace(text))
			if err != nil {
				return fmt.Errorf("--trusted-proxies: %q is not a range, such as 10.0.0.0/8, or 10.0.0.1/32 for one address", text)
			}
			o.TrustedProxies = append(o.TrustedProxies, network)
		}
		o.GatewayToken = server.TokenFromEnvironment()
		if strings.ContainsFunc(o.GatewayToken, func(r rune) bool { return r < ' ' || r > '~' }) {
			return errors.New(server.TokenVariable + " must be printable ASCII, since it travels in a header; 'openssl rand -hex 32' makes a good one")
		}
		return nil
	}
}

// openGateway opens --http-listen, and refuses to leave either port open to strangers.
func (o *options) openGateway() (err error) {
	if err := o.requireGuard("--listen", o.listen, o.Listener.Addr()); err != nil || o.gateway.httpListen == "" {
		return err
	}
	if o.HTTPListener, err = listen(o.gateway.httpListen, "--http-listen"); err != nil {
		return err
	}
	return o.requireGuard("--http-listen", o.gateway.httpListen, o.HTTPListener.Addr())
}

// requireGuard judges by the address that was bound, since a name may resolve to anything.
func (o *options) requireGuard(flag, address string, bound net.Addr) error {
	if bound.(*net.TCPAddr).IP.IsLoopback() || o.tls.grpc.ClientCA != "" || o.GatewayToken != "" || o.gateway.trustNetwork {
		return nil
	}
	return fmt.Errorf(`%s %s is beyond loopback, where anyone who reaches it could spend or refund any account's quota. Choose one:
  mutual TLS:         give --tls-cert, --tls-key and --tls-client-ca
  a token:            set %s, here and for 'rlsd envoy-config'
  a private network:  give --trust-network, if only gateways and replicas can reach the port`, flag, address, server.TokenVariable)
}
