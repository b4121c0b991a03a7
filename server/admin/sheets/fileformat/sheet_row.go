package fileformat

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dates"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat/workbook"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// defaultWord takes an account's own billing date or zone away. An empty cell cannot, since an account has many rows.
const defaultWord = "default"

// row reads one record of a sheet, and gathers all that is wrong with it.
type row struct {
	record
	*sheetReader
	faults Faults
}

// account gives the row as an account with a contract, a subscription, both, or a top-up.
func (r *row) account() *adminv1.Account {
	if !r.isAligned() || r.isTotal() {
		return nil
	}
	account := &adminv1.Account{Id: r.text(accountColumn, spelling.CleanID), Line: new(int32(r.number))}
	if account.Id == "" && len(r.faults) == 0 {
		r.refuse(accountColumn, errors.New("the account is missing; fill it in on every row"))
	}
	account.BillingDate, account.TimeZone = r.billingDate(), ownOrDefault(r.text(timeZoneColumn, spelling.CleanValue))
	id, note := r.text(idColumn, spelling.CleanID), r.note()
	from, fromDate := r.time(fromColumn)
	until, untilDate := r.time(untilColumn)
	boost, topUp := r.flag(boostColumn), r.flag(topUpColumn)
	subscription := &adminv1.Subscription{Product: r.text(productColumn, spelling.CleanValue), Plan: r.text(planColumn, spelling.CleanValue), Trial: r.flag(trialColumn)}
	if subscription.Plan != "" {
		account.Subscriptions = []*adminv1.Subscription{subscription}
	}
	limits := r.limits()
	switch {
	case isSet(topUp) && (limits == nil || isSet(boost) || subscription.Plan != ""):
		r.refuse(topUpColumn, errors.New("a top-up has limits, and neither a plan nor a boost; give it a row of its own, or empty this cell"))
	case isSet(topUp):
		account.TopUps = []*adminv1.TopUp{{Id: id, Limits: limits, From: from, FromDate: fromDate, Until: until, UntilDate: untilDate, Note: note}}
	case limits != nil:
		account.Contracts = []*adminv1.Contract{{Id: id, Limits: limits, From: from, FromDate: fromDate, Until: until, UntilDate: untilDate, Note: note, Boost: boost}}
		r.checkTypedTotal(account)
	case id != "" && subscription.Plan == "" && !r.layout.hasLimits():
		// A sheet such as "account,id,until" edits terms of either kind. The server knows which kind this id has.
		account.Contracts = []*adminv1.Contract{{Id: id, From: from, FromDate: fromDate, Until: until, UntilDate: untilDate, Note: note, Boost: boost}}
	case isSet(boost):
		r.refuse(boostColumn, errors.New("a boost needs at least one limit; give one, or empty this cell"))
	case subscription.Plan != "":
		subscription.Id, subscription.From, subscription.Until, subscription.Note = id, from, until, note
		subscription.FromDate, subscription.UntilDate = fromDate, untilDate
	case (account.BillingDate != nil || account.TimeZone != nil) && from == nil && until == nil && id == "":
	case len(r.faults) == 0 && !r.layout.listsAccounts():
		// A row with only an account is accepted in a sheet that just lists accounts. In a sheet with
		// columns for terms, it is more likely an unfinished row or a footer.
		r.refuse(planColumn, errors.New("the row has neither a plan nor limits; give a plan, or the limits of a contract, or delete the row"))
	}
	return account
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func (r *row) cell(c column) string { return r.cellAt(r.layout.cell[c]) }

func (r *row) refuseCell(cell int, field string, cause error) {
	fault := newFault(Position{r.number, cell}, field, cause)
	if field != string(accountColumn) {
		fault.Account, _ = spelling.ReadText(r.cell(accountColumn), spelling.CleanID)
	}
	r.faults.add(fault)
}

// refuse does nothing if cause is nil.
func (r *row) refuse(c column, cause error) {
	if cause != nil {
		r.refuseCell(r.layout.cell[c], string(c), cause)
	}
}

// trusted returns a column's cell. If the cell's value cannot be relied on, it records a fault and returns an
// empty cell.
func (r *row) trusted(c column) workbook.Cell {
	cell := r.formattedAt(r.layout.cell[c])
	switch {
	case cell.Doubt != nil:
		r.refuse(c, cell.Doubt)
	// "Unlimited" across several limits holds for each of them. Nothing else can be in two columns at once.
	case cell.FromColumn != 0 && !cell.IsEmpty() && (!c.isLimit() || !isUnlimited(cell.Shown)):
		r.refuse(c, fmt.Errorf("the cell is merged with the one in column %d, so one value stands under two headings; unmerge them", cell.FromColumn))
	default:
		return cell
	}
	return workbook.Cell{}
}

func isUnlimited(text string) bool {
	limit, err := spelling.ReadLimit(spelling.Trim(text))
	return err == nil && limit.GetStringValue() != ""
}

func (r *row) text(c column, clean func(string) (string, error)) string {
	text, err := r.trusted(c).Name()
	if text != "" {
		text, err = spelling.ReadText(text, clean)
	}
	r.refuse(c, err)
	return text
}

// note takes whatever its cell shows, since nothing depends on it.
func (r *row) note() string {
	cell := r.formattedAt(r.layout.cell[noteColumn])
	if cell.Uncalculated {
		r.refuse(noteColumn, cell.Doubt)
	}
	if cell.Shown == "" || cell.FromColumn != 0 {
		return ""
	}
	// A long number in a narrow column is shown rounded.
	if spelling.IsRounded(cell.Shown) {
		cell.Shown = cell.Value
	}
	text, _ := spelling.ReadText(cell.Shown, spelling.CleanNote)
	return text
}

// value tidies the text of a number, a date or a flag, and refuses the cell if err is set.
func (r *row) value(c column, text string, err error) string {
	if err == nil {
		text, err = spelling.CleanValue(spelling.Trim(text))
	}
	r.refuse(c, err)
	return text
}

// limits is nil if the row has none. Which of them a contract needs is for the server to say.
func (r *row) limits() (limits *adminv1.Limits) {
	set := func(c column, field LimitField, amount *structpb.Value) {
		if limits == nil {
			limits = &adminv1.Limits{}
		}
		if field.isShortForm() && c != limitsColumn {
			adminmsg.SetLimit(limits, field.Window, amount)
		} else {
			r.refuse(c, addToList(limits, field, amount))
		}
	}
	for _, read := range r.layout.read {
		if read.limit != nil {
			if amount, given := r.amount(read.column); given {
				set(read.column, *read.limit, amount)
			}
		} else if read.column == limitsColumn || read.column == overageColumn {
			for _, limit := range r.listedLimits(read.column) {
				set(read.column, LimitField{limit.Meter, limit.Window, read.column == overageColumn}, adminmsg.AmountValue(limit.Amount))
			}
		}
	}
	return limits
}

func addToList(limits *adminv1.Limits, field LimitField, amount *structpb.Value) error {
	i := slices.IndexFunc(limits.List, func(l *adminv1.Limit) bool { return l.Meter == field.Meter && l.Window == field.Window.String() })
	if i < 0 {
		i, limits.List = len(limits.List), append(limits.List, &adminv1.Limit{Meter: field.Meter, Window: field.Window.String()})
	}
	place := &limits.List[i].Amount
	if field.Overage {
		place = &limits.List[i].Overage
	}
	if *place != nil {
		return fmt.Errorf("the row gives %s twice; give it once", field)
	}
	*place = amount
	return nil
}

func (r *row) amount(c column) (amount *structpb.Value, given bool) {
	cell := r.trusted(c)
	text, isWord, err := cell.Count()
	if isWord && !isUnlimited(text) {
		err = fmt.Errorf("the cell holds %.40s but shows %.40q; give it a plain number format, and check its value", cell.Value, text)
	}
	text = r.value(c, text, err)
	if text == "" {
		return nil, false
	}
	amount, err = spelling.ReadLimit(text)
	r.refuse(c, err)
	return amount, true
}

// listedLimit matches one limit of a list, up to the end of its window, and what parts it from the next.
var listedLimit = regexp.MustCompile(`([^/]*/\s*\pL*|[^/]+)[\s,;]*`)

// listedLimits reads a cell such as "tokens=90,000/minute; 4/concurrent".
func (r *row) listedLimits(c column) (limits []quota.Limit) {
	for _, match := range listedLimit.FindAllStringSubmatch(r.value(c, r.trusted(c).Value, nil), maxColumns) {
		limit, err := spelling.ReadListedLimit(match[1])
		if err != nil {
			r.refuse(c, err)
			return nil
		}
		limits = append(limits, limit)
	}
	return limits
}

// time also gives the date if the cell has no more than that, since only the server knows the account's zone.
func (r *row) time(c column) (moment *timestamppb.Timestamp, date *string) {
	text, err := r.trusted(c).Day()
	text = r.value(c, text, err)
	if text == "" || (c == untilColumn && meansNoEnd(text)) {
		return nil, nil
	}
	text = spelling.SpellDayNumber(text, r.from1904)
	moment, err = spelling.ReadTime(string(c), text, r.options.DateOrder)
	r.refuse(c, err)
	return moment, adminmsg.IfSet(dates.Date(text, r.options.DateOrder))
}

func meansNoEnd(text string) bool {
	return slices.Contains([]string{"never", "none", "no end", "open", "open-ended", "open ended", "indefinite", "ongoing"}, strings.ToLower(text))
}

func (r *row) billingDate() *string {
	text, err := r.trusted(billingDateColumn).Day()
	text = r.value(billingDateColumn, text, err)
	if text == "" || strings.EqualFold(text, defaultWord) {
		return ownOrDefault(text)
	}
	day, err := spelling.ReadDay(spelling.SpellDayNumber(text, r.from1904), r.options.DateOrder)
	if err != nil {
		r.refuse(billingDateColumn, err)
		return nil
	}
	return &day
}

// ownOrDefault gives nil for an empty cell, which changes nothing, and "" for the default.
func ownOrDefault(text string) *string {
	if strings.EqualFold(text, defaultWord) {
		return new("")
	}
	return adminmsg.IfSet(text)
}

func (r *row) flag(c column) *bool {
	text := r.value(c, r.trusted(c).Value, nil)
	if text == "" {
		return nil
	}
	flag, err := spelling.ReadBool(text)
	r.refuse(c, err)
	return &flag
}
