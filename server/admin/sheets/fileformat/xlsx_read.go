package fileformat

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
)

// A workbook may unzip to unzipFactor times the limit on a file, up to maxUnzippedBytes.
const (
	unzipFactor      = 4
	maxUnzippedBytes = 256 << 20
	maxWorksheets    = 200
)

// readWorkbook reads the one visible worksheet that has a header, or the one that the options name.
func (f *File) readWorkbook(data []byte, options Options) error {
	maxUnzipped := min(unzipFactor*options.MaxBytes, maxUnzippedBytes)
	if err := workbook.Check(data, maxUnzipped); err != nil {
		return stopAt(Position{}, err)
	}
	// With equal limits, the library keeps every part in memory and writes no temporary file.
	book, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnzipped, UnzipXMLSizeLimit: maxUnzipped})
	if err != nil {
		return stopAt(Position{}, workbook.Unreadable(err))
	}
	defer book.Close()
	properties, err := book.GetWorkbookProps()
	if err != nil {
		return stopAt(Position{}, workbook.Unreadable(err))
	}
	all := book.GetSheetList()
	if len(all) > maxWorksheets {
		return stopAt(Position{}, fmt.Errorf("the workbook has more than %d sheets; copy the one to import into a workbook of its own", maxWorksheets))
	}
	reader := &worksheetReader{book: book, budget: unzipFactor * maxUnzipped}
	var chosen sheet
	var chosenHeader record
	var chosenName string
	var withAccounts []string
	for _, name := range all {
		wanted, _ := book.GetSheetVisible(name)
		if options.Sheet != "" {
			wanted = strings.EqualFold(name, options.Sheet)
		}
		if !wanted {
			continue
		}
		candidate := sheet{records: reader.records(name), from1904: properties.Date1904 != nil && *properties.Date1904}
		header, _, err := candidate.findHeader(options.Columns)
		if err != nil {
			return err
		}
		hasAccounts := slices.ContainsFunc(header.cells, func(heading string) bool {
			c, fit := nameHeading(trimCell(heading), options.Columns)
			return fit != noFit && c == accountColumn
		})
		if hasAccounts {
			withAccounts = append(withAccounts, name)
		}
		if hasAccounts || (len(header.cells) > 0 && chosenName == "") {
			chosen, chosenHeader, chosenName = candidate, header, name
		}
	}
	switch {
	case len(withAccounts) > 1:
		return stopAt(Position{}, SheetOption.errorf("the sheets %.40q all have an account column; name the one to import", withAccounts))
	case options.Sheet != "" && !slices.ContainsFunc(all, func(name string) bool { return strings.EqualFold(name, options.Sheet) }):
		return stopAt(Position{}, SheetOption.errorf("the workbook has no sheet %.40q; name one of %.40q", options.Sheet, all))
	case chosenName == "":
		return noHeader()
	case len(all) > 1:
		f.Remarks = append(f.Remarks, fmt.Sprintf("Of the workbook's %d sheets, only %.40q was read.", len(all), chosenName))
	}
	return f.readSheet(chosen, chosenHeader, options)
}

// worksheetReader reads a workbook's rows, up to a budget for all of them.
type worksheetReader struct {
	book *excelize.File
	// budget counts cells and their bytes. A few bytes of a workbook can stand for
	// thousands of empty cells, or for a long text that many cells share.
	budget int64
}

// records reads each row twice: bare, so that no format hides a digit or
// reorders a date, and formatted, for the columns that hold text.
func (w *worksheetReader) records(name string) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		bare, bareErr := w.book.Rows(name)
		shown, shownErr := w.book.Rows(name)
		if err := cmp.Or(bareErr, shownErr); err != nil {
			yield(record{}, stopAt(Position{}, workbook.Unreadable(err)))
			return
		}
		for number := 1; bare.Next() && shown.Next(); number++ {
			next := record{number: number}
			next.cells, bareErr = bare.Columns(excelize.Options{RawCellValue: true})
			next.shown, shownErr = shown.Columns(excelize.Options{})
			if err := w.check(next, cmp.Or(bareErr, shownErr)); err != nil {
				yield(next, err)
				return
			}
			if !isBlank(next.cells) && !yield(next, nil) {
				return
			}
		}
		if err := bare.Error(); err != nil {
			yield(record{}, stopAt(Position{}, workbook.Unreadable(err)))
		}
	}
}

func (w *worksheetReader) check(r record, err error) error {
	w.budget--
	for _, cell := range r.cells {
		w.budget -= 1 + int64(len(cell))
	}
	switch {
	case err != nil:
		return stopAt(Position{Line: r.number}, workbook.Unreadable(err))
	case len(r.cells) > maxColumns:
		return tooWide(r.number)
	case w.budget < 0:
		return stopAt(Position{}, workbook.ErrTooLarge)
	}
	return nil
}
