// The race detector learns the order of events from the usual calls, and would miss it here.

//go:build !race

package socket

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// maxDirectBytes keeps a direct call short, since the collector cannot interrupt it.
const maxDirectBytes = 64 << 10

// directConn leaves waiting, deadlines and closing to package net.
type directConn struct {
	net.Conn
	raw syscall.RawConn
}

func direct(conn net.Conn, err error) (net.Conn, error) {
	tcp, isTCP := conn.(*net.TCPConn)
	if err != nil || !isTCP {
		return conn, err
	}
	raw, err := tcp.SyscallConn()
	return &directConn{conn, raw}, err
}

func (c *directConn) Read(buffer []byte) (n int, err error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.raw.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_READ, fd, buffer)
		return errno != syscall.EAGAIN
	})
	if err = c.failure("read", err, errno); err == nil && n == 0 {
		err = io.EOF
	}
	return n, err
}

func (c *directConn) Write(data []byte) (written int, err error) {
	var errno syscall.Errno
	err = c.raw.Write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && written < len(data); {
			var n int
			n, errno = transfer(syscall.SYS_WRITE, fd, data[written:])
			written += n
		}
		return errno != syscall.EAGAIN
	})
	return written, c.failure("write", err, errno)
}

// transfer needs no retry for a signal, which interrupts only a call that waits.
func transfer(call, fd uintptr, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&data[0])), uintptr(min(len(data), maxDirectBytes)))
	return max(int(n), 0), errno
}

// failure has the form of package net's errors, by which servers know a client that hung up.
func (c *directConn) failure(op string, waitErr error, errno syscall.Errno) error {
	if waitErr != nil || errno == 0 {
		return waitErr
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
