package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const bytesPerMessage = 256 << 10

func newRestoreCommand() *cobra.Command {
	var c kit.AdminClient
	var write kit.WriteFlags
	var replace bool
	cmd := c.Command(&cobra.Command{
		Use:   "restore FILE",
		Short: "Put the data of a backup in place of the service's",
		Long: `Put the data of a backup in place of the service's. This needs the admin role. FILE may be - for standard input.

The whole file is checked before anything is written. Replicas answer from their last copy until the
restore has finished. If it is interrupted, no replica can start until it is repeated.

A partial backup leaves the audit trail and the usage history as they are.`,
		Example: "  rlsd restore rlsd.backup\n  rlsd restore rlsd.backup --replace --dry-run",
	}, func(ctx context.Context, args []string) error {
		file, done, err := openTwice(args[0], c.Cmd.InOrStdin())
		if err != nil {
			return err
		}
		defer done()
		response, err := upload(ctx, &c, file, "Checked", &adminv1.RestoreRequest{Replace: replace, Reason: write.Reason})
		if connect.CodeOf(err) == connect.CodeAlreadyExists {
			return fmt.Errorf("%w; to overwrite them all with the backup's, give --replace", err)
		} else if err != nil {
			return err
		}
		if write.DryRun {
			return c.PrintWrite(write, response, func(t *kit.Table) { t.Line("Would restore %s.", describe(response.GetSummary())) })
		}
		response, err = upload(ctx, &c, file, "Sent", &adminv1.RestoreRequest{Checked: response.GetSummary(), Replace: replace, Reason: write.Reason})
		if err != nil {
			return explainUnfinished(err)
		}
		return c.Print(response, func(t *kit.Table) { t.Line("Restored %s.", describe(response.GetSummary())) })
	})
	c.Standalone(cmd)
	cmd.Flags().BoolVar(&replace, "replace", false, "overwrite a service that has accounts or rules")
	write.Bind(cmd.Flags())
	return cmd
}

// explainUnfinished adds what to do about a restore that broke off with no answer from the
// server. A server that answers says itself how far the restore got.
func explainUnfinished(err error) error {
	if connect.IsWireError(err) {
		return err
	}
	// The cause is not wrapped, since the usual wording for a failed call would replace all of this.
	return errors.New("the restore was interrupted (" + err.Error() + ")\n" +
		"If it had begun to write, changes are refused and no replica can start until it is repeated.\n" +
		"Keep the replicas running, and run 'rlsd restore FILE --replace' again, with the root token")
}

// openTwice returns contents that can be read again. Those of a pipe are kept in memory for that.
func openTwice(path string, in io.Reader) (contents *io.SectionReader, done func(), err error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return io.NewSectionReader(file, 0, info.Size()), func() { file.Close() }, nil
		}
		defer file.Close()
		in = file
	}
	all, err := io.ReadAll(in)
	return io.NewSectionReader(bytes.NewReader(all), 0, int64(len(all))), func() {}, err
}

// upload sends the first message and then the whole file.
func upload(ctx context.Context, c *kit.AdminClient, file *io.SectionReader, verb string, first *adminv1.RestoreRequest) (*adminv1.RestoreResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Restore(ctx)
	if err != nil {
		return nil, err
	}
	progress, buffer := newProgress(c), make([]byte, bytesPerMessage)
	// A Send fails once the server has answered, and the answer says why.
	for sent, message := int64(0), first; stream.Send(message) == nil && sent < file.Size(); {
		n, err := file.ReadAt(buffer, sent)
		if err != nil && (n == 0 || !errors.Is(err, io.EOF)) {
			return nil, fmt.Errorf("read the backup: %w", err)
		}
		progress("%s %d%% of the file.", verb, 100*sent/file.Size())
		sent, message = sent+int64(n), &adminv1.RestoreRequest{Data: buffer[:n]}
	}
	return stream.CloseAndReceive()
}
