package serve

import (
	"fmt"
	"net"
	"os"
	"strconv"
)

// open turns the addresses and file names that the flags gave into the ports,
// certificates and secrets that a replica takes.
func (o *options) open() (err error) {
	if o.Listener, err = listen(o.listen, "--listen"); err != nil {
		return err
	}
	if err = o.openGateway(); err != nil {
		return err
	}
	if o.AdminListener, err = listen(o.adminListen, "--admin-listen"); err != nil {
		return err
	}
	if o.Advertise, err = advertised(o.Advertise, o.Listener.Addr().(*net.TCPAddr)); err != nil {
		return err
	}
	if err = o.openTLS(); err != nil {
		return err
	}
	if o.Etcd.Password, err = o.etcdPassword(); err != nil {
		return err
	}
	return o.openRootToken()
}

func listen(address, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	return listener, nil
}

// advertised is the address that peers dial. One that means "every interface" would lead each to itself.
func advertised(flag string, listening *net.TCPAddr) (string, error) {
	if flag != "" {
		if host, _, err := net.SplitHostPort(flag); err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
			return "", fmt.Errorf("--advertise %q is not a HOST:PORT that another replica could dial", flag)
		}
		return flag, nil
	}
	if !listening.IP.IsUnspecified() {
		return listening.String(), nil
	}
	host, err := os.Hostname()
	if err != nil {
		return "", fmt.Errorf("find this host's name: %w; give --advertise", err)
	}
	return net.JoinHostPort(host, strconv.Itoa(listening.Port)), nil
}
