package kit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The admin token can be given in a file or in a variable. A file that is named on the command
// line wins, as every flag does. Otherwise the variable wins.
const (
	TokenFileFlag = "admin-token-file"
	TokenVariable = "RLSD_ADMIN_TOKEN"
)

// TokenFromEnvironment is empty if the variable is not set.
func TokenFromEnvironment() string { return strings.TrimSpace(os.Getenv(TokenVariable)) }

// DefaultDataDir is per user, not per working directory, so that commands find
// the server's token from anywhere. It is empty for a user with no home.
func DefaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "rlsd")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "share", "rlsd")
}

// AdminTokenPath is where a server with an embedded etcd keeps its root token.
func AdminTokenPath(dataDir string) string {
	return filepath.Join(dataDir, "admin-token")
}

// StoredToken reads the token that a file holds.
func StoredToken(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the admin token: %w", err)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("%s is not a token file; it should hold the admin token and nothing else", path)
	}
	return words[0], nil
}
