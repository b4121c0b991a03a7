package socket_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/socket"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return socket.Listener(listener)
}

func accept(t *testing.T, listener net.Listener) net.Conn {
	conn, err := listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func pair(t *testing.T) (client, server net.Conn) {
	listener := listen(t)
	client, err := socket.Dial(t.Context(), listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client, accept(t, listener)
}

func TestAWriteLargerThanTheKernelsBuffersArrivesWhole(t *testing.T) {
	client, server := pair(t)
	sent := make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(sent)
	written := make(chan int)
	go func() {
		n, _ := client.Write(sent)
		client.Close()
		written <- n
	}()
	received, err := io.ReadAll(server)
	require.NoError(t, err)
	require.Equal(t, len(sent), <-written)
	require.True(t, bytes.Equal(sent, received))
}

func TestDeadlinesAndClosingEndAWait(t *testing.T) {
	client, server := pair(t)
	require.NoError(t, client.SetDeadline(time.Now().Add(time.Millisecond)))
	_, err := client.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	_, err = client.Write([]byte("late"))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)

	go server.Close()
	_, err = server.Read(make([]byte, 1))
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestAResetIsANetworkError(t *testing.T) {
	listener := listen(t)
	client, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	server := accept(t, listener)
	require.NoError(t, client.(*net.TCPConn).SetLinger(0))
	client.Close()

	var failure *net.OpError
	_, err = server.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.ErrorAs(t, err, &failure)
	require.Equal(t, "read", failure.Op)
	_, err = server.Write([]byte("gone"))
	require.ErrorIs(t, err, syscall.EPIPE)
}
