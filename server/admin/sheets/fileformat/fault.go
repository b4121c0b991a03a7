package fileformat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dates"
	"example.com/rlsd/tiers"
)

// MaxFaults is how many faults are gathered before reading stops.
const MaxFaults = tiers.MaxFaults

// Position is a place in a file. Its numbers count from 1, and 0 is unknown. In
// a sheet they are the row and the cell, as a spreadsheet numbers them.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Option names one of the Options, so that a caller can point to its own control for it.
type Option string

// The options that can settle a fault.
const (
	FormatOption    Option = "format"
	EncodingOption  Option = "encoding"
	DateOrderOption Option = "date_order"
	ColumnsOption   Option = "columns"
	SheetOption     Option = "sheet"
	HiddenOption    Option = "hidden"
)

// Fault is one thing that is wrong with a file.
type Fault struct {
	// File is the name that the file was read under. It is empty for a fault of several files together.
	File string `json:"file,omitempty"`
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
func (f Fault) Place() string {
	if f.Line == 0 {
		return ""
	}
	place := fmt.Sprintf("line %d", f.Line)
	if f.InSheet {
		place = fmt.Sprintf("row %d", f.Line)
	}
	if f.Column > 0 {
		place += fmt.Sprintf(", column %d", f.Column)
	}
	return place
}

func (f Fault) String() string {
	place := f.Place()
	if f.Field != "" {
		place = strings.TrimSpace(place + " (" + f.Field + ")")
	}
	if f.Account != "" {
		place += fmt.Sprintf(", account %.60q", f.Account)
	}
	if place == "" {
		return f.Message
	}
	return strings.TrimPrefix(place, ", ") + ": " + f.Message
}

// Faults is the error for a file that cannot be imported. One that holds
// MaxFaults may leave further ones out.
type Faults []Fault

func (f Faults) Error() string { return tiers.JoinFaults(f, "\n") }

func (f Faults) full() bool { return len(f) >= MaxFaults }

func (f *Faults) add(faults ...Fault) {
	*f = append(*f, faults[:min(len(faults), MaxFaults-len(*f))]...)
}

// arrange puts one file's faults in order, and says where they are and how their lines are counted.
func (f Faults) arrange(file string, inSheet bool) {
	for i := range f {
		f[i].File, f[i].InSheet = file, inSheet
	}
	slices.SortStableFunc(f, func(a, b Fault) int {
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

func newFault(at Position, field string, cause error) Fault {
	if _, ambiguous := errors.AsType[dates.AmbiguousError](cause); ambiguous {
		cause = DateOrderOption.errorf("%v, or give the date order", cause)
	}
	needs, _ := errors.AsType[needsOption](cause)
	return Fault{Position: at, Field: field, Message: cause.Error(), Option: needs.option}
}

// stopAt is the error for a fault past which a file cannot be read.
func stopAt(at Position, cause error) Faults {
	return Faults{newFault(at, "", cause)}
}

// allFaults joins the file's own faults with the server's, one for each place.
func (f *File) allFaults(found []*adminv1.Problem) Faults {
	faults := slices.Clone(f.Faults)
	unread := map[Position]bool{}
	for _, fault := range faults {
		unread[fault.Position] = true
	}
	for i, at := range f.locate(found) {
		if at.Column == 0 || !unread[at] {
			faults.add(Fault{Position: at, Field: found[i].GetField(), Account: found[i].GetAccount(), Message: found[i].GetMessage()})
		}
	}
	faults.arrange(f.name, f.layout != nil)
	return slices.Compact(faults)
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
			positions[i].Column = f.layout.cell[column(problem.GetField())]
		}
	}
	return positions
}
