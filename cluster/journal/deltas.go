package journal

import (
	"fmt"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
)

const (
	// maxRecordBytes keeps every value under 1 MiB.
	maxRecordBytes = 1000 << 10
	// maxNumberBytes is the most that one delta's three numbers can take.
	maxNumberBytes = 2 + 6 + 9
	// maxClockLead is how far ahead of this replica's clock a delta may be dated.
	maxClockLead = 60
)

// encoder packs deltas into as few records as their size allows.
type encoder struct {
	records [][]byte
	open    journalv1.Deltas
	last    meter.Delta
}

func (e *encoder) add(deltas []meter.Delta) {
	for _, delta := range deltas {
		if delta.Amount == 0 || delta.Effect > meter.QuotaOnly {
			continue
		}
		if len(e.open.Accounts)+len(e.open.Amounts)*maxNumberBytes > maxRecordBytes {
			e.seal()
		}
		length := 0
		if delta.Key != e.last.Key {
			e.open.Accounts, length = append(e.open.Accounts, delta.Key...), len(delta.Key)
		}
		e.open.AccountLengths = append(e.open.AccountLengths, uint32(length))
		e.open.SecondSteps = append(e.open.SecondSteps, delta.Second-e.last.Second)
		e.open.Amounts = append(e.open.Amounts, delta.Amount)
		e.last = delta
	}
}

func (e *encoder) seal() {
	d := &e.open
	if len(d.Amounts) == 0 {
		return
	}
	value, err := record.Encode(d)
	if err != nil {
		panic(err) // only strings that are not UTF-8 fail to encode, and Deltas has none
	}
	e.records, e.last = append(e.records, value), meter.Delta{}
	d.Accounts, d.AccountLengths, d.SecondSteps, d.Amounts = d.Accounts[:0], d.AccountLengths[:0], d.SecondSteps[:0], d.Amounts[:0]
}

// finish returns the records so far. The encoder can be used again.
func (e *encoder) finish() [][]byte {
	e.seal()
	records := e.records
	e.records = nil
	return records
}

// decodeDeltas visits all of a record's deltas, or none. One from the far future
// counts as of now, or a replica with a wrong clock would stop the windows everywhere.
func decodeDeltas(value []byte, now int64, visit func(meter.Delta)) error {
	var d journalv1.Deltas
	if err := record.Decode(value, &d); err != nil {
		return err
	}
	if !wellFormed(&d) {
		return fmt.Errorf("%w: its columns do not agree", record.ErrDamaged)
	}
	accounts := string(d.Accounts)
	var account string
	var second int64
	for i, length := range d.AccountLengths {
		if length > 0 {
			account, accounts = accounts[:length], accounts[length:]
		}
		second += d.SecondSteps[i]
		delta := meter.Delta{Key: account, Second: max(second, 0), Amount: d.Amounts[i]}
		if second > now+maxClockLead {
			delta.Second = now
		}
		if meter.ValidKey(delta.Key) {
			visit(delta)
		}
	}
	return nil
}

func wellFormed(d *journalv1.Deltas) bool {
	total := 0
	for i, length := range d.AccountLengths {
		if length > uint32(meter.MaxKeyBytes) || i == 0 && length == 0 {
			return false
		}
		total += int(length)
	}
	return total == len(d.Accounts) && len(d.SecondSteps) == len(d.AccountLengths) && len(d.Amounts) == len(d.AccountLengths)
}

func addTo(table *meter.Table, now int64) func(meter.Delta) {
	return func(delta meter.Delta) { table.Add(delta, now) }
}
