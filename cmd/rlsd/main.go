// Command rlsd runs the rate-limit service and manages its plans, contracts
// and keys.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	// The image has no certificate authorities of its own, and webhooks need some.
	// Where the system has any, these are not used.
	_ "golang.org/x/crypto/x509roots/fallback"

	"example.com/rlsd/cmd/rlsd/cli"
)

// version is stamped into releases with -ldflags "-X main.version=v1.2.3".
var version string

func main() {
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop; a second one ends the process.
	context.AfterFunc(ctx, stop)

	return cli.Run(ctx, version)
}
