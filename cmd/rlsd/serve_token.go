package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// shortToken is a length that suggests a word and not random text.
const shortToken = 16

// rootToken finds the token that has the admin role. With an embedded etcd it
// makes one if need be, where the commands will look for it.
func rootToken(o *serveOptions) (string, error) {
	if token := strings.TrimSpace(os.Getenv("RLSD_ADMIN_TOKEN")); token != "" {
		return token, nil
	}
	path := o.adminTokenFile
	if path == "" {
		if !o.embedded() {
			return "", errors.New("the admin API needs a token: set RLSD_ADMIN_TOKEN or --admin-token-file, the same on every replica; `openssl rand -hex 32` makes a good one")
		}
		path = adminTokenPath(o.dataDir)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if err := os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600); err != nil {
				return "", fmt.Errorf("create the admin token: %w", err)
			}
		}
	}
	return storedToken(path)
}
