package fileformat

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"unicode"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

// csvWriter gives a row for each subscription and contract. Times stay in RFC
// 3339, which a spreadsheet keeps as text instead of rewriting it. A sheet has no
// place for a mark that says it is whole, so nothing is written until the end.
type csvWriter struct {
	out  *bufio.Writer
	held bytes.Buffer
	rows *csv.Writer
}

func newCSVWriter(out *bufio.Writer) *csvWriter {
	w := &csvWriter{out: out}
	w.rows = csv.NewWriter(&w.held)
	return w
}

func (w *csvWriter) catalog(*adminv1.State) error { return w.rows.Write(Fields()) }

func (w *csvWriter) account(account *adminv1.Account) error {
	id := guardText(account.GetId())
	for _, s := range account.GetSubscriptions() {
		cells := [columnCount]string{
			accountColumn: id, idColumn: guardText(s.GetId()), trialColumn: yesIf(s.GetTrial()),
			productColumn: guardText(s.GetProduct()), planColumn: guardText(s.GetPlan()),
			fromColumn: writeTime(s.GetFrom()), untilColumn: writeTime(s.GetUntil()), noteColumn: guardText(s.GetNote()),
		}
		_ = w.rows.Write(cells[:])
	}
	for _, c := range account.GetContracts() {
		cells := [columnCount]string{
			accountColumn: id, idColumn: guardText(c.GetId()), boostColumn: yesIf(c.GetBoost()),
			secondColumn: adminmsg.FormatLimit(c.GetLimits().GetPerSecond()),
			minuteColumn: adminmsg.FormatLimit(c.GetLimits().GetPerMinute()),
			hourColumn:   adminmsg.FormatLimit(c.GetLimits().GetPerHour()),
			dayColumn:    adminmsg.FormatLimit(c.GetLimits().GetPerDay()),
			monthColumn:  adminmsg.FormatLimit(c.GetLimits().GetPerMonth()),
			fromColumn:   writeTime(c.GetFrom()), untilColumn: writeTime(c.GetUntil()), noteColumn: guardText(c.GetNote()),
		}
		_ = w.rows.Write(cells[:])
	}
	return w.rows.Error()
}

func (w *csvWriter) end() {
	w.rows.Flush()
	// Without the mark Excel garbles what is not ASCII; with it some scripts trip.
	if bytes.ContainsFunc(w.held.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		_, _ = w.out.WriteString("\ufeff")
	}
	_, _ = w.held.WriteTo(w.out)
}

func yesIf(flag bool) string {
	if flag {
		return "yes"
	}
	return ""
}
