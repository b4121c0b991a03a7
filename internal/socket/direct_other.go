//go:build !linux

package socket

import "net"

func direct(conn net.Conn, err error) (net.Conn, error) { return conn, err }
