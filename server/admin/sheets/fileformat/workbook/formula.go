package workbook

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

type formulaXML struct {
	Text string `xml:",chardata"`
	// SharedID links the cells that were filled with one formula. Only the first of them has its text.
	SharedID string `xml:"si,attr"`
}

// formula is what matters about a formula beside its result.
type formula struct {
	sumsRows bool
	// varies is set if the result is another each time that the workbook is opened.
	varies bool
}

var (
	quotedText = regexp.MustCompile(`"[^"]*"`)
	// A reference is to a cell or a range, on this sheet unless a sheet's name and "!" come first.
	reference    = regexp.MustCompile(`(!?)\$?\b([A-Z]{1,3})\$?(\d+)\b(?::\$?([A-Z]{1,3})\$?(\d+))?`)
	aggregate    = regexp.MustCompile(`\b((SUM|AVERAGE)(IFS?)?|SUMPRODUCT|SUBTOTAL|AGGREGATE|MEDIAN|COUNTA?)\(`)
	tableTotal   = regexp.MustCompile(`^(SUM\(|SUBTOTAL\(\d+,)[\pL\d_.]*\[[^\[\]@#]+\]\)$`)
	varyingValue = regexp.MustCompile(`\b(TODAY|NOW|RAND|RANDBETWEEN)\(`)
)

func (r *rowReader) formula(stored *formulaXML, column int) formula {
	if stored.Text == "" {
		return r.shared[stored.SharedID]
	}
	text := strings.ToUpper(quotedText.ReplaceAllString(stored.Text, ""))
	f := formula{sumsRows: sumsRows(text, column, r.number), varies: varyingValue.MatchString(text)}
	if stored.SharedID != "" {
		r.shared[stored.SharedID] = f
	}
	return f
}

// sumsRows is true of a formula that adds up other rows of its own column, such
// as SUM(B2:B9) or B2+B3. One that copies or scales a single cell does not.
func sumsRows(text string, column, row int) bool {
	aggregates := aggregate.MatchString(text)
	if !aggregates && !strings.Contains(text, "+") {
		return false
	}
	var cells, ranges int
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		left, _ := excelize.ColumnNameToNumber(match[2])
		right, _ := excelize.ColumnNameToNumber(match[4])
		top, _ := strconv.Atoi(match[3])
		switch {
		case match[1] == "!" || top == row:
		case match[4] == "" && left == column:
			cells++
		case left == column && right == column:
			ranges++
		}
	}
	return cells > 1 || (aggregates && cells+ranges > 0) || tableTotal.MatchString(text)
}
