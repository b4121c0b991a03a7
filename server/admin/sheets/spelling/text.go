package spelling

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

// Guard puts an apostrophe before whatever a spreadsheet would run, and
// before text that reading would otherwise alter or refuse.
func Guard(text string) string {
	text = formula.Guard(text)
	if strings.Contains(text, "\r") {
		text = lineBreak.ReplaceAllString(text, "\r'$1")
	}
	if needsVerbatim(text) {
		return "'" + text
	}
	return text
}

// ReadText undoes Guard. A cell that it did not guard is trimmed, and then
// given to clean, which may blank or refuse it.
func ReadText(cell string, clean func(string) (string, error)) (text string, err error) {
	text, marked := strings.CutPrefix(cell, "'")
	if !marked || !needsVerbatim(text) {
		text = Trim(cell)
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
	cleaned, err := CleanID(text)
	return err != nil || cleaned != Trim(text) || cleaned != text || IsTotalLabel(text)
}

// CleanNote takes any text.
func CleanNote(text string) (string, error) { return text, nil }

// CleanValue blanks what databases and data frames write for a missing value,
// and refuses what a spreadsheet writes for a formula that failed.
func CleanValue(text string) (string, error) {
	switch text {
	case "NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "None", "NULL", "null", `\N`, "-", "–", "—":
		return "", nil
	case "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!", "#NV", "#BEZUG!", "#WERT!":
		return "", fmt.Errorf("the cell holds the spreadsheet's error %s; correct its formula", text)
	}
	return text, nil
}

// CleanID refuses an id that was taken for a number, since it would name another account.
func CleanID(text string) (string, error) {
	switch {
	case text == "" || text[0] < '0' || text[0] > '9':
	case roundedNumber.MatchString(text):
		return "", fmt.Errorf("%q is a number that the spreadsheet rounded; format the column as text and enter it again", text)
	case reformattedID.MatchString(text):
		return "", fmt.Errorf("%.40q is ambiguous, as it looks like an id that was saved as a number; save the column as text, or write '%.40s if the id is spelt so", text, text)
	}
	return CleanValue(text)
}

// IsRounded is true of a number as a narrow column shows it, such as 1.23E+11.
func IsRounded(text string) bool { return roundedNumber.MatchString(text) }

// IsReformattedID is true of a text such as 1042.0, which is what an id becomes once it is taken for a number.
func IsReformattedID(text string) bool { return reformattedID.MatchString(text) }

// IsTotalLabel is true of a word such as "Total".
func IsTotalLabel(text string) bool {
	return len(text) < 20 && totalLabel.MatchString(text)
}

// Trim also removes the invisible characters that come with pasted text.
func Trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' || unicode.Is(unicode.Bidi_Control, r)
	})
}
