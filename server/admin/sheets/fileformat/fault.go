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

// MaxFaults is how many faults are gathered before reading stops.
const MaxFaults = tiers.MaxProblems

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
func (p Fault) Place() string {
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

func (p Fault) String() string {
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

// Faults is the error for a file that cannot be imported. One that holds
// MaxFaults may leave further ones out.
type Faults []Fault

func (p Faults) Error() string {
	lines := make([]string, len(p))
	for i, fault := range p {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

func (p Faults) full() bool { return len(p) >= MaxFaults }

func (p *Faults) add(faults ...Fault) {
	*p = append(*p, faults[:min(len(faults), MaxFaults-len(*p))]...)
}

// arrange puts the faults in the file's order, and says how their lines are counted.
func (p Faults) arrange(inSheet bool) {
	for i := range p {
		p[i].InSheet = inSheet
	}
	slices.SortStableFunc(p, func(a, b Fault) int {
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
	faults.arrange(f.layout != nil)
	return slices.Compact(faults)
}

// locate finds each fault's field from the line on which its record starts. If
// several records on that line have the field, the line alone has to do.
func (f *File) locate(faults []*adminv1.Problem) []Position {
	if len(faults) == 0 {
		return nil
	}
	keyOf := func(fault *adminv1.Problem) place {
		if fault.GetField() == "account" {
			return place{field: "id", record: fault.GetLine()}
		}
		return place{field: fault.GetField(), record: fault.GetLine()}
	}
	matches := map[place][]place{}
	for _, fault := range faults {
		matches[keyOf(fault)] = nil
	}
	for _, p := range f.places {
		key := place{field: p.field, record: p.record}
		if others, wanted := matches[key]; wanted && len(others) < 2 {
			matches[key] = append(others, p)
		}
	}
	positions := make([]Position, len(faults))
	for i, fault := range faults {
		positions[i].Line = int(fault.GetLine())
		if found := matches[keyOf(fault)]; len(found) == 1 {
			positions[i] = Position{int(found[0].line), int(found[0].column)}
		} else if f.layout != nil && fault.GetLine() != 0 {
			positions[i].Column = f.layout.cell[column(fault.GetField())]
		}
	}
	return positions
}
