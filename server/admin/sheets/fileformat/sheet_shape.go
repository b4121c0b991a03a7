package fileformat

// This file finds the rows of a sheet that are no account's: totals, banners,
// formulas that were filled down past the data, and rows whose cells have slid.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// isFilledDown is true of a row with no account, in which nothing was typed. A
// formula that copies an empty cell gives 0, so that is no account either.
func (r *row) isFilledDown() bool {
	account := r.formattedAt(r.layout.cell[accountColumn])
	if account.Uncalculated || (spelling.Trim(account.Value) != "" && account.Value != "0") {
		return false
	}
	table := r.formatted[:min(r.layout.width, len(r.formatted))]
	return slices.ContainsFunc(table, func(cell workbook.Cell) bool { return cell.HasFormula }) &&
		!slices.ContainsFunc(table, func(cell workbook.Cell) bool { return !cell.HasFormula && spelling.Trim(cell.Value) != "" })
}

// isBanner is true of a row that is one merged cell across all the columns that are read.
func (r *row) isBanner() bool {
	first, last := r.layout.read[0].cell, r.layout.read[len(r.layout.read)-1].cell
	mergedFrom := r.formattedAt(last).FromColumn
	return first < last && mergedFrom != 0 && mergedFrom <= first
}

// isBesideTable is true of a worksheet's row that holds nothing under the headings.
func (r *row) isBesideTable() bool {
	return r.worksheet != nil && !slices.ContainsFunc(r.formatted[:min(r.layout.width, len(r.formatted))], func(cell workbook.Cell) bool {
		return cell.Doubt != nil || spelling.Trim(cell.Value) != ""
	})
}

// isTotal refuses a row of totals, which it knows by its label or by its formulas.
func (r *row) isTotal() bool {
	if label := spelling.Trim(r.cell(accountColumn)); spelling.IsTotalLabel(label) {
		r.refuse(accountColumn, fmt.Errorf("this looks like a row of totals; delete it, or write '%s for an account of that name", label))
		return true
	}
	for i, cell := range r.formatted {
		if cell.SumsRows && (r.layout.listsAccounts() || slices.ContainsFunc(r.layout.read, func(read readColumn) bool { return read.cell == i+1 })) {
			r.refuseCell(i+1, "", errors.New("this cell adds up other rows, so its row is one of totals; delete the row, or type the numbers if it is an account"))
			return true
		}
	}
	return false
}

// runningTotals holds, after each contract so far, the sum of the limits in all their rows.
type runningTotals []float64

var totalWord = regexp.MustCompile(`(?i)(^|\s)(all|alle|(sub)?totals?|sum|overall|combined|summe|gesamt)(:|\s|$)`)

// checkTypedTotal finds the totals that have no formula, as in CSV. Such a row has a label like
// "All customers", and nothing else but limits, which are the sum of the rows just above it.
func (r *row) checkTypedTotal(account *adminv1.Account) {
	contract, limits := account.Contracts[0], account.Contracts[0].Limits
	sum := limits.GetPerSecond().GetNumberValue() + limits.GetPerMinute().GetNumberValue() + limits.GetPerHour().GetNumberValue() +
		limits.GetPerDay().GetNumberValue() + limits.GetPerMonth().GetNumberValue()
	for _, limit := range limits.GetList() {
		sum += limit.GetAmount().GetNumberValue()
	}
	if len(r.totals) == 0 {
		r.totals = runningTotals{0}
	}
	last := len(r.totals) - 1
	if len(account.Subscriptions) == 0 && contract.Id+contract.Note == "" && contract.From == nil && contract.Until == nil && totalWord.MatchString(account.Id) {
		if first, found := slices.BinarySearch(r.totals, r.totals[last]-sum); found && last-first > 1 && sum > 0 {
			r.refuse(accountColumn, fmt.Errorf("this row is the sum of the %d above it; delete it, or give it a note if it is an account", last-first))
			return
		}
	}
	r.totals = append(r.totals, r.totals[last]+sum)
}

// isAligned refuses a CSV row whose cells have slid from under their headings, as
// nothing on it can then be trusted. A worksheet's cells cannot slide.
func (r *row) isAligned() bool {
	if r.worksheet != nil {
		return true
	}
	if r.splitErr != nil {
		r.refuseCell(r.splitCell, "", r.splitErr)
		return false
	}
	beyond := slices.IndexFunc(r.cells[min(r.layout.width, len(r.cells)):], func(cell string) bool { return spelling.Trim(cell) != "" })
	if c, found := r.splitNumber(beyond >= 0); found {
		r.refuse(c, fmt.Errorf(`%s,%s looks like one number that its comma has split into two cells; write it as %[1]s%[2]s, or put quotes around it`,
			r.cell(c), r.cellAt(r.layout.cell[c]+1)))
	} else if beyond >= 0 {
		at := r.layout.width + beyond + 1
		r.refuseCell(at, "", fmt.Errorf(`%.40q is under no heading; name its column, or put quotes around a cell that holds the delimiter, as in "7,200"`, r.cellAt(at)))
	}
	return len(r.faults) == 0
}

// splitNumber finds a limit such as 30,000 that was written with no quotes, and so was split into two cells.
// Neighbouring cells such as 50 and 500 may really be two limits, so it looks for a further sign of a split.
func (r *row) splitNumber(overflows bool) (split column, found bool) {
	if !r.splitAtCommas {
		return "", false
	}
	var lastLimit int
	for _, read := range r.layout.read {
		if read.limit == nil {
			continue
		}
		lastLimit = read.cell
		if head, tail := r.cellAt(read.cell), r.cellAt(read.cell+1); len(head) <= 3 && len(tail) == 3 && isDigits(head) && isDigits(tail) {
			split, found = read.column, true
			if tail[0] == '0' {
				return split, true
			}
		}
	}
	if !found {
		return "", false
	}
	_, err := spelling.ReadLimit(r.cellAt(lastLimit + 1))
	minute, hour, day := number(r.cell(minuteColumn)), number(r.cell(hourColumn)), number(r.cell(dayColumn))
	inProportion := minute <= hour && hour <= 60*minute && (hour <= day || !isDigits(r.cell(dayColumn)))
	return split, (overflows || err == nil) && !inProportion
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

// number gives 0 for anything but a whole number.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
