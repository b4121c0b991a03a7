package workbook

import (
	"regexp"
	"strings"
)

// style is what a cell's formatting says about its meaning.
type style struct {
	// These say which parts of a date the number format shows.
	showsMonthOrYear, showsDay, showsClock bool
	// showsNothing is set by the number format ";;;", which people use to hide a value.
	showsNothing bool
	struckOut    bool
	// sections are those of a number format that treats some numbers apart.
	sections []section
}

func (s style) isDate() bool { return s.showsMonthOrYear || s.showsDay || s.showsClock }

type stylesXML struct {
	Formats []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Fonts []struct {
		Strike *struct {
			On *bool `xml:"val,attr"`
		} `xml:"strike"`
	} `xml:"fonts>font"`
	Styles []struct {
		Format int `xml:"numFmtId,attr"`
		Font   int `xml:"fontId,attr"`
	} `xml:"cellXfs>xf"`
}

// list gives the styles in the order in which cells number them.
func (x stylesXML) list() []style {
	custom := map[int]style{}
	for _, format := range x.Formats {
		custom[format.ID] = styleOfFormat(format.Code)
	}
	styles := make([]style, len(x.Styles))
	for i, stored := range x.Styles {
		s, isCustom := custom[stored.Format]
		if !isCustom {
			s = builtInStyle(stored.Format)
		}
		if stored.Font >= 0 && stored.Font < len(x.Fonts) {
			strike := x.Fonts[stored.Font].Strike
			s.struckOut = strike != nil && (strike.On == nil || *strike.On)
		}
		styles[i] = s
	}
	return styles
}

// formatLiteral matches what a number format prints as it stands, and its colours, conditions and locales.
var formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]`)

func styleOfFormat(code string) style {
	// A format has sections for positive numbers, negative ones, zero and text.
	positive, _, _ := strings.Cut(strings.ToLower(formatLiteral.ReplaceAllString(code, "")), ";")
	return style{
		showsMonthOrYear: strings.Contains(positive, "yy") || strings.Contains(positive, "mmm"),
		showsDay:         strings.Contains(positive, "d") && strings.Contains(positive, "m"),
		showsClock:       strings.Contains(positive, "h") && strings.Contains(positive, "m"),
		showsNothing:     code == ";;;",
		sections:         sectionsOf(code),
	}
}

// builtInStyle knows the date formats that ECMA-376 numbers, and that a workbook therefore does not spell out.
func builtInStyle(format int) style {
	switch format {
	case 14, 15, 16, 28, 29, 30, 31, 51, 54, 58:
		return style{showsMonthOrYear: true, showsDay: true}
	case 17:
		return style{showsMonthOrYear: true}
	case 18, 19, 20, 21, 32, 33, 45, 46, 47:
		return style{showsClock: true}
	case 22:
		return style{showsMonthOrYear: true, showsDay: true, showsClock: true}
	}
	return style{}
}
