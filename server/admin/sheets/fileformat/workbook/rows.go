package workbook

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/xuri/excelize/v2"
)

// Row is one row of a worksheet.
type Row struct {
	// Number counts from 1.
	Number int
	Hidden bool
	// Cells start with column A, and end with the last that holds anything.
	Cells []Cell
}

// merge is a block of cells that a spreadsheet shows as one, with the value of its top left cell.
type merge struct {
	left, top, right, bottom int
	value                    Cell
}

type rowXML struct {
	Number int       `xml:"r,attr"`
	Hidden string    `xml:"hidden,attr"`
	Height string    `xml:"ht,attr"`
	Cells  []cellXML `xml:"c"`
}

type cellXML struct {
	Name    string      `xml:"r,attr"`
	Type    string      `xml:"t,attr"`
	Style   int         `xml:"s,attr"`
	Formula *formulaXML `xml:"f"`
	Value   *string     `xml:"v"`
}

// HidesColumn takes a column's number, from 1.
func (s *Sheet) HidesColumn(number int) bool {
	return slices.ContainsFunc(s.part.hiddenColumns, func(hidden [2]int) bool { return hidden[0] <= number && number <= hidden[1] })
}

// Rows gives the rows that hold anything of their own, and can be run more than
// once. An error ends it, and comes with the number of the row, if there is one.
func (s *Sheet) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		formatted, formatErr := s.book.formatter.Rows(s.Name)
		decoder, content, err := openXML(s.part.file)
		if err != nil {
			yield(Row{}, unreadable(err))
			return
		}
		defer content.Close()
		if formatErr != nil {
			yield(Row{}, unreadable(formatErr))
			return
		}
		reader := rowReader{Sheet: s, decoder: decoder, formatted: formatted, ahead: s.part.merges, shared: map[string]formula{}}
		for {
			row, err := reader.next()
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(row, err)
				return
			}
			if len(row.Cells) > 0 && !yield(row, nil) {
				return
			}
		}
	}
}

// rowReader reads a worksheet's XML in step with the library, which gives the text that each cell shows.
type rowReader struct {
	*Sheet
	decoder   *xml.Decoder
	formatted *excelize.Rows
	number    int
	// open are the merges that reach the present row, and ahead those that start below it.
	open, ahead []merge
	// shared holds, by their ids, the formulas that several cells were filled with.
	shared map[string]formula
}

func (r *rowReader) next() (Row, error) {
	stored, err := r.nextStored()
	if errors.Is(err, io.EOF) {
		return Row{}, err
	} else if err != nil {
		return Row{}, unreadable(err)
	}
	row := Row{Number: cmp.Or(stored.Number, r.number+1), Hidden: isHidden(stored.Hidden, stored.Height)}
	shown, err := r.shownIn(row.Number)
	if err != nil {
		return row, unreadable(err)
	}
	var column int
	for _, c := range stored.Cells {
		column++
		if c.Name != "" {
			column, _, err = excelize.CellNameToCoordinates(c.Name)
			if err != nil {
				return row, unreadable(err)
			}
		}
		var text string
		if column <= len(shown) {
			text = shown[column-1]
		}
		cell := r.cell(c, text, column)
		if cell.IsEmpty() {
			continue
		} else if column > MaxColumns {
			return row, ErrTooWide
		}
		row.set(column, cell)
	}
	r.applyMerges(&row)
	r.book.budget -= 1 + int64(len(shown)+len(r.open))
	for _, cell := range row.Cells {
		r.book.budget -= cellCost + int64(len(cell.Shown))
	}
	if r.book.budget < 0 {
		return Row{}, errTooLarge
	}
	return row, nil
}

// cellCost is what a cell takes from the budget beside its text.
const cellCost = 4

func (r *rowReader) nextStored() (row rowXML, err error) {
	for {
		token, err := r.decoder.Token()
		if err != nil {
			return row, err
		}
		if element, isStart := token.(xml.StartElement); isStart && element.Name.Local == "row" {
			return row, r.decoder.DecodeElement(&row, &element)
		}
	}
}

// shownIn moves the library on to a row. It stops at every row, also those that the XML leaves out.
func (r *rowReader) shownIn(number int) (shown []string, err error) {
	if number <= r.number {
		return nil, errors.New("its rows are out of order")
	}
	for ; r.number < number && err == nil; r.number++ {
		if !r.formatted.Next() {
			return nil, cmp.Or(r.formatted.Error(), io.ErrUnexpectedEOF)
		}
		r.book.budget--
		shown, err = r.formatted.Columns(excelize.Options{})
	}
	return shown, err
}

func (r *Row) set(column int, cell Cell) {
	if missing := column - len(r.Cells); missing > 0 {
		r.Cells = append(r.Cells, make([]Cell, missing)...)
	}
	r.Cells[column-1] = cell
}

// applyMerges gives every cell of a merge the value that the merge shows. It
// empties a row that has nothing of its own, since that is only part of the row above.
func (r *rowReader) applyMerges(row *Row) {
	r.open = slices.DeleteFunc(r.open, func(m merge) bool { return m.bottom < row.Number })
	for ; len(r.ahead) > 0 && r.ahead[0].top <= row.Number; r.ahead = r.ahead[1:] {
		m := r.ahead[0]
		if m.top == row.Number && m.left <= len(row.Cells) {
			m.value = row.Cells[m.left-1]
		}
		if m.bottom >= row.Number {
			r.open = append(r.open, m)
		}
	}
	if len(row.Cells) == 0 {
		return
	}
	for _, m := range r.open {
		r.book.budget -= int64(max(0, m.right-m.left))
		for column := m.left; column <= m.right && r.book.budget >= 0; column++ {
			cell := m.value
			cell.FromAbove = row.Number > m.top
			if column > m.left {
				cell.FromColumn = m.left
			}
			if column <= len(row.Cells) || !cell.IsEmpty() {
				row.set(column, cell)
			}
		}
	}
	if !slices.ContainsFunc(row.Cells, func(cell Cell) bool { return !cell.IsEmpty() && !cell.FromAbove }) {
		row.Cells = nil
	}
}
