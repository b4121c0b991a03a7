package kit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// AdminClient is how a management command reaches the admin API and prints.
type AdminClient struct {
	adminv1connect.AdminServiceClient
	Output

	server, tokenFile, dataDir string
	allowPlaintext             bool
	timeout                    time.Duration
	tls                        ClientTLS
	// TokenSource says where the token came from, for when it is refused.
	TokenSource string
}

// BindServer gives the flags that reach a server to a command and those below it.
func (c *AdminClient) BindServer(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&c.server, "server", DefaultAdminListen, "`address` of the server's admin port, or several with commas between them; https:// for TLS")
	flags.StringVar(&c.tokenFile, TokenFileFlag, "", "`file` that holds the admin token, in place of RLSD_ADMIN_TOKEN")
	flags.StringVar(&c.dataDir, "data-dir", DefaultDataDir(), "`directory` of the server on this machine, where its token is found")
	flags.BoolVar(&c.allowPlaintext, "allow-plaintext", false, "send the token to another host without TLS")
	flags.DurationVar(&c.timeout, "timeout", 30*time.Second, "how long to wait for each answer; once begun, import and export take as long as they need")
	c.tls.Bind(flags)
}

// Standalone gives the flags of this client to a command that is in no group.
func (c *AdminClient) Standalone(cmd *cobra.Command) {
	c.BindServer(cmd)
	c.Bind(cmd)
}

// Group makes cmd the parent of management commands that share this client.
func (c *AdminClient) Group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	c.Standalone(cmd)
	cmd.AddCommand(children...)
	// Left alone, cobra answers a misspelt subcommand with help and success.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return fmt.Errorf("unknown command %q for %q; use one of %s", args[0], cmd.CommandPath(), strings.Join(names, ", "))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	if cmd.Example == "" {
		var examples []string
		for _, child := range children {
			first, _, _ := strings.Cut(child.Example, "\n")
			examples = append(examples, first)
		}
		cmd.Example = strings.Join(examples, "\n")
	}
	return cmd
}

// Command makes cmd check its arguments, connect, and then do its work.
func (c *AdminClient) Command(cmd *cobra.Command, work func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.Args = ArgsFromUse
	cmd.ValidArgsFunction = c.completeArgument
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.Cmd = cmd
		if err := c.connect(cmd.Context()); err != nil {
			return err
		}
		return c.explain(work(cmd.Context(), args))
	}
	return cmd
}

// CheckAccess goes before a stream, which has no time limit, so that a silent server
// or a bad token fails the command at once.
func (c *AdminClient) CheckAccess(ctx context.Context) error {
	_, err := c.WhoAmI(ctx, &adminv1.WhoAmIRequest{})
	return err
}

// explain adds the fix to an error of the connection. The server words its own.
func (c *AdminClient) explain(err error) error {
	failure, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return err
	}
	// Text that a command added around the error is kept.
	text := strings.Replace(err.Error(), failure.Error(), failure.Message(), 1)
	switch code := failure.Code(); {
	case code == connect.CodeUnauthenticated:
		return fmt.Errorf("%s\nThe token came from %s; give another with --admin-token-file", text, c.TokenSource)
	case connect.IsWireError(failure):
		return errors.New(text)
	case code == connect.CodeCanceled:
		return errors.New("interrupted; a change that was under way may have been made")
	case code == connect.CodeDeadlineExceeded:
		return fmt.Errorf("%s gave no answer within --timeout %s, and may still make a change that was asked for: %s", c.server, c.timeout, text)
	default:
		return NoAnswer("answer from the admin API at "+c.server, text, "admin address with --server")
	}
}
