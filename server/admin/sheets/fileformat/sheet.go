package fileformat

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
	"example.com/rlsd/server/admin/sheets/spelling"
)

const (
	maxColumns = workbook.MaxColumns
	// maxListed bounds the rows, columns or cells that one remark names.
	maxListed = 30
)

// record is one row of a CSV file or a worksheet, still as text.
type record struct {
	// number is the row's number as a spreadsheet shows it.
	number int
	cells  []string
	// formatted holds a worksheet's cells in full. CSV has none.
	formatted []workbook.Cell
	hidden    bool
	// splitErr is set if the row could not be split, and splitCell says where.
	splitErr  error
	splitCell int
}

// cellAt takes a cell's number, from 1. A cell that the row lacks is empty.
func (r record) cellAt(number int) string {
	if number > 0 && number <= len(r.cells) {
		return r.cells[number-1]
	}
	return ""
}

// formattedAt is like cellAt. In CSV, a cell shows just what it holds.
func (r record) formattedAt(number int) workbook.Cell {
	if number > 0 && number <= len(r.formatted) {
		return r.formatted[number-1]
	}
	return workbook.Cell{Value: r.cellAt(number), Shown: r.cellAt(number)}
}

// sheet is a table of any origin.
type sheet struct {
	// records gives the rows that are not empty, and can be run more than once.
	records iter.Seq2[record, error]
	// splitAtCommas is set where a number such as 7,200 can fall into two cells.
	splitAtCommas bool
	// worksheet is nil for CSV.
	worksheet *workbook.Sheet
	from1904  bool
}

// sheetReader turns the rows below a header into accounts.
type sheetReader struct {
	*File
	sheet
	options Options
	totals  runningTotals
	// These list the rows that were passed over, by cause.
	hiddenRows, formulaRows, bannerRows listing
}

func (f *File) readSheet(s sheet, header header, options Options) (err error) {
	f.layout, err = newLayout(header.record, options.Columns)
	f.Columns = f.layout.columns(header.record)
	if header.score == 0 {
		return noHeader()
	} else if err != nil {
		return err
	}
	reader := &sheetReader{File: f, sheet: s, options: options}
	reader.checkHiddenColumns(header)
	var rows int
	for next, err := range s.records {
		r := &row{record: next, sheetReader: reader}
		switch {
		case err != nil:
			return err
		case r.number < header.firstRow:
			reader.passTitle(r)
		case r.number <= header.number || header.isRepeatedBy(next):
		default:
			rows++
			if options.MaxRows > 0 && rows > options.MaxRows {
				return stopAt(Position{}, fmt.Errorf("the sheet has more than %d rows; split it and import each part", options.MaxRows))
			}
			reader.addRow(r)
		}
		if f.Faults.full() {
			break
		}
	}
	f.remark("These rows are hidden, and were passed over", reader.hiddenRows)
	f.remark("These rows hold only formulas and no account, and were passed over", reader.formulaRows)
	f.remark("These rows are merged across the table, and were passed over as titles", reader.bannerRows)
	return f.settleUnknown(header.number)
}

func (s *sheetReader) checkHiddenColumns(header header) {
	if s.worksheet == nil || s.options.Hidden != "" {
		return
	}
	for _, read := range s.layout.read {
		if s.worksheet.HidesColumn(read.cell) {
			s.Faults.add(newFault(Position{header.number, read.cell}, string(read.column), HiddenOption.errorf(
				"this column is hidden; show or delete it, or say whether to read or skip what is hidden")))
		}
	}
}

func (s *sheetReader) addRow(r *row) {
	number := strconv.Itoa(r.number)
	switch {
	case r.hidden && s.options.Hidden == SkipHidden:
		s.hiddenRows.add(number)
		return
	case r.isFilledDown():
		s.formulaRows.add(number)
		return
	case r.isBanner():
		s.bannerRows.add(number)
		return
	}
	s.layout.sampleUnknown(r.record)
	switch {
	case r.isBesideTable():
	case r.hidden && s.options.Hidden == "":
		r.refuseCell(0, "", HiddenOption.errorf("this row is hidden; show or delete it, or say whether to read or skip what is hidden"))
	default:
		account := r.account()
		if len(r.faults) == 0 {
			s.State.Accounts = append(s.State.Accounts, account)
		}
	}
	s.Faults.add(r.faults...)
}

// passTitle makes sure that what is above the header is no data: sorting a
// sheet can move its header down.
func (s *sheetReader) passTitle(r *row) {
	if account := r.account(); len(r.faults) == 0 && len(account.GetContracts())+len(account.GetSubscriptions()) > 0 {
		r.refuseCell(0, "", errors.New("this row reads as data but is above the header; move it below, or delete it"))
		s.Faults.add(r.faults...)
	} else {
		s.Remarks = append(s.Remarks, fmt.Sprintf("Row %d is above the header, and was passed over as a title.", r.number))
	}
}

// listing names the first few of any number of things.
type listing struct {
	names []string
	count int
}

func (l *listing) add(name string) {
	l.count++
	if l.count <= maxListed {
		l.names = append(l.names, name)
	}
}

// remark adds nothing if the listing is empty.
func (f *File) remark(lead string, listed listing) {
	if listed.count == 0 {
		return
	}
	names := strings.Join(listed.names, ", ")
	if more := listed.count - len(listed.names); more > 0 {
		names += fmt.Sprintf(", and %d more", more)
	}
	f.Remarks = append(f.Remarks, lead+": "+names+".")
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return spelling.Trim(cell) != "" })
}
