package harness

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Clock runs at the usual speed from wherever a test sets it, for all the replicas that use it.
type Clock struct{ file *os.File }

// NewClock returns a clock that reads start.
func NewClock(t testing.TB, start time.Time) *Clock {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "clock"))
	require.NoError(t, err)
	t.Cleanup(func() { file.Close() })
	c := &Clock{file}
	c.Set(t, start)
	c.Jump(t, 0)
	return c
}

// Set lets time pass, up to a moment. Every replica sees that at its next reading.
func (c *Clock) Set(t testing.TB, to time.Time) {
	t.Helper()
	_, err := c.file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(time.Until(to))), 0)
	require.NoError(t, err)
}

// Jump makes the wall clock wrong by so much, while no time passes. 0 puts it right.
func (c *Clock) Jump(t testing.TB, wrongBy time.Duration) {
	t.Helper()
	_, err := c.file.WriteAt(binary.BigEndian.AppendUint64(nil, uint64(wrongBy)), 8)
	require.NoError(t, err)
}

// UseClock makes a replica that has not been launched run on the clock.
func (r *Rlsd) UseClock(t testing.TB, c *Clock) {
	r.Args[0] = Build(t, "./test/harness/shifted")
	r.Env = append(r.Env, "HARNESS_CLOCK="+c.file.Name())
}
