package fileformat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// MaxProblems is how many problems are gathered before reading stops.
const MaxProblems = tiers.MaxProblems

// Position is a place in a file. Its numbers count from 1, and 0 is unknown. In
// a sheet they are the row and the cell, as a spreadsheet numbers them.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Option names one of the Options, so that a caller can point to its own control for it.
type Option string

// The options that can settle a problem.
const (
	FormatOption    Option = "format"
	EncodingOption  Option = "encoding"
	DateOrderOption Option = "date_order"
	ColumnsOption   Option = "columns"
	SheetOption     Option = "sheet"
)

// Problem is one thing that is wrong with a file.
type Problem struct {
	Position
	// InSheet says that Line is the number of a row.
	InSheet bool `json:"-"`
	// Field is the column or key at fault, if there is one.
	Field   string `json:"field"`
	Account string `json:"account,omitempty"`
	Message string `json:"message"`
	// Option is the one that the message advises to set, if any.
	Option Option `json:"option,omitempty"`
}

// Place is the position in words, such as "row 3, column 2", or "" for the whole file.
func (p Problem) Place() string {
	if p.Line == 0 {
		return ""
	}
	place := fmt.Sprintf("line %d", p.Line)
	if p.InSheet {
		place = fmt.Sprintf("row %d", p.Line)
	}
	if p.Column > 0 {
		place += fmt.Sprintf(", column %d", p.Column)
	}
	return place
}

func (p Problem) String() string {
	place := p.Place()
	if p.Field != "" {
		place = strings.TrimSpace(place + " (" + p.Field + ")")
	}
	if p.Account != "" {
		place += fmt.Sprintf(", account %.60q", p.Account)
	}
	if place == "" {
		return p.Message
	}
	return strings.TrimPrefix(place, ", ") + ": " + p.Message
}

// Problems is the error for a file that cannot be imported. One that holds
// MaxProblems may leave further ones out.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func (p Problems) full() bool { return len(p) >= MaxProblems }

func (p *Problems) add(problems ...Problem) {
	*p = append(*p, problems[:min(len(problems), MaxProblems-len(*p))]...)
}

// arrange puts the problems in the file's order, and says how their lines are counted.
func (p Problems) arrange(inSheet bool) {
	for i := range p {
		p[i].InSheet = inSheet
	}
	slices.SortStableFunc(p, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

// needsOption is a fault that an option can settle.
type needsOption struct {
	error
	option Option
}

func (o Option) errorf(format string, args ...any) error {
	return needsOption{fmt.Errorf(format, args...), o}
}

func newProblem(at Position, field string, cause error) Problem {
	needs, _ := errors.AsType[needsOption](cause)
	return Problem{Position: at, Field: field, Message: cause.Error(), Option: needs.option}
}

// stopAt is the error for a fault past which a file cannot be read.
func stopAt(at Position, cause error) Problems {
	return Problems{newProblem(at, "", cause)}
}

// allProblems joins the file's own problems with the server's, one for each place.
func (f *File) allProblems(found []*adminv1.Problem) Problems {
	problems := slices.Clone(f.Problems)
	unread := map[Position]bool{}
	for _, problem := range problems {
		unread[problem.Position] = true
	}
	for i, at := range f.locate(found) {
		if at.Column == 0 || !unread[at] {
			problems.add(Problem{Position: at, Field: found[i].GetField(), Account: found[i].GetAccount(), Message: found[i].GetMessage()})
		}
	}
	problems.arrange(f.layout != nil)
	return slices.Compact(problems)
}

// locate finds each problem's field from the line on which its record starts. If
// several records on that line have the field, the line alone has to do.
func (f *File) locate(problems []*adminv1.Problem) []Position {
	if len(problems) == 0 {
		return nil
	}
	keyOf := func(problem *adminv1.Problem) place {
		if problem.GetField() == "account" {
			return place{field: "id", record: problem.GetLine()}
		}
		return place{field: problem.GetField(), record: problem.GetLine()}
	}
	matches := map[place][]place{}
	for _, problem := range problems {
		matches[keyOf(problem)] = nil
	}
	for _, p := range f.places {
		key := place{field: p.field, record: p.record}
		if others, wanted := matches[key]; wanted && len(others) < 2 {
			matches[key] = append(others, p)
		}
	}
	positions := make([]Position, len(problems))
	for i, problem := range problems {
		positions[i].Line = int(problem.GetLine())
		if found := matches[keyOf(problem)]; len(found) == 1 {
			positions[i] = Position{int(found[0].line), int(found[0].column)}
		} else if f.layout != nil && problem.GetLine() != 0 {
			positions[i].Column = f.layout.locate(problem.GetField())
		}
	}
	return positions
}
