package serve

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/internal/certs"
)

// tlsOptions are serve's TLS flags. Those that the commands also have mean the
// same here, so the commands work with a replica's own variables.
type tlsOptions struct {
	grpc, admin, etcd certs.Files
	serverName        string
	adminPlaintext    bool
}

func (o *options) tlsFlags(flags *pflag.FlagSet) func() error {
	o.tls.bind(flags)
	return func() error { return o.tls.complete(o.etcdURLs) }
}

func (o *tlsOptions) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.grpc.Cert, "tls-cert", "", "PEM `file` of this replica's certificate; turns on TLS for both ports and between replicas")
	flags.StringVar(&o.grpc.Key, "tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&o.grpc.ClientCA, "tls-client-ca", "", "PEM `file` of the authorities of Envoy and the replicas; --listen then accepts no other client")
	flags.StringVar(&o.grpc.ServerCA, "tls-ca", "", "PEM `file` of the authority that signed the replicas' certificates (default: --tls-client-ca, else the system's)")
	flags.StringVar(&o.serverName, "tls-server-name", "", "`name` to expect in another replica's certificate (default: the host that it advertises)")

	flags.StringVar(&o.admin.Cert, "admin-tls-cert", "", "PEM `file` of the admin port's certificate (default: --tls-cert)")
	flags.StringVar(&o.admin.Key, "admin-tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&o.admin.ClientCA, "admin-tls-client-ca", "", "PEM `file` of the authority whose clients alone may use the admin port, beyond probes and /metrics")
	flags.BoolVar(&o.adminPlaintext, "admin-plaintext", false, "leave the admin port without TLS despite --tls-cert")

	flags.StringVar(&o.etcd.ServerCA, "etcd-ca", "", "PEM `file` of the authority that signed etcd's certificate; turns on TLS, as https:// does")
	flags.StringVar(&o.etcd.Cert, "etcd-cert", "", "PEM `file` of the certificate to present to etcd")
	flags.StringVar(&o.etcd.Key, "etcd-key", "", "PEM `file` of that certificate's key")
}

// complete refuses any mix of flags that would secure less than it seems to.
func (o *tlsOptions) complete(etcd []string) error {
	var none certs.Files
	for prefix, files := range map[string]certs.Files{"--tls": o.grpc, "--admin-tls": o.admin, "--etcd": o.etcd} {
		if (files.Cert == "") != (files.Key == "") {
			return fmt.Errorf("%s-cert and %[1]s-key go together; give both", prefix)
		}
	}
	switch {
	case o.grpc.Cert == "" && (o.grpc != none || o.serverName != ""):
		return errors.New("--tls-client-ca, --tls-ca and --tls-server-name need --tls-cert and --tls-key; if they come from RLSD_ variables meant for the commands, unset those here")
	case o.adminPlaintext && o.admin != none:
		return errors.New("give --admin-plaintext or the --admin-tls flags, not both")
	case o.admin != none && o.admin.Cert == "" && o.grpc.Cert == "":
		return errors.New("--admin-tls-client-ca needs a certificate: give --tls-cert or --admin-tls-cert")
	case o.etcd != none && len(etcd) == 0:
		return errors.New("--etcd-ca and --etcd-cert need --etcd: the embedded etcd opens no port")
	case o.securesEtcd(etcd) && anyHasPrefix(etcd, "http://"):
		return errors.New("--etcd has an http:// address, but TLS is on for etcd; use https:// or HOST:PORT for all")
	}
	o.grpc.ServerCA = cmp.Or(o.grpc.ServerCA, o.grpc.ClientCA)
	if o.admin.Cert == "" && !o.adminPlaintext {
		o.admin.Cert, o.admin.Key = o.grpc.Cert, o.grpc.Key
	}
	return nil
}

func (o *tlsOptions) securesEtcd(etcd []string) bool {
	return o.etcd != certs.Files{} || anyHasPrefix(etcd, "https://")
}

func anyHasPrefix(texts []string, prefix string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(text, prefix) })
}

// openTLS reads the files of each use for which TLS is on.
func (o *options) openTLS() (err error) {
	o.TLS.PeerName, o.TLS.AdminNeedsClientCert = o.tls.serverName, o.tls.admin.ClientCA != ""
	if o.tls.grpc.Cert != "" {
		var accept func(*certs.Material) error
		if !o.Etcd.Embedded() {
			host, _, _ := net.SplitHostPort(o.Advertise)
			accept = acceptableToPeers(cmp.Or(o.tls.serverName, host))
		}
		if o.TLS.GRPC, err = certs.Open(o.tls.grpc, accept); err != nil {
			return fmt.Errorf("TLS for --listen: %w", err)
		}
	}
	if o.tls.admin.Cert != "" {
		if o.TLS.Admin, err = certs.Open(o.tls.admin, nil); err != nil {
			return fmt.Errorf("TLS for --admin-listen: %w", err)
		}
	}
	if o.tls.securesEtcd(o.etcdURLs) {
		if o.TLS.Etcd, err = certs.Open(o.tls.etcd, nil); err != nil {
			return fmt.Errorf("TLS for --etcd: %w", err)
		}
	}
	return nil
}

// acceptableToPeers matters because replicas that refuse each other would all
// report ready, and each admit the whole limit.
func acceptableToPeers(name string) func(*certs.Material) error {
	return func(m *certs.Material) error {
		if err := m.Verify(x509.VerifyOptions{Roots: m.ServerCAs, DNSName: name}); err != nil {
			return fmt.Errorf("the other replicas would refuse --tls-cert as a server's: %w; it must be signed by --tls-ca, and hold the name in --tls-server-name or else the advertised host", err)
		}
		if m.ClientCAs == nil {
			return nil
		}
		if err := m.Verify(x509.VerifyOptions{Roots: m.ClientCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
			return fmt.Errorf("the other replicas would refuse --tls-cert as a client's: %w; it must allow client authentication, and --tls-client-ca must include its authority", err)
		}
		return nil
	}
}
