// Package formula keeps a spreadsheet from running text that rlsd writes into a CSV file.
package formula

import (
	"regexp"
	"strings"
)

// A spreadsheet runs a cell that starts like a formula. One set to another
// locale also starts a cell after a semicolon, tab or line break, quoted or not.
const (
	cellStart    = `(^|[;\t\r\n])`
	formulaStart = `(['"\p{Z}]*[=+\-@＝＋－＠])`
)

var (
	unguarded = regexp.MustCompile(cellStart + formulaStart)
	guarded   = regexp.MustCompile(cellStart + `'` + formulaStart)
)

// Guard puts an apostrophe before whatever a spreadsheet would run.
func Guard(text string) string {
	// Most ids have a hyphen and no formula, and the expression is slow to find that out.
	if text == "" || startsPlainly(text[0]) && !strings.ContainsAny(text, ";\t\r\n") {
		return text
	}
	return unguarded.ReplaceAllString(text, `$1'$2`)
}

func startsPlainly(first byte) bool {
	return '0' <= first && first <= '9' || 'A' <= first && first <= 'Z' || 'a' <= first && first <= 'z'
}

// Unguard undoes Guard.
func Unguard(text string) string { return guarded.ReplaceAllString(text, `$1$2`) }
