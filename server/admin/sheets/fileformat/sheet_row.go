package fileformat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// row reads one record of a sheet, and gathers all that is wrong with it.
type row struct {
	record
	sheet    sheet
	layout   *layout
	order    DateOrder
	problems Problems
}

// account gives the row as an account with a contract, a subscription or both.
func (r *row) account() *adminv1.Account {
	if !r.isAligned() {
		return nil
	}
	account := &adminv1.Account{Id: r.text(accountColumn, cleanID), Line: new(int32(r.number))}
	if written := trimCell(r.cell(accountColumn)); isTotalLabel(written) {
		r.refuse(accountColumn, fmt.Errorf("this looks like a row of totals; delete it, or write '%s for an account of that name", written))
		return nil
	} else if account.Id == "" && len(r.problems) == 0 {
		r.refuse(accountColumn, errors.New("the account is missing; fill it in on every row"))
	}
	id, note := r.text(idColumn, cleanID), r.text(noteColumn, cleanNote)
	from, until, boost := r.time(fromColumn), r.time(untilColumn), r.flag(boostColumn)
	subscription := &adminv1.Subscription{Product: r.text(productColumn, cleanValue), Plan: r.text(planColumn, cleanValue), Trial: r.flag(trialColumn)}
	if subscription.Plan != "" {
		account.Subscriptions = []*adminv1.Subscription{subscription}
	}
	switch limits := r.limits(); {
	case limits != nil:
		account.Contracts = []*adminv1.Contract{{Id: id, Limits: limits, From: from, Until: until, Note: note, Boost: boost}}
	case boost != nil && *boost:
		r.refuse(boostColumn, errors.New("a boost needs at least one limit; give one, or empty this cell"))
	case subscription.Plan != "":
		subscription.Id, subscription.From, subscription.Until, subscription.Note = id, from, until, note
	case !r.layout.isList() && len(r.problems) == 0:
		// Only a plain list of accounts registers them bare; here it would hide a gap or a footer.
		r.refuse(planColumn, errors.New("the row has neither a plan nor limits; give a plan, or the limits of a contract, or delete the row"))
	}
	return account
}

// isAligned refuses a row whose cells have slid from under their headings, as
// nothing on it can then be trusted.
func (r *row) isAligned() bool {
	if r.fault != nil {
		r.refuseCell(r.faultCell, "", r.fault)
		return false
	}
	beyond := slices.IndexFunc(r.cells[min(r.layout.width, len(r.cells)):], func(cell string) bool { return trimCell(cell) != "" })
	if c, found := r.splitNumber(beyond >= 0); found {
		r.refuse(c, fmt.Errorf(`%s,%s looks like one number that its comma has split into two cells; write it as %[1]s%[2]s, or put quotes around it`,
			r.cell(c), r.cellAt(r.layout.cell[c]+1)))
	} else if beyond >= 0 {
		at := r.layout.width + beyond + 1
		r.refuseCell(at, "", fmt.Errorf(`%.40q is under no heading; name its column, or put quotes around a cell that holds the delimiter, as in "7,200"`, r.cellAt(at)))
	}
	return len(r.problems) == 0
}

// splitNumber finds a limit such as 30,000 that was written with no quotes. Cells
// such as 50 and 500 are also two limits, so it needs a further sign of that.
func (r *row) splitNumber(overflows bool) (split column, found bool) {
	if !r.sheet.splitAtCommas {
		return 0, false
	}
	var lastLimit int
	for c := range columnCount {
		if !c.isLimit() || !r.layout.has(c) {
			continue
		}
		lastLimit = max(lastLimit, r.layout.cell[c])
		if head, tail := r.cell(c), r.cellAt(r.layout.cell[c]+1); len(head) <= 3 && len(tail) == 3 && isDigits(head) && isDigits(tail) {
			if split, found = c, true; tail[0] == '0' {
				return c, true
			}
		}
	}
	if !found {
		return 0, false
	}
	_, err := ReadLimit(r.cellAt(lastLimit + 1))
	minute, hour, day := number(r.cell(minuteColumn)), number(r.cell(hourColumn)), number(r.cell(dayColumn))
	inProportion := minute <= hour && hour <= 60*minute && (hour <= day || !isDigits(r.cell(dayColumn)))
	return split, (overflows || err == nil) && !inProportion
}

func isDigits(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

func (r *row) cellAt(number int) string {
	if number > 0 && number <= len(r.cells) {
		return r.cells[number-1]
	}
	return ""
}

func (r *row) cell(c column) string { return r.cellAt(r.layout.cell[c]) }

func (r *row) refuseCell(cell int, field string, cause error) {
	problem := newProblem(Position{r.number, cell}, field, cause)
	if field != accountColumn.String() {
		problem.Account, _ = readText(r.cell(accountColumn), cleanID)
	}
	r.problems.add(problem)
}

// refuse does nothing if cause is nil.
func (r *row) refuse(c column, cause error) {
	if cause != nil {
		r.refuseCell(r.layout.cell[c], c.String(), cause)
	}
}

func (r *row) text(c column, clean func(string) (string, error)) string {
	cell := r.cell(c)
	if cell == "" {
		return ""
	}
	// A worksheet's format can be part of the text, as in the id 00123.
	if at := r.layout.cell[c]; at <= len(r.shown) && !roundedNumber.MatchString(r.shown[at-1]) {
		cell = r.shown[at-1]
	}
	text, err := readText(cell, clean)
	r.refuse(c, err)
	return text
}

// value is the text of a cell that holds a number, a date or a flag.
func (r *row) value(c column) string {
	text, err := cleanValue(trimCell(r.cell(c)))
	r.refuse(c, err)
	return text
}

// limits is nil if the row has none. Which of them a contract needs is for the server to say.
func (r *row) limits() *adminv1.Limits {
	var given bool
	limit := func(c column) *structpb.Value {
		text := r.value(c)
		if text == "" {
			return nil
		}
		given = true
		limit, err := ReadLimit(text)
		r.refuse(c, err)
		return limit
	}
	second, minute, hour, day, month := limit(secondColumn), limit(minuteColumn), limit(hourColumn), limit(dayColumn), limit(monthColumn)
	if !given {
		return nil
	}
	return &adminv1.Limits{PerSecond: second, PerMinute: minute, PerHour: hour, PerDay: day, PerMonth: month}
}

func (r *row) time(c column) *timestamppb.Timestamp {
	text := r.value(c)
	if text == "" || (c == untilColumn && meansNoEnd(text)) {
		return nil
	}
	moment, err := readTime(c.String(), spellDayNumber(text, r.sheet.from1904), r.order)
	r.refuse(c, err)
	return moment
}

func meansNoEnd(text string) bool {
	return slices.Contains([]string{"never", "none", "no end", "open", "open-ended", "open ended", "indefinite", "ongoing"}, strings.ToLower(text))
}

func (r *row) flag(c column) *bool {
	text := r.value(c)
	if text == "" {
		return nil
	}
	flag, err := readBool(text)
	r.refuse(c, err)
	return &flag
}
