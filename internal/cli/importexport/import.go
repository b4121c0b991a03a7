package importexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/cli/kit"
	"example.com/rlsd/tiers/transfer"
)

const (
	progressInterval = time.Second
	// An import of fewer records is over before its progress could be read.
	progressMinimum = 1000
)

func newImportCommand() *cobra.Command {
	var c kit.AdminClient
	var write kit.WriteFlags
	var options transfer.Options
	format := kit.Choice{Allowed: []string{"yaml", "json", "csv"}}
	dateOrder := kit.Choice{Allowed: []string{string(transfer.MonthFirst), string(transfer.DayFirst)}}
	cmd := c.Command(&cobra.Command{
		Use:   "import FILE",
		Short: "Merge accounts, contracts and keys in from YAML, JSON or CSV",
		Long: `Merge accounts, contracts and keys in from YAML, JSON or CSV. FILE may be - for standard input.

The whole file is checked first: with any fault in it, nothing is written. An import deletes
nothing and changes nothing when run again, so an interrupted one can simply be repeated.

A CSV file has the column account and any of product, plan, per_minute, per_hour, per_day, from,
until, note and trial. A row with limits is a contract.`,
		Example: `  rlsd import contracts.csv --dry-run
  rlsd import contracts.csv --reason "first-quarter renewals"
  rlsd import from-excel.csv --encoding windows-1252 --skip-column "Sales rep"
  rlsd import backup.yaml`,
	}, func(ctx context.Context, args []string) error {
		options.Format = transfer.Format(cmp.Or(format.Value, string(transfer.FormatOf(args[0]))))
		options.DateOrder = transfer.DateOrder(dateOrder.Value)
		result, err := importFile(ctx, &c, args[0], options, write)
		if problems, ok := errors.AsType[transfer.Problems](err); ok {
			return reportProblems(&c, args[0], problems)
		} else if err != nil {
			return err
		}
		return c.Print(result, func(t *kit.Table) { importRows(t, result, write.DryRun) })
	})
	c.Standalone(cmd)
	format.Bind(cmd, "format", "", "the file's `format`, if its name does not say")
	dateOrder.Bind(cmd, "date-order", "", "the `order` in which to read a date such as 03/04/2027")
	flags := cmd.Flags()
	flags.StringVar(&options.Encoding, "encoding", "", "the file's `encoding` if not UTF-8, such as windows-1252 or gbk")
	flags.StringSliceVar(&options.SkipColumns, "skip-column", nil, "`heading` of a CSV column to leave out; may be repeated")
	write.Bind(flags)
	return cmd
}

func importFile(ctx context.Context, c *kit.AdminClient, name string, options transfer.Options, write kit.WriteFlags) (*adminv1.ImportResponse, error) {
	if err := c.Probe(ctx); err != nil {
		return nil, err
	}
	file, err := readImport(name, c.Cmd.InOrStdin(), options)
	if err != nil {
		return nil, err
	}
	for _, remark := range file.Remarks {
		c.Remark("%s", remark)
	}
	request := &adminv1.ImportRequest{Reason: write.Reason, DryRun: write.DryRun, MaxDifferences: 1}
	if write.DryRun || c.WantsJSON() {
		request.MaxDifferences = -1
	}
	return file.Import(request, func(part *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
		return sendImport(ctx, c, part)
	})
}

func readImport(name string, stdin io.Reader, options transfer.Options) (*transfer.File, error) {
	if name == "-" {
		return transfer.Read(stdin, options)
	}
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if info, err := source.Stat(); err == nil {
		if err := transfer.CheckSize(info.Size()); err != nil {
			return nil, err
		}
	}
	return transfer.Read(source, options)
}

// sendImport reports progress on standard error while the server writes.
func sendImport(ctx context.Context, c *kit.AdminClient, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
	stream, err := c.StreamImport(ctx, &adminv1.StreamImportRequest{Import: request})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var reported time.Time
	for stream.Receive() {
		progress := stream.Msg()
		if progress.GetResult() != nil {
			return progress.GetResult(), nil
		}
		if progress.GetTotal() >= progressMinimum && time.Since(reported) >= progressInterval {
			c.Remark("Written %d of %d records.", progress.GetDone(), progress.GetTotal())
			reported = time.Now()
		}
	}
	if !reported.IsZero() {
		c.Remark("The import stopped part of the way. Run it again to finish.")
	}
	return nil, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
}

func reportProblems(c *kit.AdminClient, name string, problems transfer.Problems) error {
	if c.WantsJSON() {
		if err := c.PrintJSON(map[string]any{"problems": problems}); err != nil {
			return err
		}
	} else if len(problems) > 1 {
		for _, problem := range problems {
			c.Remark("%s: %s", name, problem)
		}
	}
	if len(problems) == 1 {
		return fmt.Errorf("nothing was imported: %s: %s", name, problems[0])
	}
	return fmt.Errorf("nothing was imported; correct these %d faults and run the import again", len(problems))
}

func importRows(t *kit.Table, result *adminv1.ImportResponse, dryRun bool) {
	if !dryRun {
		t.Line("Imported: %d created, %d updated, %d unchanged.", result.GetCreated(), result.GetUpdated(), result.GetUnchanged())
		return
	}
	for _, difference := range result.GetDifferences() {
		mark := "~"
		if difference.GetCreated() {
			mark = "+"
		}
		t.Line("%s %s %s", mark, difference.GetKind(), difference.GetName())
		for _, change := range difference.GetChanges() {
			t.Line("    %s", change)
		}
	}
	t.Line("Dry run: %d to create, %d to update, %d unchanged. Nothing was written.", result.GetCreated(), result.GetUpdated(), result.GetUnchanged())
}
