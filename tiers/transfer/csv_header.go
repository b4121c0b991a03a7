package transfer

import (
	"encoding/csv"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

type column int

const (
	accountColumn column = iota
	productColumn
	planColumn
	minuteColumn
	hourColumn
	dayColumn
	fromColumn
	untilColumn
	noteColumn
	trialColumn
	columnCount
)

const (
	columnList = "account, product, plan, per_minute, per_hour, per_day, from, until, note, trial"
	delimiters = ",;\t|"
	// maxTitleLines bounds the search for the header, blank lines aside.
	maxTitleLines = 50
)

func (c column) String() string {
	return [columnCount]string{"account", "product", "plan", "per_minute", "per_hour", "per_day", "from", "until", "note", "trial"}[c]
}

// foldHeading drops what people vary in a heading: case, spacing and punctuation.
func foldHeading(heading string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, width.Fold.String(heading))
}

func columnNamed(heading string) (column, bool) {
	folded := foldHeading(heading)
	for c := range columnCount {
		if folded == strings.ReplaceAll(c.String(), "_", "") {
			return c, true
		}
	}
	return 0, false
}

// header is the row that names the columns.
type header struct {
	line      int
	offset    int // of the line, in bytes
	delimiter rune
}

// findHeader picks the line and delimiter that name the most columns, so title
// rows and Excel's "sep=;" line need no rule of their own.
func findHeader(text string) (best header, found bool) {
	var mostNamed, number, offset, searched int
	for line := range strings.Lines(text) {
		number++
		if !isBlankLine(line) {
			for _, delimiter := range delimiters {
				if named := countColumns(splitLine(line, delimiter)); named > mostNamed {
					best, mostNamed = header{line: number, offset: offset, delimiter: delimiter}, named
				}
			}
			if searched++; searched > maxTitleLines {
				break
			}
		}
		offset += len(line)
	}
	return best, mostNamed > 0
}

func isBlankLine(line string) bool {
	return strings.Trim(line, delimiters+" \"\r\n") == ""
}

func countColumns(cells []string) int {
	var named []column
	for _, cell := range cells {
		// Folding would also make a heading out of a whole line, such as "account;;".
		if strings.ContainsAny(cell, delimiters) {
			continue
		}
		if c, ok := columnNamed(cell); ok && !slices.Contains(named, c) {
			named = append(named, c)
		}
	}
	return len(named)
}

// splitLine reads a line that may not be CSV at all, such as a title.
func splitLine(line string, delimiter rune) []string {
	reader := newCSVReader(line, delimiter)
	reader.LazyQuotes = true
	cells, _ := reader.Read()
	return cells
}

func newCSVReader(text string, delimiter rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = delimiter
	reader.FieldsPerRecord = -1
	// Trimming would swallow the empty cells between tabs.
	reader.TrimLeadingSpace = delimiter != '\t'
	return reader
}

// layout says what each cell of a row holds.
type layout struct {
	// cell is each column's number in a row, from 1; 0 if the file lacks it.
	cell [columnCount]int
	// headed marks the cells that have a heading, skipped ones included.
	headed []bool
	// places are the columns again, with no line, for every row to share.
	places []place
}

// readLayout refuses a heading that it does not know: a misspelt "until" that
// was passed over would make contracts run for ever.
func readLayout(headings []string, line int, skip []string) (layout, Problems) {
	var l layout
	var problems Problems
	for i, heading := range headings {
		at := Position{line, i + 1}
		heading = trimCell(heading)
		l.headed = append(l.headed, heading != "")
		c, known := columnNamed(heading)
		switch {
		case heading == "":
		case slices.ContainsFunc(skip, func(name string) bool { return foldHeading(name) == foldHeading(heading) }):
		case !known:
			problems.add(at, "", "unknown column %.60q; rename it to one of %s, delete it, or %s", heading, columnList, SkipColumnAdvice)
		case l.cell[c] != 0:
			problems.add(at, c.String(), "column %d has this name too; keep one of them", l.cell[c])
		default:
			l.cell[c] = i + 1
			l.places = append(l.places, place{c.String(), Position{Column: i + 1}})
		}
	}
	if l.cell[accountColumn] == 0 {
		problems.add(Position{Line: line}, "", "the header has no account column; add one")
	}
	return l, problems
}
