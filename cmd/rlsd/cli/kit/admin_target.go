package kit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// target is one of the addresses in --server, with a client that sends the admin token there.
type target struct {
	address, tokenSource string
	client               adminv1connect.AdminServiceClient
}

// newTarget checks an address and finds the token for it. It opens no connection yet.
func (c *AdminClient) newTarget(address string) (target, error) {
	hostPort, tlsConfig, err := c.tls.Resolve(address)
	if err != nil {
		return target{}, err
	}
	local := IsLoopback(hostPort)
	token, tokenSource, err := c.findToken(address, local)
	if err != nil {
		return target{}, err
	}
	scheme := "https://"
	if tlsConfig == nil {
		if !local && !c.allowPlaintext {
			return target{}, fmt.Errorf("refusing to send the admin token to %s in the clear; use --server https://%[1]s, or pass --allow-plaintext on a network that you trust", hostPort)
		}
		scheme = "http://"
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = tlsConfig
	// Bare RoundTrip follows no redirect, which could lead the token elsewhere.
	client := httpClientFunc(func(request *http.Request) (*http.Response, error) {
		request.Header.Set("Authorization", "Bearer "+token)
		return transport.RoundTrip(request)
	})
	options := []connect.ClientOption{connect.WithInterceptors(timeLimit(c.timeout))}
	if local {
		options = append(options, connect.WithAcceptCompression("gzip", nil, nil))
	}
	return target{address, tokenSource, adminv1connect.NewAdminServiceClient(client, scheme+hostPort, options...)}, nil
}

// findToken returns the admin token for an address, and the variable or the file that it came from.
func (c *AdminClient) findToken(address string, local bool) (token, source string, err error) {
	const fix = "set RLSD_ADMIN_TOKEN or pass --admin-token-file"
	if c.tokenFile != "" {
		token, err = StoredToken(c.tokenFile)
		return token, c.tokenFile, err
	}
	if token := TokenFromEnvironment(); token != "" {
		return token, TokenVariable, nil
	}
	// The token in the data directory is for the server on this machine alone.
	if !local || c.dataDir == "" {
		return "", "", fmt.Errorf("no admin token for %s; %s", address, fix)
	}
	path := AdminTokenPath(c.dataDir)
	token, err = StoredToken(path)
	if errors.Is(err, os.ErrNotExist) {
		return "", "", fmt.Errorf("no admin token at %s\nStart the service with 'rlsd serve', which creates it. For one that already runs, pass its --data-dir, %s", path, fix)
	}
	return token, path, err
}

// IsLoopback goes by the address alone: what a name resolves to can change.
func IsLoopback(hostPort string) bool {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil || strings.Trim(port, "0123456789") != "" {
		host = hostPort
	}
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && ip.IsLoopback())
}

func timeLimit(limit time.Duration) connect.UnaryInterceptorFunc {
	return func(next connect.UnaryFunc) connect.UnaryFunc {
		return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			return next(ctx, request)
		}
	}
}

type httpClientFunc func(*http.Request) (*http.Response, error)

func (f httpClientFunc) Do(request *http.Request) (*http.Response, error) { return f(request) }
