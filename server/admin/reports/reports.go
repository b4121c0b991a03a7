// Package reports answers the admin API's questions about accounts' usage: where
// one stands, who is busiest or throttled, what past days were like, and what to bill.
package reports

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// Counters is where usage is read.
type Counters interface {
	// Table is this replica's copy of the counters, and Ledger of the open days of history.
	Table() *counters.Table
	Ledger() *history.Ledger
	Archive() *history.Archive
	// Decide asks the counters' owners.
	Decide(ctx context.Context, call *counters.Call, now time.Time) error
}

// Reports answers as of one instant.
type Reports struct {
	Counters Counters
	Store    *store.Store
	Now      time.Time
	// Denials has each account's recent denials. Only the ranking of throttled accounts needs them.
	Denials map[string][]denials.Record
}

func (r Reports) grant(account string) tiers.Grant { return r.Store.Grant(account, r.Now) }

// today is the tally of a meter on the account's present day.
func (r Reports) today(ledger *history.Ledger, account, meter string, calendar *quota.Calendar) history.Tally {
	return ledger.Tally(history.DayIn(calendar, r.Now.Unix()), account, meter)
}

// readMeter checks the meter that a request names. No name means requests.
func readMeter(text string) (string, error) {
	meter, err := quota.ParseMeter(text)
	if err != nil {
		return "", tiers.Invalid("meter", "%v", err)
	}
	return meter, nil
}

// A page token is the sort key of the last row listed: some text, and then its account.
func pageToken(position, account string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(position + " " + account))
}

func readPageToken[T any](token string, parse func(string) (T, error)) (position T, account string, err error) {
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(token)
	text, account, _ := strings.Cut(string(decoded), " ")
	if position, err = parse(text); err != nil || decodeErr != nil || account == "" {
		return position, "", tiers.Invalid("page_token", "give the next_page_token of the previous page")
	}
	return position, account, nil
}

// pageSize checks a requested size, of which 0 means the usual one.
func pageSize(field string, requested int32, usual, most int) (int, error) {
	switch size := int(requested); {
	case size < 0 || size > most:
		return 0, tiers.Invalid(field, "give 1 to %d", most)
	case size > 0:
		return size, nil
	}
	return usual, nil
}
