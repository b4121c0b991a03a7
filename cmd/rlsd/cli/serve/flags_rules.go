package serve

import (
	"errors"
	"fmt"
	"net"

	"github.com/spf13/pflag"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/internal/certs"
)

func (o *options) rulesFlags(flags *pflag.FlagSet) func() error {
	var files certs.Files
	flags.StringVar(&o.Rules.Path, "rules", "", "`directory` of rules files in envoyproxy/ratelimit's YAML, reloaded when they change")
	flags.BoolVar(&o.Rules.MergeDomains, "merge-domains", false, "join rules files or xDS resources that have the same domain, which are otherwise refused")
	flags.StringVar(&o.Rules.XDSAddress, "rules-xds", "", "`address` of an xDS server to take rules from, such as Envoy Gateway's")
	flags.StringVar(&o.Rules.XDSNode, "rules-xds-node", "envoy-ratelimit", "node `id` to give the xDS server")
	flags.StringVar(&files.ServerCA, "rules-xds-ca", "", "PEM `file` of the authority that signed the xDS server's certificate; turns on TLS")
	flags.StringVar(&files.Cert, "rules-xds-cert", "", "PEM `file` of the certificate to present to the xDS server")
	flags.StringVar(&files.Key, "rules-xds-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&o.Rules.XDSServerName, "rules-xds-server-name", "", "`name` to expect in the xDS server's certificate (default: its host)")
	flags.BoolVar(&o.Rules.XDSOptional, "rules-xds-optional", false, "become ready without waiting for the xDS server's rules")
	plaintext := flags.Bool("rules-xds-plaintext", false, "take rules from an xDS server on another host without TLS")
	return func() (err error) {
		address, secured := o.Rules.XDSAddress, files != certs.Files{} || o.Rules.XDSServerName != ""
		if address == "" {
			if secured || *plaintext || o.Rules.XDSOptional {
				return errors.New("the --rules-xds-* flags need --rules-xds")
			}
			return nil
		}
		switch _, _, err := net.SplitHostPort(address); {
		case err != nil:
			return fmt.Errorf("--rules-xds %q is not HOST:PORT, such as envoy-gateway:18001", address)
		case (files.Cert == "") != (files.Key == ""):
			return errors.New("--rules-xds-cert and --rules-xds-key go together; give both")
		case secured && *plaintext:
			return errors.New("give --rules-xds-plaintext or the flags for TLS, not both")
		case !secured && !*plaintext && !kit.IsLoopback(address):
			return errors.New("whoever answers at --rules-xds sets the limits; give --rules-xds-ca, --rules-xds-cert and --rules-xds-key, or --rules-xds-plaintext on a network that you trust")
		}
		if secured {
			if o.TLS.XDS, err = certs.Open(files, nil); err != nil {
				return fmt.Errorf("TLS for --rules-xds: %w", err)
			}
		}
		return nil
	}
}
