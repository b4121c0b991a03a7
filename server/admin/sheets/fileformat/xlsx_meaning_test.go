package fileformat

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

// drawnSheet is a worksheet as a spreadsheet saves it, which the library cannot
// write: it has no way to store a formula together with its result.
type drawnSheet struct {
	// rows have their cells between bars. A cell is text, a number, or "=FORMULA→RESULT".
	// A number may end in "@" and its format. A row that starts with "hidden " is hidden.
	rows   []string
	merges []string
	// hiddenColumn counts from 1.
	hiddenColumn  int
	recalculation bool
}

func (s drawnSheet) saved(t *testing.T) string {
	var sheet strings.Builder
	empty := savedWorkbook(t, func(book *excelize.File) {
		require.NoError(t, book.SetCalcProps(&excelize.CalcPropsOptions{FullCalcOnLoad: &s.recalculation}))
		sheet.WriteString(`<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">`)
		if s.hiddenColumn > 0 {
			fmt.Fprintf(&sheet, `<cols><col min="%d" max="%[1]d" hidden="1"/></cols>`, s.hiddenColumn)
		}
		sheet.WriteString("<sheetData>")
		for i, row := range s.rows {
			row, hidden := strings.CutPrefix(row, "hidden ")
			fmt.Fprintf(&sheet, `<row r="%d" hidden="%t">`, i+1, hidden)
			for j, cell := range strings.Split(row, "|") {
				sheet.WriteString(drawnCell(t, book, fmt.Sprintf("%c%d", 'A'+j, i+1), cell))
			}
			sheet.WriteString("</row>")
		}
		sheet.WriteString("</sheetData><mergeCells>")
		for _, merge := range s.merges {
			fmt.Fprintf(&sheet, `<mergeCell ref="%s"/>`, merge)
		}
		sheet.WriteString("</mergeCells></worksheet>")
	})
	return withPart(t, empty, "xl/worksheets/sheet1.xml", sheet.String())
}

var drawnNumber = regexp.MustCompile(`^(?:=(.*)→)?([\d.]*)(?:@(.*))?$`)

func drawnCell(t *testing.T, book *excelize.File, name, cell string) string {
	match := drawnNumber.FindStringSubmatch(cell)
	if match == nil {
		return fmt.Sprintf(`<c r="%s" t="inlineStr"><is><t>%s</t></is></c>`, name, cell)
	}
	formula, value, format := match[1], match[2], match[3]
	var style int
	if format != "" {
		var err error
		style, err = book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		require.NoError(t, err)
	}
	if formula != "" {
		formula = "<f>" + formula + "</f>"
	}
	return fmt.Sprintf(`<c r="%s" s="%d">%s<v>%s</v></c>`, name, style, formula, value)
}

func withPart(t *testing.T, workbook, name, content string) string {
	source, err := zip.NewReader(strings.NewReader(workbook), int64(len(workbook)))
	require.NoError(t, err)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, file := range source.File {
		if file.Name != name {
			require.NoError(t, archive.Copy(file))
		}
	}
	part, err := archive.Create(name)
	require.NoError(t, err)
	_, err = io.WriteString(part, content)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return out.String()
}

const (
	drawnHeader = "account|per_minute|per_hour|per_day|until"
	// endOf2030 is 31 December 2030.
	endOf2030 = "47848@yyyy-mm-dd"
)

func TestWorkbookMeansWhatItShows(t *testing.T) {
	for name, test := range map[string]struct {
		drawnSheet
		hidden       Hidden
		want, remark string
	}{
		"a merged end holds for each of its rows": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "a|1|2|3|" + endOf2030, "b|4|5|6"}, merges: []string{"E2:E3"}},
			want:       "a,1,2,3,2030-12-31\nb,4,5,6,2030-12-31",
		},
		"unlimited merged across the limits": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "a|1|unlimited"}, merges: []string{"C2:D2"}},
			want:       "a,1,unlimited,unlimited,",
		},
		"a banner between the rows": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "Europe", "a|1|2|3"}, merges: []string{"A2:E2"}},
			want:       "a,1,2,3,", remark: "passed over as titles: 2.",
		},
		"formulas give their results, without the noise of binary fractions": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "a|100|=B2*60*1.1→6600.0000000000009|=C2*12→79200"}},
			want:       "a,100,6600,79200,",
		},
		"formulas filled down past the data": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "a|5|=B2*60→300|=C2*12→3600", "||=B3*60→0|=C3*12→0"}},
			want:       "a,5,300,3600,", remark: "only formulas and no account, and were passed over: 3.",
		},
		"number formats": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, `42@00000|16.7@0|30000@#,##0" calls"|0@#,##0;-#,##0;"unlimited"|47848.6@d mmm yyyy`}},
			want:       "00042,17,30000,unlimited,2030-12-31",
		},
		"a format's condition": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, `a|5@[=0]"No limit";0|0@[=0]"No limit";0|999999@[>99999]"unlimited";General`}},
			want:       "a,5,unlimited,unlimited,",
		},
		"a header of two rows": {
			drawnSheet: drawnSheet{rows: []string{"Account|Limits|||Until", "|Per minute|Per hour|Per day", "a|1|2|3|" + endOf2030}, merges: []string{"A1:A2", "B1:D1", "E1:E2"}},
			want:       "a,1,2,3,2030-12-31",
		},
		"a note beside the table": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "a|1|2|3|||ask Kim"}},
			want:       "a,1,2,3,", remark: `beside the table, and were not read: G2 ("ask Kim").`,
		},
		"hidden rows, read": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "hidden a|1|2|3"}},
			hidden:     ReadHidden, want: "a,1,2,3,",
		},
		"hidden rows and columns, skipped": {
			drawnSheet: drawnSheet{rows: []string{drawnHeader, "hidden a|1|2|3", "b|4|5|6|" + endOf2030}, hiddenColumn: 5},
			hidden:     SkipHidden, want: "b,4,5,6,", remark: "hidden, and were passed over: 2.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := mustRead(t, strings.ReplaceAll(drawnHeader, "|", ",")+"\n"+test.want, Options{Format: CSV})
			file := mustRead(t, test.saved(t), Options{Format: XLSX, Hidden: test.hidden})
			require.Equal(t, written(t, want.State, JSON), written(t, file.State, JSON))
			require.Contains(t, strings.Join(file.Remarks, " "), test.remark)
		})
	}
}

func TestWorkbookThatCouldMeanTwoThingsIsRefused(t *testing.T) {
	rows := func(rows ...string) []string { return append([]string{drawnHeader}, rows...) }
	for want, sheet := range map[string]drawnSheet{
		`row 2, column 3 (per_hour), account "a": the cell's formula has never been calculated`: {rows: rows("a|5|=B2*60→0|9"), recalculation: true},
		`row 3, account "b": this row is hidden`:                                                {rows: rows("a|1|2|3", "hidden b|1|2|3")},
		"row 1, column 5 (until): this column is hidden":                                        {rows: rows("a|1|2|3"), hiddenColumn: 5},
		`row 4, column 2, account "Europe": this cell adds up other rows`:                       {rows: rows("a|1|2|3", "b|1|2|3", "Europe|=SUM(B2:B3)→2|4|6")},
		`row 4, column 4, account "Asia": this cell adds up other rows`:                         {rows: rows("a|1|2|3", "b|1|2|3", "Asia|2|4|=D2+D3→6")},
		"this row is the sum of the 2 above it":                                                 {rows: rows("a|1|2|3", "b|1|2|3", "All customers|2|4|6")},
		"one value stands under two headings":                                                   {rows: rows("a|1|2"), merges: []string{"C2:D2"}},
		`the cell holds 0.5 but shows "50%"`:                                                    {rows: rows("a|0.5@0%|2|3")},
		`the cell holds 30000 but shows "30"`:                                                   {rows: rows("a|1|2|30000@#,##0,")},
		"a value that its format hides":                                                         {rows: rows("a|1|2|3|47848@;;;")},
		`the cell holds 0 but shows "-"`:                                                        {rows: rows(`a|1|2|0@_(* #,##0_);_(* \(#,##0\);_(* "-"??_);_(@_)`)},
		"with no day":                                                                           {rows: rows("a|1|2|3|47848@mmm yyyy")},
		"has turned this cell into the date":                                                    {rows: rows("47848@d-mmm|1|2|3")},
		"another value each day":                                                                {rows: rows("a|1|2|3|=TODAY()+30→" + endOf2030)},
	} {
		require.Contains(t, faultsIn(t, sheet.saved(t), Options{Format: XLSX}), want)
	}
}

func TestColumnsForAnyLimit(t *testing.T) {
	const want = `{"accounts":[{"id":"a","billing_date":"2027-01-17","time_zone":"Asia/Tokyo","contracts":[{"limits":{"list":[
		{"meter":"tokens","window":"month","amount":5000000,"overage":"unlimited"},{"meter":"reports","window":"concurrent","amount":2}]}}]}]}`
	for _, text := range []string{
		"account,limits,overage,billing_date,time_zone\n" + `a,"tokens=5,000,000/month; reports=2/concurrent",tokens=unlimited/month,2027-01-17,Asia/Tokyo`,
		"Account,Monthly tokens,Token overage per month,reports_concurrent,Billing date,Time zone\n" + `a,"5,000,000",unlimited,2,17 Jan 2027,Asia/Tokyo`,
	} {
		state := mustRead(t, text, Options{Format: CSV}).State
		require.JSONEq(t, want, written(t, state, JSON))
		require.JSONEq(t, want, written(t, mustRead(t, written(t, state, CSV), Options{Format: CSV}).State, JSON))
	}
}
