package fileformat

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"

	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
)

// maxRowBytes bounds what the CSV reader holds at once, which is up to 50 times a row's bytes.
const maxRowBytes = 256 << 10

var (
	// Excel reads this first line as the file's delimiter, and does not show it as a row.
	delimiterLine = regexp.MustCompile(`^"?sep=."?[,;]*\r?\n`)
	errLongRow    = fmt.Errorf("the row is longer than %d KiB; look for a quote that is not closed", maxRowBytes>>10)
	errStrayQuote = errors.New(`a quote is out of place; put the whole cell in quotes and double those inside it, as in "a ""b"" c"`)
)

// readCSV uses the delimiter that gives the best header.
func (f *File) readCSV(text string, options Options) error {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // Excel's "Macintosh" CSV
	}
	text = text[len(delimiterLine.FindString(text)):]
	var best sheet
	var bestHeader header
	var unreadable error
	for _, delimiter := range ",;\t|" {
		candidate := sheet{records: csvRecords(text, delimiter), splitAtCommas: delimiter == ','}
		found, err := candidate.findHeader(options.Columns)
		unreadable = cmp.Or(unreadable, err)
		if found.beats(bestHeader) {
			best, bestHeader = candidate, found
		}
	}
	if bestHeader.score == 0 && unreadable != nil {
		return unreadable
	}
	return f.readSheet(best, bestHeader, options)
}

func csvRecords(text string, delimiter rune) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		source := &io.LimitedReader{R: strings.NewReader(text)}
		reader := newCSVReader(source, delimiter)
		var number int
		for {
			start := reader.InputOffset()
			source.N = maxRowBytes
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) && int(reader.InputOffset()) == len(text) {
				return
			}
			// The reader skips empty lines, which are rows to a spreadsheet.
			read := text[start:reader.InputOffset()]
			written := strings.TrimLeft(read, "\r\n")
			number += 1 + strings.Count(read[:len(read)-len(written)], "\n")
			next := record{number: number, cells: cells}
			if errors.Is(err, csv.ErrBareQuote) {
				next.cells, err = readBareQuotes(written, delimiter)
			}
			if err != nil {
				next.splitErr, next.splitCell = errStrayQuote, len(cells)+1
			}
			switch {
			case source.N == 0:
				yield(next, stopAt(Position{Line: number}, errLongRow))
				return
			case len(next.cells) > maxColumns && !isBlank(next.cells[maxColumns:]):
				yield(next, stopAt(Position{Line: number}, workbook.ErrTooWide))
				return
			case (next.splitErr != nil || !isBlank(next.cells)) && !yield(next, nil):
				return
			}
		}
	}
}

// readBareQuotes reads one row that has quotes inside a cell, as spreadsheets do.
// Reading the whole file so would let a quote that is not closed swallow the rows after it.
func readBareQuotes(row string, delimiter rune) ([]string, error) {
	reader := newCSVReader(strings.NewReader(row), delimiter)
	reader.LazyQuotes = true
	cells, err := reader.Read()
	if err == nil && strings.HasSuffix(cells[len(cells)-1], "\n") {
		err = csv.ErrQuote
	}
	return cells, err
}

func newCSVReader(source io.Reader, delimiter rune) *csv.Reader {
	reader := csv.NewReader(source)
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	// Trimming would swallow the empty cells between tabs.
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}
