// Command rlsd-demo runs etcd, three replicas, Envoy and an upstream on
// loopback, and shows them at work. Run it inside the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running afterwards, until Ctrl-C")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	succeeded := perform(ctx, func(s *stage) {
		system := start(s)
		system.tellStory(s)
		if *keep {
			system.invite(s)
			<-ctx.Done()
		}
	})
	stop()
	if !succeeded {
		fmt.Fprintln(os.Stderr, "rlsd-demo: stopped before the end")
		os.Exit(1)
	}
}
