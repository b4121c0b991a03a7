package main

import (
	"os"
	"path/filepath"
)

// defaultDataDir is per user, not per working directory, so that commands find
// the server's token from anywhere. It is empty for a user with no home.
func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rlsd")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "share", "rlsd")
}

// adminTokenPath is where a server with an embedded etcd keeps its root token.
func adminTokenPath(dataDir string) string {
	return filepath.Join(dataDir, "admin-token")
}
