package ops_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"golang.org/x/sys/unix"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// A limit on the size of files fails writes that the disk's free space gave no warning of.
func TestAWriteThatTheDiskRefusesIsNamedInTheLog(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	key := replica.CreateKey(t, "acme")
	require.NoError(t, unix.Prlimit(replica.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 128 << 10, Max: 128 << 10}, nil))
	require.Error(t, editUntilRefused(t, replica, func() bool { return true }))
	require.NotZero(t, replica.Wait(t))
	require.Regexp(t, "the embedded etcd cannot go on.*file too large", replica.Logs())

	replica.Start(t)
	require.True(t, keyWorks(t, replica, key))
}

// smallDisk returns a directory on a file system of its own. That is mounted in a
// namespace of a helper process, which needs no privileges, and is reached through /proc.
func smallDisk(t *testing.T, size string) string {
	if err := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "true").Run(); err != nil && os.Getenv("CI") == "" {
		t.Skip("this needs unshare and user namespaces:", err)
	}
	mountPoint := t.TempDir()
	holder := harness.NewProcess(t, "the holder of a small disk", "unshare", "--map-root-user", "--mount",
		"sh", "-c", `mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec sleep infinity`, "sh", size, mountPoint)
	holder.Launch(t)
	harness.WaitFor(t, "the disk to be mounted", func() bool {
		require.True(t, holder.Running(), holder.Logs())
		return strings.Contains(holder.Logs(), "mounted")
	})
	return fmt.Sprint("/proc/", holder.PID(), "/root", mountPoint)
}

// fillDisk takes every free byte, as another program might.
func fillDisk(t *testing.T, path string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	require.ErrorIs(t, err, unix.ENOSPC)
}

func TestOnAFullDiskAReplicaAnswersRevokesAndStartsAgain(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(time.Minute)
	disk := smallDisk(t, "200m")
	dataDir, filler := filepath.Join(disk, "data"), filepath.Join(disk, "filler")
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--data-dir", dataDir, "--drain", "0s"}})
	limitAcme(t, replica, "10")
	leaked, err := replica.Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(dataDir, "reserve"))

	fillDisk(t, filler)
	require.Equal(t, 3, admitted(t, "acme", 3, replica))
	require.Contains(t, refusal(t, replica, "account", "subscribe", "new", "listings", "growth"), "the disk that holds --data-dir")
	require.Contains(t, problems(t, replica), "new usage is only in memory")
	require.Less(t, replica.Metric(t, "rlsd_disk_free_bytes"), float64(1<<20))
	require.EqualValues(t, 1, replica.Metric(t, "rlsd_etcd_full"))
	require.NotContains(t, replica.Run(t, "backup", filepath.Join(t.TempDir(), "backup")), "partial")

	replica.Run(t, "key", "revoke", leaked.GetKey().GetId())
	require.Zero(t, replica.Stop(t))
	fillDisk(t, filler)
	replica.Start(t)
	require.False(t, keyWorks(t, replica, leaked.GetSecret()))
	require.Equal(t, 3, admitted(t, "acme", 3, replica))

	require.NoError(t, os.Remove(filler))
	waitUntilHealthy(t, replica)
	replica.Run(t, "account", "subscribe", "new", "listings", "growth")
	waitUntilUsageIsShared(t, replica)
	harness.WaitFor(t, "the reserve to be set aside again", func() bool { return fileutil.Exist(filepath.Join(dataDir, "reserve")) })

	// After a crash the disk is as full as it was, since etcd has freed nothing.
	fillDisk(t, filler)
	replica.Kill()
	replica.Start(t)
	require.Equal(t, 4, admitted(t, "acme", 10, replica))
}
