package ops_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"example.com/rlsd/test/harness"
)

// A limit on the size of files fails the same writes as a full disk, and needs no privileges.
func TestAFullDiskIsNamedInTheLog(t *testing.T) {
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
