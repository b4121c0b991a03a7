package fileformat

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/spelling"
)

// csvWriter gives a row for each subscription, contract and top-up. Times stay in
// RFC 3339, which a spreadsheet keeps as text instead of rewriting it. A sheet has
// no place for a mark that says it is whole, so nothing is written until the end.
type csvWriter struct {
	out     *bufio.Writer
	columns []column
	// held has the rows with all the columns. The further ones are cut off again if no row needs them.
	held         bytes.Buffer
	rows         *csv.Writer
	rowEnds      []int
	needsFurther bool
}

func newCSVWriter(out *bufio.Writer) *csvWriter {
	w := &csvWriter{out: out, columns: slices.Concat(usualColumns(), furtherColumns())}
	w.rows = csv.NewWriter(&w.held)
	return w
}

func (w *csvWriter) catalog(*adminv1.State) error { return nil }

func (w *csvWriter) accounts(accounts []*adminv1.Account) error {
	for _, account := range accounts {
		w.account(account)
	}
	return w.rows.Error()
}

func (w *csvWriter) account(account *adminv1.Account) {
	cells, rowsBefore := map[column]string{}, len(w.rowEnds)
	write := func() {
		cells[accountColumn], cells[billingDateColumn], cells[timeZoneColumn] = spelling.Guard(account.GetId()), account.GetBillingDate(), spelling.Guard(account.GetTimeZone())
		w.write(cells)
		clear(cells)
	}
	for _, s := range account.GetSubscriptions() {
		cells[productColumn], cells[planColumn], cells[trialColumn] = spelling.Guard(s.GetProduct()), spelling.Guard(s.GetPlan()), yesIf(s.GetTrial())
		putTerm(cells, s, nil)
		write()
	}
	for _, c := range account.GetContracts() {
		cells[boostColumn] = yesIf(c.GetBoost())
		putTerm(cells, c, c.GetLimits())
		write()
	}
	for _, t := range account.GetTopUps() {
		cells[topUpColumn] = yesIf(true)
		putTerm(cells, t, t.GetLimits())
		write()
	}
	if len(w.rowEnds) == rowsBefore && account.GetBillingDate()+account.GetTimeZone() != "" {
		write()
	}
}

// term is what subscriptions, contracts and top-ups have in common.
type term interface {
	GetId() string
	GetFrom() *timestamppb.Timestamp
	GetUntil() *timestamppb.Timestamp
	GetNote() string
}

func putTerm(cells map[column]string, t term, limits *adminv1.Limits) {
	cells[idColumn], cells[noteColumn] = spelling.Guard(t.GetId()), spelling.Guard(t.GetNote())
	cells[fromColumn], cells[untilColumn] = spelling.WriteTime(t.GetFrom()), spelling.WriteTime(t.GetUntil())
	if limits == nil {
		return
	}
	cells[secondColumn], cells[minuteColumn] = adminmsg.FormatAmount(limits.GetPerSecond()), adminmsg.FormatAmount(limits.GetPerMinute())
	cells[hourColumn], cells[dayColumn] = adminmsg.FormatAmount(limits.GetPerHour()), adminmsg.FormatAmount(limits.GetPerDay())
	cells[monthColumn] = adminmsg.FormatAmount(limits.GetPerMonth())
	cells[limitsColumn], cells[overageColumn] = listLimits(limits, (*adminv1.Limit).GetAmount), listLimits(limits, (*adminv1.Limit).GetOverage)
}

// listLimits writes the amounts, or the overages, of the limits that have no column of their own.
func listLimits(limits *adminv1.Limits, amountOf func(*adminv1.Limit) *structpb.Value) string {
	var texts []string
	for _, limit := range limits.GetList() {
		if amount := amountOf(limit); amount != nil {
			text := cmp.Or(limit.GetMeter(), quota.Requests) + "=" + adminmsg.FormatAmount(amount) + "/" + limit.GetWindow()
			texts = append(texts, strings.TrimPrefix(text, quota.Requests+"="))
		}
	}
	return strings.Join(texts, " ")
}

func (w *csvWriter) write(cells map[column]string) {
	row := make([]string, len(w.columns))
	for i, c := range w.columns {
		row[i] = cells[c]
	}
	w.needsFurther = w.needsFurther || !isBlank(row[len(usualColumns()):])
	_ = w.rows.Write(row)
	w.rows.Flush()
	w.rowEnds = append(w.rowEnds, w.held.Len())
}

func (w *csvWriter) end() {
	// Excel garbles text that is not ASCII unless the file starts with a byte-order mark. Some scripts
	// fail on that mark, so it is written only when it is needed.
	if bytes.ContainsFunc(w.held.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		_, _ = w.out.WriteString("\ufeff")
	}
	// Each column that no row needs is one comma at the end of every row.
	unneeded := len(furtherColumns())
	if w.needsFurther {
		unneeded = 0
	}
	_, _ = w.out.WriteString(strings.Join(Fields()[:len(w.columns)-unneeded], ",") + "\n")
	var start int
	for _, end := range w.rowEnds {
		_, _ = w.out.Write(w.held.Bytes()[start : end-unneeded-len("\n")])
		_ = w.out.WriteByte('\n')
		start = end
	}
}

func yesIf(flag bool) string {
	if flag {
		return "yes"
	}
	return ""
}
