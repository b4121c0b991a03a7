package workbook

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// excelDigits is how many digits of a number a spreadsheet keeps.
const excelDigits = 15

// Cell is one cell of a worksheet. The zero value is an empty one.
type Cell struct {
	// Value is the cell with no formatting, and Shown is what a spreadsheet shows for it.
	Value, Shown string
	// Doubt says why the cell's value cannot be trusted, if there is a reason.
	Doubt error
	// FromColumn is the first column of a merge that reaches this cell from its left, or 0.
	FromColumn int
	// FromAbove is set if a merge reaches this cell from an earlier row.
	FromAbove  bool
	HasFormula bool
	// Uncalculated is set for a formula whose result the file lacks.
	Uncalculated bool
	// SumsRows is set if the formula adds up other rows of the cell's own column.
	SumsRows bool

	isNumber bool
	number   float64
	style    style
}

var (
	errUncalculated = errors.New("the cell's formula has never been calculated; open the workbook in a spreadsheet, recalculate it and save it again")
	errVaries       = errors.New("the cell's formula gives another value each day that the workbook is opened; type the value that is meant")
	errStruckOut    = errors.New("the cell is struck through; delete what no longer holds, or take the line off")
	errConcealed    = errors.New("the cell holds a value that its format hides; empty the cell, or give it a format that shows the value")
)

// IsEmpty is false of a formula, whatever it gives.
func (c Cell) IsEmpty() bool { return c.Value == "" && c.Doubt == nil && !c.HasFormula }

// IsDate is true of a number that is formatted as a date.
func (c Cell) IsDate() bool { return c.isNumber && c.style.showsMonthOrYear }

func (r *rowReader) cell(stored cellXML, shown string, column int) Cell {
	cell := Cell{Value: shown, Shown: shown, HasFormula: stored.Formula != nil}
	if stored.Style >= 0 && stored.Style < len(r.book.styles) {
		cell.style = r.book.styles[stored.Style]
	}
	hasValue := stored.Value != nil && *stored.Value != ""
	if hasValue && stored.Type != "s" && stored.Type != "str" {
		cell.Value = *stored.Value
	}
	if number, err := strconv.ParseFloat(cell.Value, 64); err == nil && (stored.Type == "" || stored.Type == "n") {
		// The digits past those that a spreadsheet keeps are only the noise of binary fractions.
		cell.number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'e', excelDigits-1, 64), 64)
		if number == math.Trunc(number) {
			cell.number = number
		}
		cell.isNumber, cell.Value = true, strconv.FormatFloat(cell.number, 'f', -1, 64)
	}
	if cell.isNumber {
		cell.Shown = cell.shownBySection()
	}
	var f formula
	if cell.HasFormula {
		f = r.formula(stored.Formula, column)
		// A formula for text may rightly give nothing.
		cell.Uncalculated = r.book.uncalculated || !hasValue && (stored.Type != "str" || stored.Value == nil)
		cell.SumsRows = f.sumsRows
	}
	switch {
	case cell.Uncalculated:
		cell.Doubt = errUncalculated
	case stored.Type == "e":
		cell.Doubt = fmt.Errorf("the cell holds the spreadsheet's error %.20s; correct its formula", cell.Value)
	case f.varies:
		cell.Doubt = errVaries
	case hasValue && cell.style.showsNothing, cell.isNumber && cell.number == 0 && (r.part.hidesZeros || cell.Shown == ""):
		cell.Doubt = errConcealed
	case cell.style.struckOut && cell.Value != "":
		cell.Doubt = errStruckOut
	}
	return cell
}

var (
	exponent = regexp.MustCompile(`^\d([.,]\d+)?[Ee]\+\d+$`)
	// shownNumber splits "1,500.0 K" into its whole part, its decimals and the word that follows.
	shownNumber = regexp.MustCompile(`^\D*(\d(?:[\d,'’\p{Zs}]*\d)?)(?:\.(\d*))?\p{Zs}*(%|\pL*)\D*$`)
)

// Count reads the cell as a whole number. A cell that holds text, or whose format
// shows a word in place of the number, is returned as that text. A cell is refused
// if it shows another number than it holds, since either could be meant.
func (c Cell) Count() (text string, isWord bool, err error) {
	if !c.isNumber {
		return c.Value, false, nil
	}
	shown := strings.TrimSpace(c.Shown)
	if !strings.ContainsFunc(shown, unicode.IsDigit) && strings.ContainsFunc(shown, unicode.IsLetter) && !c.style.isDate() {
		return shown, true, nil
	}
	number, agrees := c.number, exponent.MatchString(shown)
	if match := shownNumber.FindStringSubmatch(shown); match != nil && !c.style.isDate() {
		digits := strings.Join(strings.FieldsFunc(match[1], func(r rune) bool { return !unicode.IsDigit(r) }), "")
		seen, _ := strconv.ParseFloat(digits+"."+match[2], 64)
		scale := scaleOf(match[3])
		agrees = match[3] != "%" && math.Abs(seen*scale-math.Abs(number)) <= scale*math.Pow10(-len(match[2]))/2
		if scale == 1 {
			number = math.Copysign(seen, number)
		}
	}
	switch {
	case !agrees:
		return "", false, fmt.Errorf("the cell holds %.40s but shows %.40q; give it a plain number format, and check its value", c.Value, shown)
	case number != math.Trunc(number):
		return "", false, fmt.Errorf("%.40s is not a whole number; round it", c.Value)
	}
	return strconv.FormatFloat(number, 'f', -1, 64), false, nil
}

func scaleOf(word string) float64 {
	switch strings.ToLower(word) {
	case "k", "thousand", "tsd", "千":
		return 1e3
	case "万":
		return 1e4
	case "m", "mm", "mn", "mio", "million":
		return 1e6
	case "亿":
		return 1e8
	case "b", "bn", "mrd", "billion":
		return 1e9
	}
	return 1
}

// Day reads the cell as a date: its text, or its day number with as much of the time of day as it shows.
func (c Cell) Day() (string, error) {
	switch {
	case !c.isNumber || !c.style.isDate():
		return c.Value, nil
	case !c.style.showsDay:
		return "", fmt.Errorf("the cell shows %.40q, with no day; give it a format that shows the whole date, and check it", c.Shown)
	case !c.style.showsClock:
		return strconv.FormatFloat(math.Floor(c.number), 'f', -1, 64), nil
	}
	return c.Value, nil
}

// Name reads the cell as an id or a name. Its format is part of that, as in 00123.
func (c Cell) Name() (string, error) {
	switch {
	case !c.isNumber:
		return c.Shown, nil
	case c.style.isDate():
		return "", fmt.Errorf("the spreadsheet has turned this cell into the date %.40q; format the column as text and enter it again", c.Shown)
	case c.number >= math.Pow10(excelDigits):
		return "", fmt.Errorf("%.40s has more digits than a spreadsheet keeps of a number; format the column as text and enter it again", c.Value)
	case exponent.MatchString(c.Shown):
		return c.Value, nil
	}
	return c.Shown, nil
}
