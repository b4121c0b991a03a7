package importexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
)

const (
	progressInterval = time.Second
	// An import of fewer records is over before its progress could be read.
	progressMinimum = 1000
)

// differenceStatus is the exit status of --exit-code when there is something to change. Any failure gives 1.
const differenceStatus = 2

func newImportCommand() *cobra.Command {
	var c kit.AdminClient
	var write kit.WriteFlags
	var options fileformat.Options
	var skipped []string
	var exitCode bool
	request := &adminv1.ImportRequest{}
	format := kit.Choice{Allowed: []string{"yaml", "json", "csv", "xlsx"}}
	dateOrder := kit.Choice{Allowed: []string{string(fileformat.MonthFirst), string(fileformat.DayFirst)}}
	hidden := kit.Choice{Allowed: []string{string(fileformat.ReadHidden), string(fileformat.SkipHidden)}}
	cmd := c.Command(&cobra.Command{
		Use:   "import FILE...",
		Short: "Import accounts, contracts, plans and rules from sheets, YAML or JSON",
		Long: `Import accounts, contracts, keys, plans and rules from CSV, .xlsx, YAML or JSON.
A FILE may also be a rules file, a directory, or - for standard input.

All the files are checked first. If any has a fault, nothing is written. You can import a file
again: an unchanged row changes nothing, and a changed row changes the term that it made.

A sheet needs the column account. It may have product, plan, trial, per_second, per_minute,
per_hour, per_day, per_month, limits, overage, boost, top_up, from, until, note, id, billing_date,
time_zone, and a column for any one limit, such as tokens_per_month. A row with limits is a contract.

With --source and --exact, all that this source has made becomes just what the files say.`,
		Example: `  rlsd import contracts.xlsx --dry-run
  rlsd import contracts.csv --reason "first-quarter renewals"
  rlsd import crm.csv --column "Renewal date=until" --skip-column "Signed on"
  rlsd import setup/ --source git --exact
  rlsd import setup/ --source git --exact --dry-run --exit-code`,
	}, func(ctx context.Context, args []string) error {
		switch {
		case request.Exact && request.Source == "":
			return kit.UsageError(c.Cmd, errors.New("--exact needs --source, which says whose records these files govern"))
		case request.Prune && request.Source == "":
			return kit.UsageError(c.Cmd, errors.New("--prune needs --source, which says whose terms to end"))
		case exitCode && !write.DryRun:
			return kit.UsageError(c.Cmd, errors.New("--exit-code needs --dry-run"))
		}
		options.Format, options.DateOrder, options.Hidden = fileformat.Format(format.Value), fileformat.DateOrder(dateOrder.Value), fileformat.Hidden(hidden.Value)
		for _, heading := range skipped {
			options.Columns = append(options.Columns, fileformat.Mapping{Heading: heading})
		}
		request.Reason, request.DryRun, request.MaxDifferences = write.Reason, write.DryRun, 1
		if write.DryRun || c.WantsJSON() {
			request.MaxDifferences = -1
		}
		result, err := importFiles(ctx, &c, args, options, request)
		if faults, ok := errors.AsType[fileformat.Faults](err); ok {
			return reportFaults(&c, faults)
		} else if err != nil {
			return err
		}
		err = c.Print(result, func(t *kit.Table) { importRows(t, result, request) })
		if changes := fileformat.Changes(result); err == nil && exitCode && changes > 0 {
			return kit.ExitError{Status: differenceStatus, Message: fmt.Sprintf("the service differs from the files in %d record(s)", changes)}
		}
		return err
	})
	c.Standalone(cmd)
	format.Bind(cmd, "format", "", "the file's `format`, if its name does not say")
	dateOrder.Bind(cmd, "date-order", "", "the `order` in which to read a date such as 03/04/2027")
	hidden.Bind(cmd, "hidden", "", "the `action` for a workbook's hidden rows and columns, which are otherwise refused")
	flags := cmd.Flags()
	flags.StringVar(&options.Encoding, "encoding", "", "the file's `encoding` if not UTF-8, such as windows-1252 or gbk")
	flags.Func("column", "what a sheet's column holds, as `Heading=field`; may be repeated", func(text string) error {
		mapping, err := fileformat.ParseMapping(text)
		options.Columns = append(options.Columns, mapping)
		return err
	})
	flags.StringSliceVar(&skipped, "skip-column", nil, "`heading` of a sheet's column to leave out; may be repeated")
	flags.StringVar(&options.Sheet, "sheet", "", "the `name` of the worksheet to read, if several could be imported")
	flags.StringVar(&request.Source, "source", "", "a `name` for these files, which all that they make remembers")
	flags.BoolVar(&request.Prune, "prune", false, "end the terms that earlier imports from this source made and these files lack")
	flags.BoolVar(&request.Exact, "exact", false, "undo edits by hand to what this source made, and remove, end or revoke what the files lack")
	flags.BoolVar(&exitCode, "exit-code", false, "with --dry-run, exit with 2 if anything would change, and with 0 if nothing would")
	write.Bind(flags)
	return cmd
}

func importFiles(ctx context.Context, c *kit.AdminClient, args []string, options fileformat.Options, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
	if err := c.CheckAccess(ctx); err != nil {
		return nil, err
	}
	bundle, err := readFiles(c, args, options)
	if err != nil {
		return nil, err
	}
	request.FileName = nameInAudit(args)
	var reported time.Time
	result, err := bundle.Import(request, sender(ctx, c), func(done, total int) {
		if total >= progressMinimum && time.Since(reported) >= progressInterval {
			c.Remark("Written %d of %d records.", done, total)
			reported = time.Now()
		}
	})
	if err != nil && !reported.IsZero() {
		c.Remark("The import stopped part of the way. Run it again to finish.")
	}
	return result, err
}

func sender(ctx context.Context, c *kit.AdminClient) fileformat.Sender {
	return func(request *adminv1.ImportRequest, progress func(done, total int)) (*adminv1.ImportResponse, error) {
		stream, err := c.StreamImport(ctx, &adminv1.StreamImportRequest{Import: request})
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		for stream.Receive() {
			report := stream.Msg()
			if report.GetResult() != nil {
				return report.GetResult(), nil
			}
			progress(int(report.GetDone()), int(report.GetTotal()))
		}
		return nil, cmp.Or(stream.Err(), io.ErrUnexpectedEOF)
	}
}
