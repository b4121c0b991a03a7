package serve

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/cli/kit"
)

// etcdPasswordVariable has no flag, since anyone on the machine can read a command line.
const etcdPasswordVariable = "RLSD_ETCD_PASSWORD"

func (o *options) etcdFlags(flags *pflag.FlagSet) func() error {
	o.Etcd.Quota = cluster.DefaultEtcdQuota
	flags.StringVar(&o.Etcd.DataDir, "data-dir", "", "`directory` for the embedded etcd and its admin token (default ~/.local/share/rlsd)")
	flags.StringSliceVar(&o.etcdURLs, "etcd", nil, "use an outside etcd at these `addresses`, HOST:PORT,...")
	flags.BoolVar(&o.Etcd.Compact, "etcd-compact", true, "discard etcd's old history; turn off only if something else does")
	flags.Var((*byteSize)(&o.Etcd.Quota), "etcd-quota", "etcd's quota, where etcd is older than 3.6 and does not report it")
	flags.StringVar(&o.Etcd.User, "etcd-user", "", "log in to etcd as this `user`")
	flags.StringVar(&o.etcdPasswordFile, "etcd-password-file", "", "`file` that holds that user's password, if "+etcdPasswordVariable+" is not set")
	return func() error {
		if len(o.etcdURLs) == 0 {
			return o.completeEmbeddedEtcd()
		}
		return o.completeOutsideEtcd()
	}
}

func (o *options) completeEmbeddedEtcd() (err error) {
	if o.Etcd.User != "" {
		return errors.New("--etcd-user needs --etcd: the embedded etcd has no users")
	}
	if o.Etcd.DataDir == "" {
		o.Etcd.DataDir = kit.DefaultDataDir()
	}
	if o.Etcd.DataDir == "" {
		return errors.New("there is no home directory to keep the data in; give --data-dir or --etcd")
	}
	// The commands that the greeting suggests may run in another directory.
	o.Etcd.DataDir, err = filepath.Abs(o.Etcd.DataDir)
	return err
}

func (o *options) completeOutsideEtcd() error {
	if o.Etcd.DataDir != "" {
		return errors.New("give --data-dir or --etcd, not both: with an outside etcd nothing is kept on disk")
	}
	for _, url := range o.etcdURLs {
		if strings.Contains(url, "@") {
			return errors.New("--etcd takes no user or password; give --etcd-user, and " + etcdPasswordVariable)
		}
		address := strings.TrimPrefix(strings.TrimPrefix(url, "http://"), "https://")
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("--etcd %q is not HOST:PORT, such as 127.0.0.1:2379", url)
		}
		o.Etcd.Endpoints = append(o.Etcd.Endpoints, address)
	}
	return nil
}

func (o *options) etcdPassword() (string, error) {
	password := os.Getenv(etcdPasswordVariable)
	if password == "" && o.etcdPasswordFile != "" {
		content, err := os.ReadFile(o.etcdPasswordFile)
		if err != nil {
			return "", fmt.Errorf("read etcd's password: %w", err)
		}
		password = strings.TrimRight(string(content), "\r\n")
	}
	if (o.Etcd.User == "") != (password == "") {
		return "", errors.New("--etcd-user and a password go together; put that in " + etcdPasswordVariable + " or --etcd-password-file")
	}
	return password, nil
}
