// Command rlsd-bench measures a running rate-limit service.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd-bench/bench"
)

func main() {
	// The generator and the floor hold little, so rare collections cost some 64 MB.
	debug.SetGCPercent(1600)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "rlsd-bench",
		Short:        "Measure a running rate-limit service",
		SilenceUsage: true,
	}
	root.AddCommand(newRunCommand(), newFloorCommand(), newAccountsCommand())
	return root
}

func newFloorCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "floor",
		Short: "Serve an empty ShouldRateLimit handler on tuned grpc-go, to compare with",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return err
			}
			cmd.PrintErrf("Listening on %s as process %d\n", listener.Addr(), os.Getpid())
			server := bench.NewFloor()
			context.AfterFunc(cmd.Context(), server.Stop)
			return server.Serve(listener)
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8091", "address to serve on")
	return cmd
}

func newAccountsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "accounts N",
		Short:   "Print an import file of N accounts whose limits no run reaches",
		Example: "  rlsd-bench accounts 10000 > accounts.csv && rlsd import accounts.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			n, err := strconv.Atoi(args[0])
			if err != nil {
				return fmt.Errorf("the number of accounts must be a whole number such as 10000, not %q", args[0])
			}
			return bench.WriteAccounts(cmd.OutOrStdout(), n)
		},
	}
}
