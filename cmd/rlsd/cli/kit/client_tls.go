package kit

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/internal/certs"
)

// ClientTLS holds the flags with which a command reaches a server over TLS.
type ClientTLS struct {
	ca, cert, key, serverName string
}

func (c *ClientTLS) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&c.ca, "tls-ca", "", "PEM `file` of the authority that signed the server's certificate (default: the system's)")
	flags.StringVar(&c.cert, "tls-cert", "", "PEM `file` of the certificate to present, for mutual TLS")
	flags.StringVar(&c.key, "tls-key", "", "PEM `file` of that certificate's key")
	flags.StringVar(&c.serverName, "tls-server-name", "", "`name` to expect in the server's certificate (default: the address's host)")
}

// Resolve splits an address into HOST:PORT and its TLS settings, nil for none.
// A scheme decides whether to use TLS; without one, any TLS flag turns it on.
func (c *ClientTLS) Resolve(address string) (string, *tls.Config, error) {
	address = strings.TrimSuffix(address, "/")
	if hostPort, plain := strings.CutPrefix(address, "http://"); plain {
		return hostPort, nil, nil
	}
	hostPort, secure := strings.CutPrefix(address, "https://")
	if !secure && *c == (ClientTLS{}) {
		return hostPort, nil, nil
	}
	config, err := c.load()
	return hostPort, config, err
}

func (c *ClientTLS) load() (*tls.Config, error) {
	if (c.cert == "") != (c.key == "") {
		return nil, errors.New("--tls-cert and --tls-key go together; give both")
	}
	source, err := certs.Open(certs.Files{Cert: c.cert, Key: c.key, ServerCA: c.ca}, nil)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca, --tls-cert or --tls-key: %w", err)
	}
	config := source.ClientConfig()
	config.ServerName = c.serverName
	return config, nil
}
