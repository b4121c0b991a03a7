// Command shifted is rlsd on a clock that a test can move. The file that HARNESS_CLOCK
// names holds two numbers of nanoseconds, in 8 bytes each: the time that has passed
// unseen, and the error of the wall clock.
package main

import (
	"context"
	"encoding/binary"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/rlsd/cmd/rlsd/cli"
)

func main() {
	file, err := os.Open(os.Getenv("HARNESS_CLOCK"))
	if err != nil {
		log.Fatal(err)
	}
	shifts := func() (passed, wrongBy time.Duration) {
		var both [16]byte
		if _, err := file.ReadAt(both[:], 0); err != nil {
			log.Fatal(err)
		}
		return time.Duration(binary.BigEndian.Uint64(both[:])), time.Duration(binary.BigEndian.Uint64(both[8:]))
	}
	now := func() time.Time {
		passed, wrongBy := shifts()
		return time.Now().Add(passed + wrongBy)
	}
	started := time.Now()
	uptime := func() time.Duration {
		passed, _ := shifts()
		return time.Since(started) + passed
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := cli.RunWithClock(ctx, "", now, uptime)
	stop()
	os.Exit(status)
}
