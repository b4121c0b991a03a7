package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// Each of these is worked out once for a test package, and never changes.
var (
	moduleRoot = sync.OnceValues(func() (string, error) {
		goMod, err := output(exec.Command("go", "env", "GOMOD"))
		return filepath.Dir(strings.TrimSpace(goMod)), err
	})
	rlsdBinary = sync.OnceValues(func() (string, error) {
		if os.Getenv("HARNESS_RACE") != "" {
			return build("rlsd-race", "-race", "./cmd/rlsd")
		}
		return build("rlsd", "./cmd/rlsd")
	})
	etcdBinary = sync.OnceValues(func() (string, error) { return build("etcd", "./test/harness/etcd") })
)

// Root returns the directory of the checkout.
func Root(t testing.TB) string { return must(t, moduleRoot) }

// RlsdBinary returns the path of rlsd, built from the checkout.
func RlsdBinary(t testing.TB) string { return must(t, rlsdBinary) }

// Build returns the path of another main package, such as "./examples/grpc".
func Build(t testing.TB, pkg string) string {
	return must(t, func() (string, error) { return build(filepath.Base(pkg), pkg) })
}

func must(t testing.TB, find func() (string, error)) string {
	t.Helper()
	path, err := find()
	require.NoError(t, err)
	return path
}

// build always writes to the same path, where Go links only if something changed.
func build(name string, args ...string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "test", name)
	return binary, exclusively(binary, func() error {
		command := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", binary}, args...)...)
		command.Dir = root
		_, err := output(command)
		return err
	})
}

// dependOnSources lists the checkout's directories. go test notes that, and so
// drops a cached result when a file changes that only a child process reads.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name() == "bin" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		return err
	})
}

// exclusively keeps test packages, which run side by side, from making path at once.
func exclusively(path string, create func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := fileutil.LockFile(path+".lock", os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	return create()
}

// output returns a command's standard output. An error holds its standard error.
func output(command *exec.Cmd) (string, error) {
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return string(stdout), err
}
