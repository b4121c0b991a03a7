package server

import (
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// writeLog is a connection that keeps each write.
type writeLog struct {
	net.Conn
	mu     sync.Mutex
	writes []string
	err    error
}

func (l *writeLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, string(data))
	return len(data), l.err
}

func (l *writeLog) Close() error {
	_, _ = l.Write([]byte("closed"))
	return nil
}

func (l *writeLog) take() (writes []string) {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	writes, l.writes = l.writes, nil
	return writes
}

func testGathering(t *testing.T, err error, test func(t *testing.T, conn *gatheringConn, log *writeLog, write func(string))) {
	synctest.Test(t, func(t *testing.T) {
		log := &writeLog{err: err}
		conn := newGatheringConn(log)
		test(t, conn, log, func(text string) {
			n, err := conn.Write([]byte(text))
			require.NoError(t, err)
			require.Equal(t, len(text), n)
		})
	})
}

func TestTheAnswersToABurstShareAWrite(t *testing.T) {
	testGathering(t, nil, func(t *testing.T, conn *gatheringConn, log *writeLog, write func(string)) {
		for _, burst := range []string{"a", "abc"} {
			for range burst {
				conn.callRead()
			}
			for _, answer := range burst {
				conn.callBegun()
				write(string(answer))
			}
			require.Equal(t, []string{burst}, log.take())
		}

		conn.callRead()
		large := strings.Repeat("x", maxGatheredBytes)
		write("a")
		write(large)
		require.Equal(t, []string{"a" + large}, log.take())
	})
}

func TestACallThatDoesNotBeginHoldsAnswersUpOnlyOnce(t *testing.T) {
	testGathering(t, nil, func(t *testing.T, conn *gatheringConn, log *writeLog, write func(string)) {
		conn.callRead()
		write("a")
		require.Empty(t, log.take())
		time.Sleep(maxGatherTime)
		require.Equal(t, []string{"a"}, log.take())
		write("b")
		require.Equal(t, []string{"b"}, log.take())

		// If it begins after all, the next burst is still gathered.
		conn.callBegun()
		conn.callRead()
		write("c")
		conn.callBegun()
		write("d")
		require.Equal(t, []string{"cd"}, log.take())
	})
}

func TestAConnectionIsClosedIfItsHeldBytesCannotBeWritten(t *testing.T) {
	testGathering(t, errors.New("broken"), func(t *testing.T, conn *gatheringConn, log *writeLog, write func(string)) {
		conn.callRead()
		write("a")
		time.Sleep(maxGatherTime)
		require.Equal(t, []string{"a", "closed"}, log.take())
	})
}
