package journal

import (
	"fmt"
	"slices"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
)

var errColumns = fmt.Errorf("%w: its columns do not agree", record.ErrDamaged)

// decoder reads records, and reuses its memory from one to the next.
type decoder struct {
	counters counters.Config
	deltas   []counters.Delta
	// steady is the time by the steady clock of the last record's writer, or 0.
	steady int64
	// redated says that the last record had deltas from the future.
	redated bool
}

func (j *Journal) newDecoder() *decoder { return &decoder{counters: j.config.Counters} }

// decode returns all of a record's deltas, or none. They are valid until its next call.
func (dec *decoder) decode(value []byte, now int64) ([]counters.Delta, error) {
	var d journalv1.Deltas
	dec.steady, dec.redated = 0, false
	if err := record.Decode(value, &d); err != nil {
		return nil, err
	}
	if !wellFormed(&d) {
		return nil, errColumns
	}
	dec.deltas, dec.steady = slices.Grow(dec.deltas[:0], len(d.Amounts)), d.SteadyUnix
	keys, periods := string(d.Keys), periodsOf(&d)
	var key string
	var second int64
	var marks int
	for i, length := range d.KeyLengths {
		if length > 0 {
			key, keys = keys[:length], keys[length:]
		}
		second += d.SecondSteps[i]
		delta := counters.Delta{
			Key: key, Second: second, Amount: d.Amounts[i], Periods: periods[orZero(d.PeriodPlaces, i)],
			Effect: counters.Effect(orZero(d.Effects, i)), Windows: counters.WindowSet(orZero(d.Windows, i)),
		}
		if key == counters.MarksKey {
			if marks == len(d.MarkIds) {
				return nil, errColumns
			}
			delta.Once = counters.Once{ID: d.MarkIds[marks], Until: second + d.MarkLives[marks]}
			marks++
		}
		if delta.Valid() {
			dec.deltas = append(dec.deltas, delta)
		}
	}
	dec.redated = dec.counters.Redate(dec.deltas, now)
	return dec.deltas, nil
}

// periodsOf lists a record's periods by their place, with nil for UTC's first.
func periodsOf(d *journalv1.Deltas) []*quota.Periods {
	periods := []*quota.Periods{nil}
	for _, p := range d.Periods {
		periods = append(periods, &quota.Periods{
			Day:   quota.Period{Start: p.DayStart, End: p.DayEnd},
			Month: quota.Period{Start: p.MonthStart, End: p.MonthEnd},
			Year:  quota.Period{Start: p.YearStart, End: p.YearEnd},
			Date:  p.Date,
		})
	}
	return periods
}

// orZero reads a column that may have been left out.
func orZero[N byte | uint32](column []N, i int) N {
	if len(column) == 0 {
		return 0
	}
	return column[i]
}

func wellFormed(d *journalv1.Deltas) bool {
	deltas, keyBytes := len(d.KeyLengths), 0
	for i, length := range d.KeyLengths {
		if length > uint32(counters.MaxKeyBytes) || i == 0 && length == 0 {
			return false
		}
		keyBytes += int(length)
	}
	for _, length := range []int{len(d.Effects), len(d.Windows), len(d.PeriodPlaces)} {
		if length != 0 && length != deltas {
			return false
		}
	}
	unlisted := func(place uint32) bool { return int(place) > len(d.Periods) }
	return keyBytes == len(d.Keys) && len(d.SecondSteps) == deltas && len(d.Amounts) == deltas &&
		len(d.MarkIds) == len(d.MarkLives) && !slices.ContainsFunc(d.PeriodPlaces, unlisted)
}
