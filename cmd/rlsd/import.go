package main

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
	"example.com/rlsd/tiers/transfer"
)

const (
	progressInterval = time.Second
	// An import of fewer records is over before its progress could be read.
	progressMinimum = 1000
)

func newImportCommand() *cobra.Command {
	var c adminClient
	var write writeFlags
	var options transfer.Options
	format := choice{allowed: []string{"yaml", "json", "csv"}}
	dateOrder := choice{allowed: []string{string(transfer.MonthFirst), string(transfer.DayFirst)}}
	cmd := c.command(&cobra.Command{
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
		options.Format = transfer.Format(cmp.Or(format.value, string(transfer.FormatOf(args[0]))))
		options.DateOrder = transfer.DateOrder(dateOrder.value)
		result, err := c.importFile(ctx, args[0], options, write)
		if problems, ok := errors.AsType[transfer.Problems](err); ok {
			return c.reportProblems(args[0], problems)
		} else if err != nil {
			return err
		}
		return c.print(result, func(t *table) { importRows(t, result, write.dryRun) })
	})
	c.bindServer(cmd)
	c.bind(cmd)
	format.bind(cmd, "format", "", "the file's `format`, if its name does not say")
	dateOrder.bind(cmd, "date-order", "", "the `order` in which to read a date such as 03/04/2027")
	flags := cmd.Flags()
	flags.StringVar(&options.Encoding, "encoding", "", "the file's `encoding` if not UTF-8, such as windows-1252 or gbk")
	flags.StringSliceVar(&options.SkipColumns, "skip-column", nil, "`heading` of a CSV column to leave out; may be repeated")
	write.bind(flags)
	return cmd
}

func (c *adminClient) importFile(ctx context.Context, name string, options transfer.Options, write writeFlags) (*adminv1.ImportResponse, error) {
	if err := c.probe(ctx); err != nil {
		return nil, err
	}
	file, err := readImport(name, c.cmd.InOrStdin(), options)
	if err != nil {
		return nil, err
	}
	for _, remark := range file.Remarks {
		c.remark("%s", remark)
	}
	request := &adminv1.ImportRequest{Reason: write.reason, DryRun: write.dryRun, MaxDifferences: 1}
	if write.dryRun || c.format.value == "json" {
		request.MaxDifferences = -1
	}
	return file.Import(request, func(part *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
		return c.sendImport(ctx, part)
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
func (c *adminClient) sendImport(ctx context.Context, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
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
			c.remark("Written %d of %d records.", progress.GetDone(), progress.GetTotal())
			reported = time.Now()
		}
	}
	if !reported.IsZero() {
		c.remark("The import stopped part of the way. Run it again to finish.")
	}
	return nil, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
}

func (c *adminClient) reportProblems(name string, problems transfer.Problems) error {
	if c.format.value == "json" {
		if err := c.printJSON(map[string]any{"problems": problems}); err != nil {
			return err
		}
	} else if len(problems) > 1 {
		for _, problem := range problems {
			c.remark("%s: %s", name, problem)
		}
	}
	if len(problems) == 1 {
		return fmt.Errorf("nothing was imported: %s: %s", name, problems[0])
	}
	return fmt.Errorf("nothing was imported; correct these %d faults and run the import again", len(problems))
}

func importRows(t *table, result *adminv1.ImportResponse, dryRun bool) {
	if !dryRun {
		t.line("Imported: %d created, %d updated, %d unchanged.", result.GetCreated(), result.GetUpdated(), result.GetUnchanged())
		return
	}
	for _, difference := range result.GetDifferences() {
		mark := "~"
		if difference.GetCreated() {
			mark = "+"
		}
		t.line("%s %s %s", mark, difference.GetKind(), difference.GetName())
		for _, change := range difference.GetChanges() {
			t.line("    %s", change)
		}
	}
	t.line("Dry run: %d to create, %d to update, %d unchanged. Nothing was written.", result.GetCreated(), result.GetUpdated(), result.GetUnchanged())
}
