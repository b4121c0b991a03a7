package importexport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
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

func newImportCommand() *cobra.Command {
	var c kit.AdminClient
	var write kit.WriteFlags
	var options fileformat.Options
	var skipped []string
	request := &adminv1.ImportRequest{}
	format := kit.Choice{Allowed: []string{"yaml", "json", "csv", "xlsx"}}
	dateOrder := kit.Choice{Allowed: []string{string(fileformat.MonthFirst), string(fileformat.DayFirst)}}
	hidden := kit.Choice{Allowed: []string{string(fileformat.ReadHidden), string(fileformat.SkipHidden)}}
	cmd := c.Command(&cobra.Command{
		Use:   "import FILE",
		Short: "Merge accounts, contracts and keys in from a sheet, YAML or JSON",
		Long: `Merge accounts, contracts and keys in from CSV, .xlsx, YAML or JSON. FILE may be - for standard input.

The whole file is checked first: with any fault in it, nothing is written. A file can be imported
again: an unchanged row changes nothing, and a changed row changes the term that it made.

A sheet has the column account and any of product, plan, trial, per_second, per_minute, per_hour,
per_day, per_month, boost, from, until, note and id. A row with limits is a contract.`,
		Example: `  rlsd import contracts.xlsx --dry-run
  rlsd import contracts.csv --reason "first-quarter renewals"
  rlsd import crm.csv --column "Renewal date=until" --skip-column "Signed on"
  rlsd import customers.yaml --source git --prune`,
	}, func(ctx context.Context, args []string) error {
		if request.Prune && request.Source == "" {
			return kit.UsageError(c.Cmd, errors.New("--prune needs --source, which says whose terms to end"))
		}
		options.Format = fileformat.Format(cmp.Or(format.Value, string(fileformat.FormatOf(args[0]))))
		options.DateOrder, options.Hidden = fileformat.DateOrder(dateOrder.Value), fileformat.Hidden(hidden.Value)
		for _, heading := range skipped {
			options.Columns = append(options.Columns, fileformat.Mapping{Heading: heading})
		}
		request.Reason, request.DryRun, request.MaxDifferences = write.Reason, write.DryRun, 1
		if write.DryRun || c.WantsJSON() {
			request.MaxDifferences = -1
		}
		result, err := importFile(ctx, &c, args[0], options, request)
		if problems, ok := errors.AsType[fileformat.Faults](err); ok {
			return reportProblems(&c, args[0], problems)
		} else if err != nil {
			return err
		}
		return c.Print(result, func(t *kit.Table) { importRows(t, result, write.DryRun) })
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
	flags.StringVar(&request.Source, "source", "", "a `name` for this file that its terms remember, for --prune")
	flags.BoolVar(&request.Prune, "prune", false, "end the terms that earlier imports from this source made and this file lacks")
	write.Bind(flags)
	return cmd
}

func importFile(ctx context.Context, c *kit.AdminClient, name string, options fileformat.Options, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
	if err := c.CheckAccess(ctx); err != nil {
		return nil, err
	}
	file, err := readImport(name, c.Cmd.InOrStdin(), options)
	if err != nil {
		return nil, err
	}
	for _, remark := range file.Remarks {
		c.Remark("%s", remark)
	}
	if name != "-" {
		request.FileName = strings.ToValidUTF8(filepath.Base(name), "?")
	}
	var reported time.Time
	result, err := file.Import(request, sender(ctx, c), func(done, total int) {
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

func readImport(name string, stdin io.Reader, options fileformat.Options) (*fileformat.File, error) {
	if name == "-" {
		return fileformat.Read(stdin, options)
	}
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if info, err := source.Stat(); err == nil {
		if err := options.CheckSize(info.Size()); err != nil {
			return nil, err
		}
	}
	return fileformat.Read(source, options)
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
