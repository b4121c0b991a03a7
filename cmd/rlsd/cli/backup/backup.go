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
	cmd := c.Command(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save all data, with usage and the audit trail, while the service runs",
		Long: `Save all data, with usage and the audit trail, while the service runs. This needs the admin role.

FILE is replaced only by a finished backup, and may be - for standard output. While etcd is down or has
lost its data, the backup comes from the replica's memory and is marked partial. That one lacks the
audit trail and the usage history, so it never replaces a file.`,
		Example: "  rlsd backup rlsd-2027-01-31.backup\n  rlsd backup - > rlsd.backup",
	}, func(ctx context.Context, args []string) error {
		if err := c.CheckAccess(ctx); err != nil {
			return err
		}
		if args[0] == "-" {
			summary, err := download(ctx, &c, c.Cmd.OutOrStdout())
			if err == nil {
				c.Remark("Saved %s.", describe(summary))
			}
			return err
		}
		summary, path, err := downloadToFile(ctx, &c, args[0])
		if err != nil {
			return err
		}
		return c.Print(summary, func(t *kit.Table) { t.Line("Saved %s to %s.", describe(summary), path) })
	})
	c.Standalone(cmd)
	return cmd
}

// downloadToFile writes beside the file and then renames, so that no failure harms an earlier backup.
func downloadToFile(ctx context.Context, c *kit.AdminClient, path string) (*adminv1.BackupSummary, string, error) {
	existing, err := os.Stat(path)
	if err == nil && !existing.Mode().IsRegular() {
		return nil, "", fmt.Errorf("%s is not a file; name one, or - for standard output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return nil, "", err
	}
	defer os.Remove(file.Name())
	summary, err := download(ctx, c, file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, "", err
	}
	if summary.GetPartial() && existing != nil && existing.Size() > 0 {
		c.Remark("%s stays as it is, since it may hold more than this backup.", path)
		path += ".partial"
	}
	return summary, path, os.Rename(file.Name(), path)
}

func download(ctx context.Context, c *kit.AdminClient, out io.Writer) (summary *adminv1.BackupSummary, err error) {
	stream, err := c.Backup(ctx, &adminv1.BackupRequest{})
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
	if stream.Err() == nil && summary.GetPartial() {
		c.Remark("This backup is partial: etcd is down or has lost its data, so the audit trail and the usage history are missing.")
	}
	return summary, stream.Err()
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
