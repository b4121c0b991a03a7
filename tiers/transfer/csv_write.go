package transfer

import (
	"encoding/csv"
	"slices"
	"strings"
	"unicode"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
)

// writeCSV gives a row for each subscription and contract. Times stay in
// RFC 3339, which a spreadsheet keeps as text instead of rewriting it.
func writeCSV(out *textWriter, state *adminv1.State) {
	var heading [columnCount]string
	for c := range columnCount {
		heading[c] = c.String()
	}
	rows := [][columnCount]string{heading}
	width := trialColumn
	for _, account := range state.GetAccounts() {
		id := guardText(account.GetId())
		for _, s := range account.GetSubscriptions() {
			cells := [columnCount]string{
				accountColumn: id, productColumn: guardText(s.GetProduct()), planColumn: guardText(s.GetPlan()),
				fromColumn: writeTime(s.GetFrom()), untilColumn: writeTime(s.GetUntil()), noteColumn: guardText(s.GetNote()),
			}
			if s.GetTrial() {
				cells[trialColumn], width = "yes", columnCount
			}
			rows = append(rows, cells)
		}
		for _, c := range account.GetContracts() {
			rows = append(rows, [columnCount]string{
				accountColumn: id,
				minuteColumn:  adminmsg.FormatLimit(c.GetLimits().GetPerMinute()),
				hourColumn:    adminmsg.FormatLimit(c.GetLimits().GetPerHour()),
				dayColumn:     adminmsg.FormatLimit(c.GetLimits().GetPerDay()),
				fromColumn:    writeTime(c.GetFrom()), untilColumn: writeTime(c.GetUntil()), noteColumn: guardText(c.GetNote()),
			})
		}
	}
	// Without the mark Excel garbles what is not ASCII; with it some scripts trip.
	if slices.ContainsFunc(rows, func(cells [columnCount]string) bool { return slices.ContainsFunc(cells[:], isBeyondASCII) }) {
		out.put("\ufeff")
	}
	writer := csv.NewWriter(out)
	for _, cells := range rows {
		_ = writer.Write(cells[:width])
	}
	writer.Flush()
}

func isBeyondASCII(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}
