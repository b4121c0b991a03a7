// Command rlsd-demo runs etcd, three replicas, Envoy and an upstream on
// loopback, and shows them at work.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"example.com/rlsd/cmd/rlsd/cli"
)

// rlsdName is the name under which this program starts itself, to be rlsd.
const rlsdName = "rlsd"

func main() {
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if os.Args[0] == rlsdName {
		return cli.Run(ctx, "")
	}
	keep := flag.Bool("keep", false, "leave everything running afterwards, until Ctrl-C")
	flag.Parse()
	if err := demonstrate(ctx, *keep); err != nil {
		fmt.Fprintln(os.Stderr, "rlsd-demo: stopped before the end:", err)
		return 1
	}
	return 0
}

func demonstrate(ctx context.Context, keep bool) error {
	fmt.Println("Starting etcd, three replicas, an upstream and Envoy. A first run installs Envoy if there is none on the PATH.")
	s := &system{ctx: ctx}
	defer s.stop()
	if err := s.start(); err != nil {
		return err
	}
	if err := s.tellStory(); err != nil || !keep {
		return err
	}
	s.invite()
	<-ctx.Done()
	return nil
}
