package transfer

import (
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// row reads one line of a CSV file, and gathers all that is wrong with it.
type row struct {
	cells    []string
	line     int
	columns  layout
	order    DateOrder
	problems Problems
}

// account gives the row as an account with a contract, a subscription or both.
func (r *row) account() *adminv1.Account {
	for i, cell := range r.cells {
		if trimCell(cell) != "" && (i >= len(r.columns.headed) || !r.columns.headed[i]) {
			// The cells have probably slid, so nothing else on the row can be trusted.
			r.problems.add(Position{r.line, i + 1}, "", `%.40q is under no heading; name its column, or put quotes around a cell that holds the delimiter, as in "7,200"`, cell)
			return nil
		}
	}
	account := &adminv1.Account{Id: r.text(accountColumn), Line: new(int32(r.line))}
	if id := r.value(accountColumn); id == "" {
		r.refuse(accountColumn, "the account is missing; fill it in on every row")
	} else if totalLabel.MatchString(id) {
		r.refuse(accountColumn, "this looks like a row of totals; delete it, or write '"+id+" for an account of that name")
		return nil
	}
	from, until, note := r.time(fromColumn), r.time(untilColumn), r.text(noteColumn)
	subscription := &adminv1.Subscription{Product: r.text(productColumn), Plan: r.text(planColumn), Trial: r.trial()}
	hasPlan := r.value(planColumn) != ""
	if hasPlan {
		account.Subscriptions = []*adminv1.Subscription{subscription}
	}
	switch {
	case r.value(minuteColumn)+r.value(hourColumn)+r.value(dayColumn) != "":
		limits := &adminv1.Limits{PerMinute: r.limit(minuteColumn), PerHour: r.limit(hourColumn), PerDay: r.limit(dayColumn)}
		account.Contracts = []*adminv1.Contract{{Limits: limits, From: from, Until: until, Note: note}}
	case hasPlan:
		subscription.From, subscription.Until, subscription.Note = from, until, note
	case len(r.columns.places) > 1:
		// Only a plain list of accounts registers them bare; here it would hide a gap or a footer.
		r.refuse(planColumn, "the row has neither a plan nor limits; give a plan, or all three limits for a contract, or delete the row")
	}
	return account
}

func (r *row) cell(c column) string {
	if number := r.columns.cell[c]; number > 0 && number <= len(r.cells) {
		return r.cells[number-1]
	}
	return ""
}

func (r *row) value(c column) string {
	return trimCell(r.cell(c))
}

func (r *row) refuse(c column, message string) {
	r.problems.add(Position{r.line, r.columns.cell[c]}, c.String(), "%s", message)
}

func (r *row) check(c column, err error) {
	if err != nil {
		r.refuse(c, err.Error())
	}
}

func (r *row) text(c column) string {
	text, err := readText(r.cell(c))
	r.check(c, err)
	return text
}

func (r *row) limit(c column) *structpb.Value {
	limit, err := ReadLimit(r.value(c))
	r.check(c, err)
	return limit
}

func (r *row) time(c column) *timestamppb.Timestamp {
	if r.value(c) == "" {
		return nil
	}
	moment, err := readTime(c.String(), r.value(c), r.order)
	r.check(c, err)
	return moment
}

func (r *row) trial() *bool {
	if r.value(trialColumn) == "" {
		return nil
	}
	trial, err := readBool(r.value(trialColumn))
	r.check(trialColumn, err)
	return &trial
}
