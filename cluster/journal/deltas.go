package journal

import (
	"fmt"
	"slices"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/meter"
)

const (
	// maxRecordBytes keeps every value under 1 MiB.
	maxRecordBytes = 1000 << 10
	// maxNumberBytes is the most that one delta's four numbers can take.
	maxNumberBytes = 2 + 6 + 9 + 1
)

// encoder packs deltas into as few records as their size allows.
type encoder struct {
	records [][]byte
	open    journalv1.Deltas
	last    meter.Delta
}

func (e *encoder) add(deltas []meter.Delta) {
	for _, delta := range deltas {
		if delta.Amount == 0 {
			continue
		}
		if len(e.open.Keys)+len(e.open.Amounts)*maxNumberBytes > maxRecordBytes {
			e.seal()
		}
		length := 0
		if delta.Key != e.last.Key {
			e.open.Keys, length = append(e.open.Keys, delta.Key...), len(delta.Key)
		}
		e.open.KeyLengths = append(e.open.KeyLengths, uint32(length))
		e.open.SecondSteps = append(e.open.SecondSteps, delta.Second-e.last.Second)
		e.open.Amounts = append(e.open.Amounts, delta.Amount)
		e.open.Effects = append(e.open.Effects, byte(delta.Effect))
		e.last = delta
	}
}

func (e *encoder) seal() {
	d := &e.open
	if len(d.Amounts) == 0 {
		return
	}
	if slices.Max(d.Effects) == byte(meter.Usage) {
		d.Effects = d.Effects[:0]
	}
	value, err := record.Encode(d)
	if err != nil {
		panic(err) // only strings that are not UTF-8 fail to encode, and Deltas has none
	}
	e.records, e.last = append(e.records, value), meter.Delta{}
	d.Keys, d.KeyLengths, d.SecondSteps, d.Amounts, d.Effects = d.Keys[:0], d.KeyLengths[:0], d.SecondSteps[:0], d.Amounts[:0], d.Effects[:0]
}

// finish returns the records so far. The encoder can be used again.
func (e *encoder) finish() [][]byte {
	e.seal()
	records := e.records
	e.records = nil
	return records
}

// decoder reads records, and reuses its memory from one to the next.
type decoder struct{ deltas []meter.Delta }

// decode returns all of a record's deltas, or none. They are valid until its next call.
func (dec *decoder) decode(value []byte, now int64) ([]meter.Delta, error) {
	var d journalv1.Deltas
	if err := record.Decode(value, &d); err != nil {
		return nil, err
	}
	if !wellFormed(&d) {
		return nil, fmt.Errorf("%w: its columns do not agree", record.ErrDamaged)
	}
	dec.deltas = slices.Grow(dec.deltas[:0], len(d.Amounts))
	keys := string(d.Keys)
	var key string
	var valid bool
	var second int64
	for i, length := range d.KeyLengths {
		if length > 0 {
			key, keys = keys[:length], keys[length:]
			valid = meter.ValidKey(key)
		}
		second += d.SecondSteps[i]
		delta := meter.Delta{Key: key, Second: second, Amount: d.Amounts[i]}.NoLaterThan(now)
		if len(d.Effects) > 0 {
			delta.Effect = meter.Effect(d.Effects[i])
		}
		// Format 1's shared counter has a key that is not valid, and a later release may add effects.
		if valid && delta.Effect < meter.Effects {
			dec.deltas = append(dec.deltas, delta)
		}
	}
	return dec.deltas, nil
}

func wellFormed(d *journalv1.Deltas) bool {
	total := 0
	for i, length := range d.KeyLengths {
		if length > uint32(meter.MaxKeyBytes) || i == 0 && length == 0 {
			return false
		}
		total += int(length)
	}
	return total == len(d.Keys) && len(d.SecondSteps) == len(d.KeyLengths) && len(d.Amounts) == len(d.KeyLengths) &&
		(len(d.Effects) == 0 || len(d.Effects) == len(d.KeyLengths))
}
