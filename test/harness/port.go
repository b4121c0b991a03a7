package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddress returns a loopback HOST:PORT that stays the test's own until it
// ends, also while nothing listens there, so a process can restart on it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		// Below the ports that the kernel gives to outgoing connections.
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		// The UDP port of the same number is the claim that other test processes see.
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
	t.Fatal("found no free loopback port")
	return ""
}
