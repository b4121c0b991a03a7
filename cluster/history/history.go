// Package history keeps what each account was admitted and denied on each UTC day.
//
// A day is open until shortly after its midnight. Its tallies are then in the
// journal, and in every replica's Ledger. The snapshot that folds them out of the
// journal closes the day, and writes it to the Archive in etcd in the same
// transaction, so that each delta is counted once. No replica holds closed days.
package history

import (
	"strings"
	"time"

	"example.com/rlsd/internal/timeunit"
)

const (
	// KeptDays is how many closed days are kept.
	KeptDays = 400
	// Others is the account of the row that sums a day's smallest unregistered ids.
	// It has the form of a hashed key, so no id has it.
	Others = "#sha256:0000000000000000000000000000000000000000000000000000000000000000"
	// OthersName is what to show for Others.
	OthersName = "(other unregistered ids)"
)

// Day is a UTC day, counted from 1970.
type Day int64

// DayOf returns the day that holds a Unix second.
func DayOf(second int64) Day { return Day(second / timeunit.DaySeconds) }

// Start is the day's midnight.
func (d Day) Start() time.Time { return time.Unix(int64(d)*timeunit.DaySeconds, 0).UTC() }

func (d Day) String() string { return d.Start().Format(time.DateOnly) }

func (d Day) firstOfMonth() Day { return d - Day(d.Start().Day()-1) }

// Tally is what became of an account's calls.
type Tally struct {
	// Admitted is the cost charged, less refunds. The other two count calls.
	Admitted, Denied, ShadowDenied int64
}

func (t *Tally) add(other Tally) {
	t.Admitted += other.Admitted
	t.Denied += other.Denied
	t.ShadowDenied += other.ShadowDenied
}

// size says which tallies are the smallest. A late refund can make one negative.
func (t Tally) size() int64 { return max(t.Admitted, -t.Admitted) + t.Denied + t.ShadowDenied }

// Row is an account's tally for a day, or for a month.
type Row struct {
	Account string
	Tally
}

func byAccount(a, b Row) int { return strings.Compare(a.Account, b.Account) }
