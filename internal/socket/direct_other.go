//go:build !linux || race

package socket

import "net"

func direct(conn net.Conn, err error) (net.Conn, error) { return conn, err }
