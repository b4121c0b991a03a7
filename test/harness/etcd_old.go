package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// NewOldEtcd is NewEtcd with etcd 3.4, the oldest that rlsd supports. It installs that from conda-forge.
func NewOldEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	prefix := filepath.Join(Root(t), "bin", "test", "etcd-3.4.16")
	binary := must(t, func() (string, error) {
		binary := filepath.Join(prefix, "bin", "etcd")
		return binary, exclusively(prefix, func() error {
			if _, err := os.Stat(binary); err == nil {
				return nil
			}
			_, err := output(exec.Command("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "etcd=3.4.16"))
			return err
		})
	})
	etcd := NewEtcd(t, 1, flags...)
	etcd.Members[0].Args[0] = binary
	return etcd
}
