// Package socket makes small reads and writes on a TCP connection cheaper.
//
// Go treats every read and write as a system call that may block. When one takes
// over 20 µs, as a write that wakes its reader does, the runtime hands the
// processor to another thread, and its monitor thread then wakes thousands of
// times a second to look for more. A socket of package net never blocks, so on
// Linux this package makes the calls without telling the scheduler. That saves
// about a twentieth of a replica's time.
package socket

import (
	"context"
	"net"
)

// Listener returns a listener whose TCP connections are the cheaper kind.
func Listener(inner net.Listener) net.Listener { return listener{inner} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return direct(l.Listener.Accept()) }

// Dial opens such a connection.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return direct((&net.Dialer{}).DialContext(ctx, "tcp", address))
}
