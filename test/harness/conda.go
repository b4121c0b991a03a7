package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// CondaProgram returns the program on the PATH, or else installs that version
// from conda-forge into the user's cache. Its package must have the same name.
func CondaProgram(t testing.TB, name, version string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	return fromCondaForge(t, name, version)
}

// fromCondaForge skips the test on a machine with no micromamba, except in CI.
func fromCondaForge(t testing.TB, name, version string) string {
	t.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil && os.Getenv("CI") == "" {
		t.Skipf("this test needs micromamba, to install %s %s", name, version)
	}
	return must(t, func() (string, error) {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		prefix := filepath.Join(cache, "rlsd-test", name+"-"+version)
		return filepath.Join(prefix, "bin", name), exclusively(prefix, func() error { return condaInstall(prefix, name+"="+version) })
	})
}

// condaInstall marks the end of its work with a file, since a prefix cannot be moved into place.
func condaInstall(prefix, spec string) error {
	done := filepath.Join(prefix, "installed")
	if _, err := os.Stat(done); err == nil {
		return nil
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	install := exec.Command("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
	if _, err := output(install); err != nil {
		return fmt.Errorf("the tests need %s on the PATH, or micromamba to install it: %w", spec, err)
	}
	return os.WriteFile(done, nil, 0o600)
}
