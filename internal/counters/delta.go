package counters

import "example.com/rlsd/internal/quota"

// Effect says what a Delta changes. The numbers are stored.
type Effect uint8

const (
	// Used changes a counter. If the counter is billed (see Name.IsBilled), it also
	// changes what history shows as admitted.
	Used Effect = iota
	// CounterOnly changes a counter and leaves history alone.
	CounterOnly
	// HistoryOnly changes what history shows as admitted.
	HistoryOnly
	// Denied counts the calls that were denied.
	Denied
	// ShadowDenied counts the units that only shadow mode let through.
	ShadowDenied
	// Overage says how much of a Used delta is billed as overage. Its Windows has the month or the year.
	Overage
	// Marked records that the request with this Once has applied, and took Amount. Its Key is MarksKey.
	Marked
	// Unmarked cancels one Marked.
	Unmarked
	// OverageHistoryOnly is to Overage as HistoryOnly is to Used.
	OverageHistoryOnly
	// Effects is how many there are.
	Effects
)

// MarksKey is the Key of every Marked and Unmarked delta. No counter has it.
const MarksKey = "\xfc"

// Delta is a change to a counter, or to an account's history, in one second.
type Delta struct {
	Key    string
	Second int64
	Amount int64
	// Periods are the account's at that second, so that a replica can apply the
	// delta without knowing the account's calendar. If the calendar is changed later,
	// a period keeps its start, and later deltas give its new end.
	Periods *quota.Periods
	Once    Once
	Effect  Effect
	// Windows are those of the counter that change. They do not bear on history.
	Windows WindowSet
	// Joined says that the delta must be stored in the same record as the next. It is not stored.
	Joined bool
}

// Valid reports whether a table takes a delta that came from storage. A later
// release may write keys and effects that this one does not know.
func (d *Delta) Valid() bool {
	if d.isMark() {
		return d.Key == MarksKey
	}
	return d.Effect < Effects && ValidKey(d.Key) && (d.Effect != Overage || isBilled(d.Key))
}

// Billed returns the account and the meter whose history the delta changes, if there are any.
func (d *Delta) Billed() (account, meter string, ok bool) {
	if d.Effect == CounterOnly || d.isMark() || !isBilled(d.Key) {
		return "", "", false
	}
	return AccountOf(d.Key), MeterOf(d.Key), true
}

func (d *Delta) isMark() bool { return d.Effect == Marked || d.Effect == Unmarked }

// counterKey is the key of the counter that the delta changes, or empty.
func (d *Delta) counterKey() string {
	switch d.Effect {
	case Used, CounterOnly:
		return d.Key
	case Overage:
		return overageKey(d.Key)
	}
	return ""
}
