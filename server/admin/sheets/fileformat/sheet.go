package fileformat

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
)

const (
	// maxTitleRows bounds the search for the header, empty rows aside.
	maxTitleRows = 50
	maxColumns   = workbook.MaxColumns
)

// record is one row of a CSV file or a worksheet, still as text.
type record struct {
	// number is the row's number as a spreadsheet shows it.
	number int
	cells  []string
	// shown holds the cells as a worksheet formats them, where cells has their bare values.
	shown []string
	// fault is set if the row could not be split, and faultCell says where.
	fault     error
	faultCell int
}

// sheet is a table of any origin.
type sheet struct {
	// records gives the rows that are not empty, and can be run more than once.
	records iter.Seq2[record, error]
	// splitAtCommas is set where a number such as 7,200 can fall into two cells.
	splitAtCommas bool
	from1904      bool
}

// findHeader picks the row that names the most columns, so that title rows need
// no rule of their own. If none names any, it picks the first of the widest.
func (s sheet) findHeader(mappings []Mapping) (header record, score int, err error) {
	var searched int
	for r, err := range s.records {
		if err != nil {
			return header, score, err
		}
		if next := headerScore(r.cells, mappings); next > score || (score == 0 && len(r.cells) > len(header.cells)) {
			header, score = r, next
		}
		if searched++; searched > maxTitleRows {
			break
		}
	}
	return header, score, nil
}

func (f *File) readSheet(s sheet, header record, options Options) (err error) {
	f.layout, err = newLayout(header, options.Columns)
	if f.Columns = f.layout.columns(header); headerScore(header.cells, options.Columns) == 0 {
		return noHeader()
	} else if err != nil {
		return err
	}
	var rows int
	for next, err := range s.records {
		r := &row{record: next, sheet: s, layout: f.layout, order: options.DateOrder}
		switch {
		case err != nil:
			return err
		case r.number < header.number:
			f.passTitle(r)
		case slices.Equal(r.cells, header.cells):
			// Tables that were pasted together repeat their header.
		default:
			if rows++; rows > options.MaxRows && options.MaxRows > 0 {
				return stopAt(Position{}, fmt.Errorf("the sheet has more than %d rows; split it and import each part", options.MaxRows))
			}
			f.addRow(r)
		}
		if f.Problems.full() {
			break
		}
	}
	return f.settleUnknown(header.number)
}

func (f *File) addRow(r *row) {
	for _, unknown := range f.layout.unknown {
		unknown.sample(r.cells)
	}
	if account := r.account(); len(r.problems) == 0 {
		f.State.Accounts = append(f.State.Accounts, account)
	}
	f.Problems.add(r.problems...)
}

// passTitle makes sure that what is above the header is no data: sorting a
// sheet can move its header down.
func (f *File) passTitle(r *row) {
	if account := r.account(); len(r.problems) == 0 && len(account.GetContracts())+len(account.GetSubscriptions()) > 0 {
		r.refuseCell(0, "", errors.New("this row reads as data but is above the header; move it below, or delete it"))
		f.Problems.add(r.problems...)
	} else {
		f.Remarks = append(f.Remarks, fmt.Sprintf("Row %d is above the header, and was passed over as a title.", r.number))
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return trimCell(cell) != "" })
}

func tooWide(row int) error {
	return stopAt(Position{Line: row}, fmt.Errorf("the row has more than %d columns; delete those that are not needed", maxColumns))
}
