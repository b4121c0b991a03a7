package serve

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/layout"
)

// etcdPasswordVariable has no flag, since anyone on the machine can read a command line.
const etcdPasswordVariable = "RLSD_ETCD_PASSWORD"

func (o *options) etcdFlags(flags *pflag.FlagSet) func() error {
	o.Etcd.Quota = etcdspace.DefaultQuota
	flags.StringVar(&o.Etcd.DataDir, "data-dir", "", "`directory` for the embedded etcd and its admin token (default ~/.local/share/rlsd)")
	flags.StringSliceVar(&o.etcdURLs, "etcd", nil, "use an outside etcd at these `addresses`, HOST:PORT,...")
	flags.StringVar(&o.Etcd.Prefix, "etcd-prefix", layout.Root, "keep all keys under this `prefix`, so that several installations can share an etcd")
	flags.VarPF((*compaction)(&o.Etcd.Compaction), "etcd-compact", "", "discard an outside etcd's old history: true, false, or auto for only if etcd holds no other program's keys").NoOptDefVal = "true"
	flags.Var((*byteSize)(&o.Etcd.Quota), "etcd-quota", "the embedded etcd's quota, or that of an outside one older than 3.6, which does not report it")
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
	if etcdclient.RootOf(o.Etcd.Prefix) != layout.Root {
		return errors.New("--etcd-prefix needs --etcd: give each installation with an embedded etcd its own --data-dir")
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
	if strings.Trim(o.Etcd.Prefix, "/") == "" {
		return errors.New("--etcd-prefix needs a name, such as /staging/")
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
