// Package backup has the commands that copy all of the service's data to a file and back.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{newBackupCommand(), newRestoreCommand()}
}

func newBackupCommand() *cobra.Command {
	var c kit.AdminClient
	var request adminv1.BackupRequest
	cmd := c.Command(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save all data, with usage and the audit trail, while the service runs",
		Long: `Save all data, with usage and the audit trail, while the service runs. This needs the admin role.

FILE is replaced only by a finished backup, and may be - for standard output.

While etcd is down or has lost its data, the command fails. With --partial it then saves what the replica
has in memory, which lacks the audit trail and the usage history. A partial backup never replaces a
file: if FILE exists, it goes to FILE.partial.`,
		Example: "  rlsd backup rlsd-2027-01-31.backup\n  rlsd backup - > rlsd.backup\n  rlsd backup memory.backup --partial",
	}, func(ctx context.Context, args []string) error {
		if err := c.CheckAccess(ctx); err != nil {
			return err
		}
		if args[0] == "-" {
			summary, err := download(ctx, &c, &request, c.Cmd.OutOrStdout())
			if err != nil {
				return err
			}
			noteSaved(ctx, &c, summary)
			c.Remark("Saved %s.", describe(summary))
			return nil
		}
		summary, path, err := downloadToFile(ctx, &c, &request, args[0])
		if err != nil {
			return err
		}
		noteSaved(ctx, &c, summary)
		return c.Print(summary, func(t *kit.Table) { t.Line("Saved %s to %s.", describe(summary), path) })
	})
	c.Standalone(cmd)
	cmd.Flags().BoolVar(&request.AllowPartial, "partial", false, "if etcd is down or has lost its data, save what the replica has in memory")
	return cmd
}

// downloadToFile writes beside the file and then renames, so that no failure harms an earlier backup.
func downloadToFile(ctx context.Context, c *kit.AdminClient, request *adminv1.BackupRequest, path string) (*adminv1.BackupSummary, string, error) {
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() {
		return nil, "", fmt.Errorf("%s is not a file; name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return nil, "", err
	}
	defer os.Remove(file.Name())
	summary, err := download(ctx, c, request, file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, "", err
	}
	if summary.GetPartial() && existing != nil && existing.Size() > 0 {
		c.Remark("%s stays as it is, since it may hold more than this backup.", path)
		path += ".partial"
	}
	return summary, path, os.Rename(file.Name(), path)
}

func download(ctx context.Context, c *kit.AdminClient, request *adminv1.BackupRequest, out io.Writer) (summary *adminv1.BackupSummary, err error) {
	stream, err := c.Backup(ctx, request)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for progress := newProgress(c); stream.Receive(); {
		summary = stream.Msg().GetSummary()
		if _, err := out.Write(stream.Msg().GetData()); err != nil {
			return nil, err
		}
		progress("Saved %d records so far.", summary.GetRecords())
	}
	switch err := stream.Err(); {
	case connect.CodeOf(err) == connect.CodeFailedPrecondition:
		return nil, fmt.Errorf("%w\nTo save what the replica has in memory, without the audit trail and the usage history, give --partial", err)
	case err != nil:
		return nil, err
	case summary.GetPartial():
		c.Remark("This backup is partial: etcd is down or has lost its data, so the audit trail and the usage history are missing.")
	}
	return summary, nil
}

// noteSaved tells the service that a whole backup is safe, which only the command that stored it can know.
// The backup is good even if this fails.
func noteSaved(ctx context.Context, c *kit.AdminClient, summary *adminv1.BackupSummary) {
	if summary.GetPartial() {
		return
	}
	stream, err := c.Backup(ctx, &adminv1.BackupRequest{Saved: summary})
	if err == nil {
		defer stream.Close()
		stream.Receive()
		err = stream.Err()
	}
	if err != nil {
		c.Remark("The backup is whole, but the service could not note that, so its alert on old backups may fire: %v", err)
	}
}

// newProgress returns a Remark that is silent for the first second, and then speaks once a second.
func newProgress(c *kit.AdminClient) func(format string, args ...any) {
	pace := rate.Sometimes{Interval: time.Second}
	pace.Do(func() {})
	return func(format string, args ...any) { pace.Do(func() { c.Remark(format, args...) }) }
}

func describe(summary *adminv1.BackupSummary) string {
	kind := "a backup"
	if summary.GetPartial() {
		kind = "a partial backup"
	}
	return fmt.Sprintf("%s of %s (accounts: %d, records: %d)", kind, kit.FormatTime(summary.GetTaken()), summary.GetAccounts(), summary.GetRecords())
}
