package fileformat

import (
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// maxTitleRows bounds the search for the header, empty rows aside.
const maxTitleRows = 50

// header is the row that names a sheet's columns, or two such rows joined into one.
type header struct {
	record
	firstRow int
	// written holds its rows as they stand in the sheet.
	written [][]string
	// score says how well it names columns, and is 0 if it names none.
	score int
}

// findHeader picks the row that names the most columns, so that title rows need
// no rule of their own. If none names any, it picks the first of the widest.
func (s sheet) findHeader(mappings []Mapping) (best header, err error) {
	var above header
	var searched int
	for r, err := range s.records {
		if err != nil {
			return best, err
		}
		alone := header{r, r.number, [][]string{r.cells}, headerScore(r.cells, mappings)}
		candidate := alone
		if above.number > 0 && above.number+1 == r.number {
			if joined, ok := joinHeadings(above.record, r, mappings); ok && joined.score > above.score {
				candidate = joined
			}
		}
		if candidate.beats(best) {
			best = candidate
		}
		above, searched = alone, searched+1
		if searched > maxTitleRows {
			break
		}
	}
	return best, nil
}

func (h header) beats(other header) bool {
	return h.score > other.score || (other.score == 0 && len(h.cells) > len(other.cells))
}

// isRepeatedBy is true where tables were pasted together, each with its header.
func (h header) isRepeatedBy(r record) bool {
	return slices.ContainsFunc(h.written, func(cells []string) bool { return slices.Equal(cells, r.cells) })
}

func headerScore(cells []string, mappings []Mapping) (score int) {
	named := map[column]bool{}
	for _, cell := range cells {
		// A whole line that was split at the wrong delimiter, such as "account;;", is no heading.
		if cell == "" || strings.ContainsAny(cell, ";\t|") || strings.Contains(cell, ",,") || strings.HasSuffix(cell, ",") {
			continue
		}
		if c, fit := nameHeading(spelling.Trim(cell), mappings); fit != noFit && !named[c] {
			named[c] = true
			// An exact heading counts for more than a word that data could hold too.
			score += int(min(fit, exactFit))
		}
	}
	return score
}

// joinHeadings reads two rows as one header, in which a heading of the upper row
// may stand over a group of columns: "Tokens" over "Per minute" and "Per day". It
// fails if the upper row adds nothing, as a title does, or if no column is the account.
func joinHeadings(upper, lower record, mappings []Mapping) (joined header, ok bool) {
	joined = header{record: record{number: lower.number}, firstRow: upper.number, written: [][]string{upper.cells, lower.cells}}
	timesNamed := map[column]int{}
	for _, cell := range lower.cells {
		c, _ := nameHeading(spelling.Trim(cell), mappings)
		timesNamed[c]++
	}
	var group string
	var hasAccount, upperAdds bool
	for i := range max(len(upper.cells), len(lower.cells)) {
		// Where cells are not merged, as in CSV, a group reaches to the next heading.
		over, own := spelling.Trim(upper.cellAt(i+1)), spelling.Trim(lower.cellAt(i+1))
		if over != "" || (upper.formattedAt(i).FromColumn != 0 && upper.formattedAt(i+1).FromColumn == 0) {
			group = over
		}
		ownColumn, ownFit := nameHeading(own, mappings)
		heading := strings.TrimSpace(group + " " + own)
		_, groupedFit := nameHeading(heading, mappings)
		switch {
		case own == "" || own == over:
			heading, group = over, ""
		case ownColumn == accountColumn:
			heading, group = own, ""
		case groupedFit == noFit && ownFit != noFit && timesNamed[ownColumn] == 1 && !isAboutOtherNumbers(headingWords(group)):
			heading = own
		}
		c, _ := nameHeading(heading, mappings)
		hasAccount, upperAdds = hasAccount || c == accountColumn, upperAdds || c != ownColumn || lower.formattedAt(i+1).FromAbove
		joined.cells = append(joined.cells, heading)
	}
	joined.score = headerScore(joined.cells, mappings)
	return joined, hasAccount && upperAdds
}

// layout says what each cell of a sheet's rows holds.
type layout struct {
	// read are the columns that are read, from left to right. cell gives each one's number, from 1.
	read []readColumn
	cell map[column]int
	// width is the number of the last cell that has a heading.
	width int
	// unknown are the columns that are not read, and that no mapping names.
	unknown []*unknownColumn
	// strayCells lie to the right of a worksheet's table, in strayColumns.
	strayCells   listing
	strayColumns map[int]bool
}

type readColumn struct {
	column
	cell int
	// limit is nil unless the column holds one limit.
	limit *LimitField
}

// newLayout gives a layout even with an error.
func newLayout(header record, mappings []Mapping) (*layout, error) {
	l := &layout{cell: map[column]int{}, strayColumns: map[int]bool{}}
	best := map[column]fit{}
	for i, heading := range header.cells {
		heading = spelling.Trim(heading)
		if heading != "" {
			l.width = i + 1
		}
		if c, fit := nameHeading(heading, mappings); c != skippedColumn && fit > best[c] {
			best[c], l.cell[c] = fit, i+1
		}
	}
	var faults Faults
	for i, heading := range header.cells[:l.width] {
		heading = spelling.Trim(heading)
		switch c, fit := nameHeading(heading, mappings); {
		case c == skippedColumn && fit == mappedFit:
		case l.cell[c] == i+1:
			read := readColumn{column: c, cell: i + 1}
			if field, ok := ParseLimitField(string(c)); ok {
				read.limit = &field
			}
			l.read = append(l.read, read)
		case fit != noFit && fit == best[c]:
			faults.add(newFault(Position{header.number, i + 1}, string(c), ColumnsOption.errorf(
				"%.60q and %.60q in column %d could both be this field; delete one, or say which to read", heading, header.cells[l.cell[c]-1], l.cell[c])))
		default:
			l.unknown = append(l.unknown, &unknownColumn{heading: heading, cell: i + 1, outranked: fit != noFit})
		}
	}
	for _, mapping := range mappings {
		if mapping.Field != "" && !mapping.IfPresent && !slices.ContainsFunc(header.cells, func(heading string) bool { return sameHeading(mapping.Heading, spelling.Trim(heading)) }) {
			faults.add(newFault(Position{Line: header.number}, mapping.Field, ColumnsOption.errorf("no column has the heading %.60q; check its spelling", mapping.Heading)))
		}
	}
	if !l.has(accountColumn) {
		faults.add(newFault(Position{Line: header.number}, "", ColumnsOption.errorf("the header has no account column; add one, or say which column holds the accounts' ids")))
	}
	if len(faults) > 0 {
		return l, faults
	}
	return l, nil
}

// columns lists the headings, each with the field that it is read as.
func (l *layout) columns(header record) (columns []Mapping) {
	fields := map[int]column{}
	for _, read := range l.read {
		fields[read.cell] = read.column
	}
	for i, heading := range header.cells {
		heading = spelling.Trim(heading)
		if heading != "" && len(heading) <= MaxHeadingBytes {
			columns = append(columns, Mapping{Heading: heading, Field: string(fields[i+1])})
		}
	}
	return columns
}

func (l *layout) has(c column) bool { return l.cell[c] != 0 }

// describe tells the server which fields the sheet has a say in. A file that is no sheet has no layout.
func (l *layout) describe() *adminv1.Sheet {
	if l == nil {
		return nil
	}
	sheet := &adminv1.Sheet{}
	for _, c := range usualColumns() {
		if !l.has(c) {
			sheet.AbsentFields = append(sheet.AbsentFields, string(c))
		}
	}
	for _, read := range l.read {
		if !slices.Contains(usualColumns(), read.column) {
			sheet.FurtherFields = append(sheet.FurtherFields, string(read.column))
		}
	}
	return sheet
}

func (l *layout) hasLimits() bool {
	return l.has(limitsColumn) || slices.ContainsFunc(l.read, func(read readColumn) bool { return read.limit != nil })
}

// listsAccounts is true of a sheet that has no column for a term.
func (l *layout) listsAccounts() bool {
	return !slices.ContainsFunc(l.read, func(read readColumn) bool {
		return read.column != accountColumn && read.column != billingDateColumn && read.column != timeZoneColumn
	})
}

func noHeader() error {
	return stopAt(Position{Line: 1}, ColumnsOption.errorf("no header row; add one that names the columns (%s), or say what the headings mean", strings.Join(Fields(), ", ")))
}
