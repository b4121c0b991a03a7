package workbook

import (
	"encoding/xml"
	"regexp"

	"github.com/xuri/excelize/v2"
)

const (
	// inEnglish starts a number format that is in American English.
	inEnglish = "[$-409]"
	// builtInDates spells out the usual formats that a workbook gives only by number.
	builtInDates = `<numFmts>
		<numFmt numFmtId="14" formatCode="mm-dd-yy"/>
		<numFmt numFmtId="15" formatCode="d-mmm-yy"/>
		<numFmt numFmtId="22" formatCode="m/d/yy hh:mm"/>
	</numFmts>`
)

// plainDateFormat matches a format that has only the parts of a date and the marks between them.
var plainDateFormat = regexp.MustCompile(`(?i)^[ymd][-ymdhs/.,: \\]*(;@)?$`)

// nameLanguageOfDates puts the plain date formats in English. The library would use English anyway, but
// only after searching all its languages for each part of each date, which doubles the time for a sheet's rows.
func nameLanguageOfDates(formatter *excelize.File) error {
	// These are added after the workbook's own formats, which therefore still overrule them.
	if err := xml.Unmarshal([]byte(builtInDates), &formatter.Styles.NumFmts); err != nil {
		return err
	}
	for _, format := range formatter.Styles.NumFmts.NumFmt {
		if plainDateFormat.MatchString(format.FormatCode) {
			format.FormatCode = inEnglish + format.FormatCode
		}
	}
	return nil
}
