package serve

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/rlsd/cmd/rlsd/cli/kit"
)

// shortToken is a length that suggests a word and not random text.
const shortToken = 16

// openRootToken finds the token that has the admin role. With an embedded etcd it
// makes one if need be, where the commands will look for it.
func (o *options) openRootToken() (err error) {
	if token := kit.TokenFromEnvironment(); token != "" && o.adminTokenFile == "" {
		o.RootToken, o.RootTokenSource = token, "the variable "+kit.TokenVariable
	} else {
		path := o.adminTokenFile
		if path == "" {
			if path, err = o.ensureTokenFile(); err != nil {
				return err
			}
		}
		if o.RootToken, err = kit.StoredToken(path); err != nil {
			return err
		}
		o.RootTokenSource = "the file " + path
	}
	if len(o.RootToken) < shortToken {
		o.Log.Warn("the root admin token is short enough to guess; `openssl rand -hex 32` makes a good one")
	}
	return nil
}

// ensureTokenFile returns the path of the token in the data directory.
func (o *options) ensureTokenFile() (string, error) {
	if !o.Etcd.Embedded() {
		return "", errors.New("the admin API needs a token: set RLSD_ADMIN_TOKEN or --admin-token-file, the same on every replica; `openssl rand -hex 32` makes a good one")
	}
	if err := os.MkdirAll(o.Etcd.DataDir, 0o700); err != nil {
		return "", fmt.Errorf("create the data directory: %w", err)
	}
	path := kit.AdminTokenPath(o.Etcd.DataDir)
	// A start on a full disk leaves the file empty.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		if err := os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600); err != nil {
			return "", fmt.Errorf("create the admin token: %w", err)
		}
	}
	return path, nil
}
