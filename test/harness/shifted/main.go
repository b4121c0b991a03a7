// Command shifted is rlsd on a clock that a test can move. The file that
// HARNESS_CLOCK names holds the nanoseconds to add to the system's, in 8 bytes.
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
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := cli.RunWithClock(ctx, "", func() time.Time {
		var shift [8]byte
		if _, err := file.ReadAt(shift[:], 0); err != nil {
			log.Fatal(err)
		}
		return time.Now().Add(time.Duration(binary.BigEndian.Uint64(shift[:])))
	})
	stop()
	os.Exit(status)
}
