package server

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// pacedPipe returns a connection, and a function that reads a request from it.
func pacedPipe(t *testing.T, pressure *backPressure) (*pacedConn, func()) {
	client, server := net.Pipe()
	conn := &pacedConn{Conn: server, pressure: pressure, carriesDecisions: true}
	t.Cleanup(func() { conn.Close() })
	return conn, func() {
		go client.Write([]byte("request")) //nolint:errcheck // Read reports it
		_, err := conn.Read(make([]byte, 100))
		require.NoError(t, err)
	}
}

func TestABusyReplicaReadsGatewaysLaterAndRefusesWhatWaitedTooLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Bool
		pressure := newBackPressure(busy.Load)
		conn, read := pacedPipe(t, pressure)
		took := func(read func()) time.Duration {
			began := time.Now()
			read()
			return time.Since(began)
		}
		const refused = time.Duration(-1)
		timeLeft := func(timeout time.Duration) time.Duration {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			ctx, inTime := conn.deductWait(ctx)
			deadline, _ := ctx.Deadline()
			if inTime {
				return time.Until(deadline)
			}
			return refused
		}
		require.Zero(t, took(read))
		require.Equal(t, time.Millisecond, timeLeft(time.Millisecond))

		busy.Store(true)
		time.AfterFunc(100*time.Millisecond, func() { busy.Store(false) })
		waited := took(read)
		require.InDelta(t, 100*time.Millisecond, waited, float64(time.Millisecond))
		require.Equal(t, refused, timeLeft(150*time.Millisecond))
		require.Equal(t, time.Second-waited, timeLeft(time.Second))

		busy.Store(true)
		require.Equal(t, maxWait, took(read))
		require.Equal(t, refused, timeLeft(time.Hour))

		peers, readPeer := pacedPipe(t, pressure)
		peers.carriesDecisions = false
		require.Zero(t, took(readPeer))
		_, inTime := peers.deductWait(t.Context())
		require.True(t, inTime)
	})
}

func TestAWaitIsNotHeldAgainstCallsThatComeLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var busy atomic.Bool
		client, server := net.Pipe()
		conn := &pacedConn{Conn: server, pressure: newBackPressure(busy.Load), carriesDecisions: true}
		for _, busyNow := range []bool{true, false} {
			busy.Store(busyNow)
			time.AfterFunc(time.Minute, func() { _, _ = client.Write([]byte("full")) })
			_, err := conn.Read(make([]byte, len("full")))
			require.NoError(t, err)
			_, inTime := conn.deductWait(t.Context())
			require.Equal(t, !busyNow, inTime)
		}
	})
}

func TestConnectionsAreReadInTheOrderThatTheyBeganToWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var room atomic.Int64
		pressure := newBackPressure(func() bool { return room.Load() == 0 || room.Add(-1) < 0 })
		order := make(chan int)
		for i := range 3 {
			_, read := pacedPipe(t, pressure)
			go func() { read(); order <- i }()
			synctest.Wait()
		}
		for want := range 3 {
			room.Store(1)
			require.Equal(t, want, <-order)
		}
	})
}

func TestAHealthCheckDoesNotExemptAGatewaysConnection(t *testing.T) {
	inBubble(t, func(t *testing.T, s *service) {
		s.shedder.load.Add(busyLoad)
		began := time.Now()
		require.Equal(t, "SERVING", s.healthStatus())
		require.Zero(t, time.Since(began), "a connection with only health checks is read at once")

		_ = s.send(t.Context(), forAccount("acme")) // this first call shows that the connection is a gateway's
		s.healthStatus()
		require.ErrorContains(t, s.send(t.Context(), forAccount("late")), errBusy.Error())
		require.Zero(t, s.Used("late"))
	})
}
