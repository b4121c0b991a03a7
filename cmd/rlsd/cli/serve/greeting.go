package serve

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"example.com/rlsd/cmd/rlsd/cli/kit"
)

// greet says where the replica listens, and what to try next.
func (o *options) greet(out io.Writer) {
	if o.logFormat == "json" {
		return // A container's two outputs end up in one log, which a program reads.
	}
	calls, admin := o.Listener.Addr(), o.AdminListener.Addr()
	data := o.Etcd.DataDir
	if !o.Etcd.Embedded() {
		data = "etcd at " + strings.Join(o.etcdURLs, ", ")
	}
	scheme := "http"
	if o.tls.admin.Cert != "" {
		scheme = "https"
	}
	fmt.Fprintf(out, "rlsd %s is ready.\n  gRPC, for Envoy:       %s\n", o.Version, calls)
	if o.HTTPListener != nil {
		fmt.Fprintf(out, "  HTTP, for proxies:     %s\n", o.HTTPListener.Addr())
	}
	fmt.Fprintf(out, "  Console and admin API: %s://%s\n  Admin token:           %s\n  Data:                  %s\n\n",
		scheme, dialable(admin), o.RootTokenSource, data)

	if o.tls.grpc.Cert != "" || o.tls.admin.Cert != "" {
		fmt.Fprintln(out, "TLS is on: give the commands --tls-ca and the certificate's name as --tls-server-name, and --tls-cert and")
		fmt.Fprintln(out, "--tls-key where a client certificate is needed. envoy-config has the same four as --rlsd-ca and so on.")
	}
	fmt.Fprintln(out, "In another terminal, try:")
	var settings []string
	envoyConfig := "rlsd envoy-config > envoy.yaml"
	if calls.String() != kit.DefaultListen {
		settings = append(settings, "RLSD_LISTEN="+dialable(calls))
		envoyConfig = "rlsd envoy-config --rlsd " + dialable(calls) + " > envoy.yaml"
	}
	if admin.String() != kit.DefaultAdminListen {
		settings = append(settings, "RLSD_SERVER="+dialable(admin))
	}
	if o.Etcd.Embedded() && o.Etcd.DataDir != kit.DefaultDataDir() {
		settings = append(settings, "RLSD_DATA_DIR="+strconv.Quote(o.Etcd.DataDir))
	}
	if len(settings) > 0 {
		fmt.Fprintln(out, "  export", strings.Join(settings, " "))
	}
	fmt.Fprintf(out, `  rlsd check acme -n 11                         # the 11th is over Launch's 10 a minute
  rlsd account subscribe acme listings growth   # raise it to 50
  rlsd account show acme                        # its limits, and why
  %-45s # put Envoy in front
`, envoyConfig)
}

// dialable gives loopback for "every interface", to which the commands would not send a token in the clear.
func dialable(address net.Addr) string {
	if tcp := address.(*net.TCPAddr); tcp.IP.IsUnspecified() {
		return net.JoinHostPort("127.0.0.1", strconv.Itoa(tcp.Port))
	}
	return address.String()
}
