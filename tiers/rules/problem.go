package rules

import (
	"fmt"
	"strings"
)

// maxProblems keeps the answer to a file that is wrong throughout short.
const maxProblems = 20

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

// Problem is one thing that is wrong with some rules.
type Problem struct {
	At      Position
	Message string
}

func (p Problem) String() string {
	if p.At == (Position{}) {
		return p.Message
	}
	return p.At.String() + ": " + p.Message
}

// Problems is the error for rules that cannot be loaded. It holds the first 20.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func (p *Problems) add(at Position, format string, args ...any) {
	if !p.full() {
		*p = append(*p, Problem{at, fmt.Sprintf(format, args...)})
	}
}

func (p Problems) full() bool { return len(p) >= maxProblems }
