package httpapi

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// TrustedProxies are the load balancers that stand between clients and the proxy which calls rlsd.
type TrustedProxies []netip.Prefix

// clientAddress finds the client in X-Forwarded-For, to which each proxy appends
// the address that called it. The list is read from its end, up to the first
// address that is not a trusted proxy's. The client may have written anything before that.
func (trusted TrustedProxies) clientAddress(r *http.Request) string {
	list := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	if list == "" {
		list = r.RemoteAddr
	}
	for {
		comma := strings.LastIndexByte(list, ',')
		address := withoutPort(strings.TrimSpace(list[comma+1:]))
		if comma < 0 || !trusted.contains(address) {
			return address
		}
		list = list[:comma]
	}
}

func (trusted TrustedProxies) contains(address string) bool {
	if len(trusted) == 0 {
		return false
	}
	parsed, err := netip.ParseAddr(address)
	return err == nil && slices.ContainsFunc(trusted, func(network netip.Prefix) bool { return network.Contains(parsed.Unmap()) })
}

// withoutPort drops the port that some load balancers write, which would give each connection a counter of its own.
func withoutPort(address string) string {
	if parsed, err := netip.ParseAddrPort(address); err == nil {
		return parsed.Addr().String()
	}
	return address
}
