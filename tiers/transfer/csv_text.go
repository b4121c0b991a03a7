package transfer

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A spreadsheet runs a cell that starts like a formula. One set to another
// locale also starts a cell after a semicolon, tab or line break, quoted or not.
const (
	cellStart    = `(^|[;\t\r\n])`
	formulaStart = `(['"\p{Z}]*[=+\-@＝＋－＠])`
)

var (
	formula        = regexp.MustCompile(cellStart + formulaStart)
	guardedFormula = regexp.MustCompile(cellStart + `'` + formulaStart)
	// A CSV reader turns CR LF into LF, even between quotes.
	lineBreak        = regexp.MustCompile(`\r('*\n)`)
	guardedLineBreak = regexp.MustCompile(`\r'('*\n)`)
	roundedNumber    = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`)
	totalLabel       = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|(gesamt|zwischen)?summe|gesamt|(gesamt)?ergebnis|合计|总计|汇总|小计):?$`)
)

// guardText puts an apostrophe before whatever a spreadsheet would run, and
// before text that reading would otherwise alter or refuse.
func guardText(text string) string {
	if strings.ContainsAny(text, "=+-@＝＋－＠") {
		text = formula.ReplaceAllString(text, `$1'$2`)
	}
	if strings.Contains(text, "\r") {
		text = lineBreak.ReplaceAllString(text, "\r'$1")
	}
	if needsVerbatim(text) {
		return "'" + text
	}
	return text
}

// readText undoes guardText, and trims a cell that it did not guard.
func readText(cell string) (string, error) {
	text, marked := strings.CutPrefix(cell, "'")
	if !marked || !needsVerbatim(text) {
		if text = trimCell(cell); roundedNumber.MatchString(text) {
			return "", fmt.Errorf("%q is a number that the spreadsheet rounded; format the column as text and enter it again", text)
		}
	}
	if strings.Contains(text, "'") {
		text = guardedLineBreak.ReplaceAllString(text, "\r$1")
		text = guardedFormula.ReplaceAllString(text, `$1$2`)
	}
	return text, nil
}

func needsVerbatim(text string) bool {
	text = strings.TrimLeft(text, "'")
	return text != trimCell(text) || roundedNumber.MatchString(text) || totalLabel.MatchString(text)
}

// trimCell also removes the invisible characters that come with pasted text.
func trimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' || unicode.Is(unicode.Bidi_Control, r)
	})
}
