package workbook

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

func TestNamingTheLanguageChangesNoCell(t *testing.T) {
	styles := []*excelize.Style{{NumFmt: 14}, {NumFmt: 15}, {NumFmt: 22}}
	for _, code := range []string{`yyyy\-mm\-dd`, "DD.MM.YYYY", "dddd, mmmm d, yyyy", "m/d/yy h:mm:ss;@", "[$-407]d. mmmm yyyy", "0.00"} {
		styles = append(styles, &excelize.Style{CustomNumFmt: &code})
	}
	for _, style := range styles {
		for _, value := range []any{46477, 46477.6, 0, -3, 1e9, "soon"} {
			saved := excelize.NewFile()
			id, err := saved.NewStyle(style)
			require.NoError(t, err)
			require.NoError(t, saved.SetCellValue("Sheet1", "A1", value))
			require.NoError(t, saved.SetCellStyle("Sheet1", "A1", "A1", id))
			want, err := saved.GetCellValue("Sheet1", "A1")
			require.NoError(t, err)

			require.NoError(t, nameLanguageOfDates(saved))
			shown, err := saved.GetCellValue("Sheet1", "A1")
			require.NoError(t, err)
			require.Equal(t, want, shown)
		}
	}
}
