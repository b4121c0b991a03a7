package fileformat

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

const firstSheet = "Sheet1"

// savedWorkbook has these rows on its first sheet, and then whatever edit does.
func savedWorkbook(t *testing.T, edit func(*excelize.File), rows ...[]any) string {
	book := excelize.NewFile()
	for i, row := range rows {
		cell, err := excelize.CoordinatesToCellName(1, i+1)
		require.NoError(t, err)
		require.NoError(t, book.SetSheetRow(firstSheet, cell, &row))
	}
	if edit != nil {
		edit(book)
	}
	saved, err := book.WriteToBuffer()
	require.NoError(t, err)
	return saved.String()
}

func TestWorkbookReadsLikeItsCSV(t *testing.T) {
	want := written(t, mustRead(t, "account,per_minute,per_hour,per_day,from,until,trial,boost\n"+
		"00042,20,1234567,unlimited,2029-03-04T14:30:00Z,2029-04-03,,no\n123456789012,1,2,3,,,,yes\n", Options{Format: CSV}).State, JSON)
	for _, from1904 := range []bool{false, true} {
		text := savedWorkbook(t, func(book *excelize.File) {
			require.NoError(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &from1904}))
			require.NoError(t, book.SetSheetRow(firstSheet, "E4", &[]any{time.Date(2029, 3, 4, 14, 30, 0, 0, time.UTC), time.Date(2029, 4, 3, 0, 0, 0, 0, time.UTC), false}))
			for cell, format := range map[string]string{"A4": "00000", "C4": "0.0E+00", "F4": "d/m/yy"} {
				style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
				require.NoError(t, err)
				require.NoError(t, book.SetCellStyle(firstSheet, cell, cell, style))
			}
			_, err := book.NewSheet("Notes")
			require.NoError(t, err)
		}, []any{"Renewals"}, nil, []any{"Account ID", "Per minute", "Per hour", "Per day", "Start", "End", "Boost"},
			[]any{42, 20, 1234567, "unlimited"}, []any{123456789012, 1, 2, 3, nil, nil, true})
		require.Equal(t, want, written(t, mustRead(t, text, Options{Format: XLSX}).State, JSON))
	}
}

func TestOneOfSeveralSheetsMustBeNamed(t *testing.T) {
	text := savedWorkbook(t, func(book *excelize.File) {
		_, err := book.NewSheet("Old")
		require.NoError(t, err)
		require.NoError(t, book.SetSheetCol("Old", "A1", &[]any{"account", "former"}))
	}, []any{"account"}, []any{"present"})
	require.Contains(t, faultsIn(t, text, Options{Format: XLSX}), `"Sheet1" "Old"`)
	require.Contains(t, faultsIn(t, text, Options{Format: XLSX, Sheet: "New"}), `no sheet "New"`)
	require.Equal(t, "former", mustRead(t, text, Options{Format: XLSX, Sheet: "old"}).State.Accounts[0].Id)
}

func zipped(t *testing.T, content string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	part, err := archive.Create("xl/styles.xml")
	require.NoError(t, err)
	_, err = part.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return out.String()
}

func TestBadWorkbookNamesItsCause(t *testing.T) {
	const maxBytes = 1 << 20
	head := []any{"account", "plan", "until"}
	whole := savedWorkbook(t, nil, head, []any{"a", "growth"}, nil, []any{"b", "growth", "soon"})
	uncalculated := savedWorkbook(t, func(book *excelize.File) {
		require.NoError(t, book.SetCellFormula(firstSheet, "C2", "TODAY()"))
	}, head, []any{"a", "growth"})
	for want, text := range map[string]string{
		`row 4, column 3 (until), account "b"`: whole,
		"is damaged":                           whole[:len(whole)/2],
		"not an .xlsx workbook":                "account,plan\n",
		"row 2, column 3 (until), account \"a\": the cell's formula has never been calculated": uncalculated,
		"too large once it is unzipped": zipped(t, strings.Repeat(" ", unzipFactor*maxBytes+1)),
		"too large once":                zipped(t, "<a>"+strings.Repeat("<xf/>", maxBytes/4)+"</a>"),
		"too large":                     zipped(t, "<row>"+strings.Repeat("<c><v>0</v></c>", maxColumns+1)+"</row>"),
	} {
		require.Contains(t, faultsIn(t, text, Options{Format: XLSX, MaxBytes: maxBytes}), want)
	}
}
