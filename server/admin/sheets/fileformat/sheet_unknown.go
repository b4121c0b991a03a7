package fileformat

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// sampledCells is how many of a column's cells show what it holds.
	sampledCells = 100
	// maxListedColumns bounds the remark that names the unknown columns.
	maxListedColumns = 30
)

// unknownColumn is a column that is not read. It is passed over unless it looks
// like a date or a limit that the sheet lacks: a misspelt "until" that was
// passed over would make contracts run for ever.
type unknownColumn struct {
	heading string
	cell    int
	// outranked is set if the heading names a field that another column names more surely.
	outranked bool
	// Of the cells that were sampled, these count the filled ones, and those that read as a date or a limit.
	filled, dates, limits int
}

func (u *unknownColumn) sample(cells []string) {
	if u.filled == sampledCells || u.cell > len(cells) {
		return
	}
	text, _ := cleanValue(trimCell(cells[u.cell-1]))
	if text == "" {
		return
	}
	u.filled++
	if len(text) > maxHeadingBytes {
		return
	}
	if _, err := ReadLimit(text); err == nil {
		u.limits++
	} else if isDate(text, MonthFirst) || isDate(text, DayFirst) {
		u.dates++
	}
}

func isDate(text string, order DateOrder) bool {
	_, err := plainTime(text, order)
	return err == nil
}

// mentions is true if a word of the heading starts with one of the stems.
func (u *unknownColumn) mentions(stems ...string) bool {
	return slices.ContainsFunc(headingWords(u.heading), func(word string) bool {
		return slices.ContainsFunc(stems, func(stem string) bool { return strings.HasPrefix(word, stem) })
	})
}

func (u *unknownColumn) isLackedDate(l *layout) bool {
	// Without its format a date is a number, so numbers count under a heading that speaks of dates.
	dated := 2*(u.dates+u.limits) >= u.filled
	switch {
	case dated && u.mentions("end", "unt", "til", "expir", "renew", "terminat", "cancel", "stop", "finish", "deadline", "bis"):
		return !l.has(untilColumn) && (u.dates > 0 || !u.mentions("endpoint"))
	case dated && u.mentions("start", "begin", "from", "commenc", "effective", "launch"):
		return !l.has(fromColumn)
	case u.mentions("creat", "modif", "updat", "export"):
		// A CRM's own bookkeeping is neither a start nor an end.
		return false
	}
	return (2*u.dates >= u.filled || (dated && u.mentions("date"))) && (!l.has(fromColumn) || !l.has(untilColumn))
}

func (u *unknownColumn) isLackedLimit(l *layout) bool {
	if 2*u.limits < u.filled || u.mentions("fee", "price", "cost", "revenue", "spend", "amount", "credit", "usd", "eur", "used", "usage") {
		return false
	}
	words := headingWords(u.heading)
	for _, word := range words {
		if c, found := windowNamed(word); found && len(word) > 1 {
			return !l.has(c)
		}
	}
	if slices.Contains(words, "per") || u.mentions("week", "year", "annual") && slices.ContainsFunc(words, isLimitWord) {
		return true
	}
	return u.mentions("limit", "quota", "rate", "req", "call", "max", "allowance", "burst") && (!l.has(minuteColumn) || !l.has(hourColumn) || !l.has(dayColumn))
}

// settleUnknown refuses or lists the unknown columns, once their cells have been sampled.
func (f *File) settleUnknown(headerRow int) error {
	var problems Problems
	var names []string
	for _, u := range f.layout.unknown {
		name := fmt.Sprintf("%.60q", u.heading)
		if u.heading == "" {
			name = fmt.Sprintf("column %d (no heading)", u.cell)
		}
		refuse := func(kind string) {
			problems.add(newProblem(Position{headerRow, u.cell}, "", ColumnsOption.errorf(
				"%s is not a known column, and looks like %s that the sheet otherwise lacks; rename it, say which field it is, or skip it", name, kind)))
		}
		switch suspect := u.filled > 0 && !u.outranked; {
		case suspect && u.isLackedDate(f.layout):
			refuse("a date")
		case suspect && u.isLackedLimit(f.layout):
			refuse("a limit")
		case u.heading != "" || u.filled > 0:
			names = append(names, name)
		}
	}
	if len(problems) > 0 {
		return problems
	}
	if unlisted := len(names) - maxListedColumns; unlisted > 0 {
		names = append(names[:maxListedColumns], fmt.Sprintf("and %d more", unlisted))
	}
	if len(names) > 0 {
		f.Remarks = append(f.Remarks, "These columns were not read: "+strings.Join(names, ", ")+".")
	}
	return nil
}
