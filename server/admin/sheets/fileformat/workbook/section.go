package workbook

import (
	"regexp"
	"strconv"
	"strings"
)

// section is the part of a number format that applies to some numbers. People use one to
// show 0 as "unlimited", or as a dash. The library ignores what a section applies to.
type section struct {
	// The section applies to the numbers that stand in this relation, such as ">=", to the bound.
	relation     string
	bound        float64
	hasCondition bool
	// word is what the section shows, unless it shows the number's digits.
	word        string
	showsDigits bool
}

var (
	sectionText = regexp.MustCompile(`((?:"[^"]*"|[\\_*].|[^;])*);`)
	condition   = regexp.MustCompile(`\[(<>|<=|>=|<|>|=)(-?[\d.]+)\]`)
	// formatPadding matches what takes up space in a cell, or sets its colour, and shows nothing.
	formatPadding = regexp.MustCompile(`[_*].|\[[^\]]*\]|["\\?]`)
)

// sectionsOf gives the sections that have a condition. A format with no condition has one for zero in third place.
func sectionsOf(code string) (sections []section) {
	for i, match := range sectionText.FindAllStringSubmatch(code+";", 3) {
		text := match[1]
		placeholders := strings.ToLower(formatLiteral.ReplaceAllString(text, ""))
		s := section{
			relation:    "=",
			word:        strings.TrimSpace(formatPadding.ReplaceAllString(text, "")),
			showsDigits: strings.ContainsAny(placeholders, "0#@dmyh") || strings.Contains(placeholders, "general"),
		}
		if stated := condition.FindStringSubmatch(text); stated != nil {
			s.relation, s.hasCondition = stated[1], true
			s.bound, _ = strconv.ParseFloat(stated[2], 64)
		} else if i < 2 || len(sections) > 0 {
			continue
		}
		sections = append(sections, s)
	}
	return sections
}

// shownBySection corrects what the library shows for a number.
func (c Cell) shownBySection() string {
	shown := c.Shown
	for _, section := range c.style.sections {
		if section.hasCondition {
			// The library may have used this section though it does not apply, so only the plain number is sure.
			shown = c.Value
		}
		allows := func(sign string) bool { return strings.Contains(section.relation, sign) }
		applies := (c.number < section.bound && allows("<")) || (c.number == section.bound && allows("=")) || (c.number > section.bound && allows(">"))
		if applies && section.showsDigits {
			break
		} else if applies {
			return section.word
		}
	}
	return shown
}
