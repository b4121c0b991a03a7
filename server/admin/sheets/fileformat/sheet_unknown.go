package fileformat

import (
	"fmt"
	"slices"

	"github.com/xuri/excelize/v2"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// sampledCells is how many of a column's cells show what it holds.
const sampledCells = 100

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

// sampleUnknown also lists the cells of a worksheet that lie to the right of its table.
func (l *layout) sampleUnknown(r record) {
	for cell := l.width + 1; cell <= len(r.formatted); cell++ {
		if spelling.Trim(r.cellAt(cell)) == "" {
			continue
		}
		name, _ := excelize.CoordinatesToCellName(cell, r.number)
		l.strayCells.add(fmt.Sprintf("%s (%.40q)", name, r.formattedAt(cell).Shown))
		if !l.strayColumns[cell] {
			l.strayColumns[cell] = true
			l.unknown = append(l.unknown, &unknownColumn{cell: cell})
		}
	}
	for _, u := range l.unknown {
		u.sample(r)
	}
}

func (u *unknownColumn) sample(r record) {
	if u.filled == sampledCells {
		return
	}
	text, _ := spelling.CleanValue(spelling.Trim(r.cellAt(u.cell)))
	cell := r.formattedAt(u.cell)
	if text == "" && !cell.Uncalculated {
		return
	}
	u.filled++
	if len(text) > MaxHeadingBytes {
		return
	}
	_, limitErr := spelling.ReadLimit(text)
	switch {
	case cell.IsDate(), limitErr != nil && (isDate(text, MonthFirst) || isDate(text, DayFirst)):
		u.dates++
	case limitErr == nil || cell.Uncalculated:
		u.limits++
	}
}

func isDate(text string, order DateOrder) bool {
	_, _, err := dates.Read(text, order)
	return err == nil
}

func (u *unknownColumn) mentions(stems ...string) bool {
	return mentions(headingWords(u.heading), stems...)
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
	words := headingWords(u.heading)
	if 2*u.limits < u.filled || isAboutOtherNumbers(words) {
		return false
	}
	// A heading such as "Reports per month" may be another meter's, whatever columns the sheet has for requests.
	for _, word := range words {
		if window, found := windowNamed(word); found && len(word) > 1 && window != quota.Year && !slices.Contains(words, "per") {
			return !l.has(column(LimitField{Meter: quota.Requests, Window: window}.String()))
		}
	}
	if slices.Contains(words, "per") || u.mentions("week", "year", "annual") && slices.ContainsFunc(words, isLimitWord) {
		return true
	}
	return u.mentions("limit", "quota", "rate", "req", "call", "max", "allowance", "burst") && (!l.has(minuteColumn) || !l.has(hourColumn) || !l.has(dayColumn))
}

// settleUnknown refuses or lists the unknown columns, once their cells have been sampled.
func (f *File) settleUnknown(headerRow int) error {
	var faults Faults
	var names listing
	for _, u := range f.layout.unknown {
		name := fmt.Sprintf("%.60q", u.heading)
		if u.heading == "" {
			name = fmt.Sprintf("column %d (no heading)", u.cell)
		}
		refuse := func(kind string) {
			faults.add(newFault(Position{headerRow, u.cell}, "", ColumnsOption.errorf(
				"%s is not a known column, and looks like %s that the sheet otherwise lacks; rename it, say which field it is, or skip it", name, kind)))
		}
		suspect := u.filled > 0 && !u.outranked
		switch {
		case suspect && u.isLackedDate(f.layout):
			refuse("a date")
		case suspect && u.isLackedLimit(f.layout):
			refuse("a limit")
		case u.heading != "" || (u.filled > 0 && u.cell <= f.layout.width):
			names.add(name)
		}
	}
	if len(faults) > 0 {
		return faults
	}
	f.remark("These columns were not read", names)
	f.remark("These cells are beside the table, and were not read", f.layout.strayCells)
	return nil
}
