package rules

import (
	"fmt"
	"strings"
)

// maxFaults keeps the answer to a file that is wrong throughout short.
const maxFaults = 20

// Position is a place in a file, or the name of an xDS resource. Line is 0 where it is unknown.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Fault is one thing that is wrong with some rules.
type Fault struct {
	At      Position
	Message string
}

func (f Fault) String() string {
	if f.At == (Position{}) {
		return f.Message
	}
	return f.At.String() + ": " + f.Message
}

// Faults is the error for rules that cannot be loaded. It holds the first 20.
type Faults []Fault

func (f Faults) Error() string {
	lines := make([]string, len(f))
	for i, fault := range f {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

func (f *Faults) add(at Position, format string, args ...any) {
	if !f.full() {
		*f = append(*f, Fault{at, fmt.Sprintf(format, args...)})
	}
}

func (f Faults) full() bool { return len(f) >= maxFaults }
