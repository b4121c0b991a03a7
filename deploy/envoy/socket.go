package envoy

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
)

type socket struct {
	Host string
	Port uint16
}

func parseSocket(role, address string) (socket, error) {
	host, port, splitErr := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || portErr != nil || host == "" || number == 0 {
		return socket{}, fmt.Errorf("the %s address %q is not HOST:PORT, such as 127.0.0.1:8080", role, address)
	}
	return socket{host, uint16(number)}, nil
}

func parseListener(role, address string) (*socket, error) {
	parsed, err := parseSocket(role, address)
	if err == nil && !isIP(parsed.Host) {
		err = fmt.Errorf("the %s address %q has a name, but Envoy listens only on an IP address, such as 127.0.0.1 or 0.0.0.0", role, address)
	}
	return &parsed, err
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

type cluster struct {
	Name    string
	Sockets []socket
}

func parseCluster(name string, addresses ...string) (cluster, error) {
	parsed := cluster{Name: name}
	if len(addresses) == 0 {
		return parsed, fmt.Errorf("give at least one %s address", name)
	}
	for _, address := range addresses {
		socket, err := parseSocket(name, address)
		if err != nil {
			return parsed, err
		}
		parsed.Sockets = append(parsed.Sockets, socket)
	}
	return parsed, nil
}

// Static reports whether Envoy needs no DNS to find the cluster.
func (c cluster) Static() bool {
	return !slices.ContainsFunc(c.Sockets, func(s socket) bool { return !isIP(s.Host) })
}
