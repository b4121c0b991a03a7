package fileformat

import (
	"slices"
	"strings"
)

// layout says what each cell of a sheet's rows holds.
type layout struct {
	// cell is each column's number in a row, from 1; 0 if the sheet lacks it.
	cell [columnCount]int
	// width is the number of the last cell that has a heading.
	width int
	// unknown are the columns that are not read, and that no mapping names.
	unknown []*unknownColumn
}

// nameHeading lets a mapping overrule what a heading says. A column that the
// mapping passes over is columnCount.
func nameHeading(heading string, mappings []Mapping) (column, fit) {
	for _, mapping := range mappings {
		if sameHeading(mapping.Heading, heading) {
			if c, fit := columnNamed(mapping.Field); fit != noFit {
				return c, mappedFit
			}
			return columnCount, mappedFit
		}
	}
	return columnNamed(heading)
}

// headerScore says how well a row would serve as the header.
func headerScore(cells []string, mappings []Mapping) (score int) {
	var named [columnCount + 1]bool
	for _, cell := range cells {
		// A whole line that was split at the wrong delimiter, such as "account;;", is no heading.
		if cell == "" || strings.ContainsAny(cell, ";\t|") || strings.Contains(cell, ",,") || strings.HasSuffix(cell, ",") {
			continue
		}
		if c, fit := nameHeading(trimCell(cell), mappings); fit != noFit && !named[c] {
			named[c] = true
			// An exact heading counts for more than a word that data could hold too.
			score += int(min(fit, exactFit))
		}
	}
	return score
}

// newLayout gives a layout even with an error.
func newLayout(header record, mappings []Mapping) (*layout, error) {
	l := &layout{}
	var best [columnCount]fit
	for i, heading := range header.cells {
		if heading = trimCell(heading); heading != "" {
			l.width = i + 1
		}
		if c, fit := nameHeading(heading, mappings); c != columnCount && fit > best[c] {
			best[c], l.cell[c] = fit, i+1
		}
	}
	var problems Problems
	for i, heading := range header.cells[:l.width] {
		heading = trimCell(heading)
		switch c, fit := nameHeading(heading, mappings); {
		case c == columnCount, fit != noFit && l.cell[c] == i+1:
		case fit != noFit && fit == best[c]:
			problems.add(newProblem(Position{header.number, i + 1}, c.String(), ColumnsOption.errorf(
				"%.60q and %.60q in column %d could both be this field; delete one, or say which to read", heading, header.cells[l.cell[c]-1], l.cell[c])))
		default:
			l.unknown = append(l.unknown, &unknownColumn{heading: heading, cell: i + 1, outranked: fit != noFit})
		}
	}
	for _, mapping := range mappings {
		if mapping.Field != "" && !mapping.IfPresent && !slices.ContainsFunc(header.cells, func(heading string) bool { return sameHeading(mapping.Heading, trimCell(heading)) }) {
			problems.add(newProblem(Position{Line: header.number}, mapping.Field, ColumnsOption.errorf("no column has the heading %.60q; check its spelling", mapping.Heading)))
		}
	}
	if !l.has(accountColumn) {
		problems.add(newProblem(Position{Line: header.number}, "", ColumnsOption.errorf("the header has no account column; add one, or say which column holds the accounts' ids")))
	}
	if len(problems) > 0 {
		return l, problems
	}
	return l, nil
}

// columns lists the headings, each with the field that it is read as.
func (l *layout) columns(header record) (columns []Mapping) {
	for i, heading := range header.cells {
		if heading = trimCell(heading); heading != "" && len(heading) <= maxHeadingBytes {
			columns = append(columns, Mapping{Heading: heading})
			if c := slices.Index(l.cell[:], i+1); c >= 0 {
				columns[len(columns)-1].Field = column(c).String()
			}
		}
	}
	return columns
}

func (l *layout) has(c column) bool { return l.cell[c] != 0 }

// absent lists the fields that the sheet has no column for.
func (l *layout) absent() (fields []string) {
	for c := range columnCount {
		if !l.has(c) {
			fields = append(fields, c.String())
		}
	}
	return fields
}

// isList is true of a sheet that holds nothing but accounts.
func (l *layout) isList() bool { return len(l.absent()) == int(columnCount)-1 }

// locate gives the cell of a field that the server names, or 0.
func (l *layout) locate(field string) int {
	if c := slices.Index(Fields(), field); c >= 0 {
		return l.cell[c]
	}
	return 0
}

func noHeader() error {
	return stopAt(Position{Line: 1}, ColumnsOption.errorf("no header row; add one that names the columns (%s), or say what the headings mean", strings.Join(Fields(), ", ")))
}
