package fileformat

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"example.com/rlsd/internal/formula"
)

var (
	// A CSV reader turns CR LF into LF, even between quotes.
	lineBreak        = regexp.MustCompile(`\r('*\n)`)
	guardedLineBreak = regexp.MustCompile(`\r'('*\n)`)
	roundedNumber    = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)
	// A data frame adds decimals to whole numbers once their column has a gap.
	reformattedID = regexp.MustCompile(`^(\d+[.,]0+|\d{1,3}(,\d{3})+)$`)
	// Some programs write ="007" so that Excel keeps the zeros.
	textFormula = regexp.MustCompile(`^="([^"]*)"$`)
	totalLabel  = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum|(gesamt|zwischen)?summe|gesamt|(gesamt)?ergebnis|合计|总计|汇总|小计):?$`)
)

// guardText puts an apostrophe before whatever a spreadsheet would run, and
// before text that reading would otherwise alter or refuse.
func guardText(text string) string {
	text = formula.Guard(text)
	if strings.Contains(text, "\r") {
		text = lineBreak.ReplaceAllString(text, "\r'$1")
	}
	if needsVerbatim(text) {
		return "'" + text
	}
	return text
}

// readText undoes guardText. A cell that it did not guard is trimmed, and then
// given to clean, which may blank or refuse it.
func readText(cell string, clean func(string) (string, error)) (text string, err error) {
	text, marked := strings.CutPrefix(cell, "'")
	if !marked || !needsVerbatim(text) {
		text = trimCell(cell)
		if match := textFormula.FindStringSubmatch(text); match != nil {
			return match[1], nil
		}
		text, err = clean(text)
		if err != nil {
			return "", err
		}
	}
	if strings.Contains(text, "'") {
		text = guardedLineBreak.ReplaceAllString(text, "\r$1")
		text = formula.Unguard(text)
	}
	return text, nil
}

func needsVerbatim(text string) bool {
	text = strings.TrimLeft(text, "'")
	cleaned, err := cleanID(text)
	return err != nil || cleaned != trimCell(text) || cleaned != text || isTotalLabel(text)
}

// cleanNote takes any text.
func cleanNote(text string) (string, error) { return text, nil }

// cleanValue blanks what databases and data frames write for a missing value,
// and refuses what a spreadsheet writes for a formula that failed.
func cleanValue(text string) (string, error) {
	switch text {
	case "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "None", "NULL", "null", `\N`, "-", "–", "—":
		return "", nil
	case "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!", "#NV", "#BEZUG!", "#WERT!":
		return "", fmt.Errorf("the cell holds the spreadsheet's error %s; correct its formula", text)
	}
	return text, nil
}

// cleanID refuses an id that was taken for a number, since it would name another account.
func cleanID(text string) (string, error) {
	switch {
	case text == "" || text[0] < '0' || text[0] > '9':
	case roundedNumber.MatchString(text):
		return "", fmt.Errorf("%q is a number that the spreadsheet rounded; format the column as text and enter it again", text)
	case reformattedID.MatchString(text):
		return "", fmt.Errorf("%.40q is ambiguous, as it looks like an id that was saved as a number; save the column as text, or write '%.40s if the id is spelt so", text, text)
	}
	return cleanValue(text)
}

func isTotalLabel(text string) bool {
	return len(text) < 20 && totalLabel.MatchString(text)
}

// trimCell also removes the invisible characters that come with pasted text.
func trimCell(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' || unicode.Is(unicode.Bidi_Control, r)
	})
}
