package transfer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The advice in a problem that names a flag of the import command. A caller with
// other controls replaces it.
const (
	DateOrderAdvice  = "pass --date-order mdy or dmy"
	SkipColumnAdvice = "pass --skip-column"
	EncodingAdvice   = "name the encoding: --encoding windows-1252 for English or German Excel, --encoding gbk for Simplified Chinese, --encoding big5 for Traditional"
)

// Position is a place in a file. Lines and columns count from 1, and 0 is
// unknown. In a CSV file the column counts cells, not characters.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Problem is one thing that is wrong with a file.
type Problem struct {
	Position
	// Field is the column or key at fault, if there is one.
	Field   string `json:"field"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	var place string
	if p.Line > 0 {
		place = fmt.Sprintf("line %d", p.Line)
	}
	if p.Column > 0 {
		place += fmt.Sprintf(", column %d", p.Column)
	}
	if p.Field != "" {
		place += " (" + p.Field + ")"
	}
	if place == "" {
		return p.Message
	}
	return strings.TrimSpace(place) + ": " + p.Message
}

// Problems is the error for a file that cannot be imported.
type Problems []Problem

func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

func (p *Problems) add(at Position, field, format string, args ...any) {
	*p = append(*p, Problem{Position: at, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (p Problems) sort() {
	slices.SortStableFunc(p, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
}

func problemAt(at Position, format string, args ...any) Problems {
	return Problems{{Position: at, Message: fmt.Sprintf(format, args...)}}
}
