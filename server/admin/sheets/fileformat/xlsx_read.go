package fileformat

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// A workbook may unzip to unzipFactor times the limit on a file, up to maxUnzippedBytes.
const (
	unzipFactor      = 4
	maxUnzippedBytes = 256 << 20
)

// Hidden says what to do with a workbook's hidden rows and columns. The zero value
// refuses them, since some people hide what is void and others what is merely in the way.
type Hidden string

// The ways to treat what is hidden.
const (
	ReadHidden Hidden = "read"
	SkipHidden Hidden = "skip"
)

// readWorkbook reads the one visible worksheet that has a header, or the one that the options name.
func (f *File) readWorkbook(data []byte, options Options) error {
	book, err := workbook.Open(data, min(unzipFactor*options.MaxBytes, maxUnzippedBytes))
	if err != nil {
		return stopAt(Position{}, err)
	}
	var chosen sheet
	var chosenHeader header
	var all, withAccounts []string
	for _, worksheet := range book.Sheets {
		all = append(all, worksheet.Name)
		wanted := worksheet.Visible
		if options.Sheet != "" {
			wanted = strings.EqualFold(worksheet.Name, options.Sheet)
		}
		if !wanted {
			continue
		}
		candidate := sheet{records: worksheetRecords(worksheet, options.Hidden), worksheet: worksheet, from1904: book.From1904}
		header, err := candidate.findHeader(options.Columns)
		if err != nil {
			return err
		}
		hasAccounts := slices.ContainsFunc(header.cells, func(heading string) bool {
			c, fit := nameHeading(spelling.Trim(heading), options.Columns)
			return fit != noFit && c == accountColumn
		})
		if hasAccounts {
			withAccounts = append(withAccounts, worksheet.Name)
		}
		if hasAccounts || (len(header.cells) > 0 && chosen.worksheet == nil) {
			chosen, chosenHeader = candidate, header
		}
	}
	switch {
	case len(withAccounts) > 1:
		return stopAt(Position{}, SheetOption.errorf("the sheets %.40q all have an account column; name the one to import", withAccounts))
	case options.Sheet != "" && !slices.ContainsFunc(all, func(name string) bool { return strings.EqualFold(name, options.Sheet) }):
		return stopAt(Position{}, SheetOption.errorf("the workbook has no sheet %.40q; name one of %.40q", options.Sheet, all))
	case chosen.worksheet == nil:
		return noHeader()
	case len(all) > 1:
		f.Remarks = append(f.Remarks, fmt.Sprintf("Of the workbook's %d sheets, only %.40q was read.", len(all), chosen.worksheet.Name))
	}
	return f.readSheet(chosen, chosenHeader, options)
}

func worksheetRecords(worksheet *workbook.Sheet, hidden Hidden) iter.Seq2[record, error] {
	var skipped []int
	for i := range maxColumns {
		if hidden == SkipHidden && worksheet.HidesColumn(i+1) {
			skipped = append(skipped, i)
		}
	}
	return func(yield func(record, error) bool) {
		for row, err := range worksheet.Rows() {
			if err != nil {
				yield(record{}, stopAt(Position{Line: row.Number}, err))
				return
			}
			for _, i := range skipped {
				if i < len(row.Cells) {
					row.Cells[i] = workbook.Cell{}
				}
			}
			next := record{number: row.Number, hidden: row.Hidden, formatted: row.Cells, cells: make([]string, len(row.Cells))}
			var hasDoubt bool
			for i, cell := range row.Cells {
				// A merge across columns has its text once, as it would in CSV.
				if cell.FromColumn == 0 {
					next.cells[i] = cell.Value
				}
				hasDoubt = hasDoubt || cell.Doubt != nil
			}
			if (hasDoubt || !isBlank(next.cells)) && !yield(next, nil) {
				return
			}
		}
	}
}
