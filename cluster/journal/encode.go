package journal

import (
	"cmp"
	"slices"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
)

const (
	// maxRecordBytes keeps every value under 1 MiB, with space left for a few joined deltas.
	maxRecordBytes = 960 << 10
	// These are the most that a delta's numbers, a mark's, and one set of periods can take.
	maxNumberBytes  = 2 + 6 + 9 + 1 + 1 + 3
	maxMarkBytes    = 8 + 10
	maxPeriodsBytes = 2 + 7*(1+6)
)

// encoder packs deltas into as few records as their size allows.
type encoder struct {
	// steady is written into each record, as the time by the steady clock.
	steady int64
	// maxBytes bounds each record. 0 means maxRecordBytes.
	maxBytes int

	records      [][]byte
	open         journalv1.Deltas
	periodPlaces map[quota.Periods]uint32
	last         counters.Delta
	// joined says that the next delta must go into the same record as the last.
	joined bool
}

func (e *encoder) add(deltas []counters.Delta) {
	for i := range deltas {
		delta := &deltas[i]
		if !e.joined && e.openBytes() > cmp.Or(e.maxBytes, maxRecordBytes) {
			e.seal()
		}
		e.joined = delta.Joined
		if delta.Amount != 0 || delta.Key == counters.MarksKey {
			e.addDelta(delta)
		}
	}
}

func (e *encoder) openBytes() int {
	d := &e.open
	return len(d.Keys) + len(d.Amounts)*maxNumberBytes + len(d.MarkIds)*maxMarkBytes + len(d.Periods)*maxPeriodsBytes
}

func (e *encoder) addDelta(delta *counters.Delta) {
	d, length := &e.open, 0
	if delta.Key != e.last.Key {
		d.Keys, length = append(d.Keys, delta.Key...), len(delta.Key)
	}
	d.KeyLengths = append(d.KeyLengths, uint32(length))
	d.SecondSteps = append(d.SecondSteps, delta.Second-e.last.Second)
	d.Amounts = append(d.Amounts, delta.Amount)
	d.Effects = append(d.Effects, byte(delta.Effect))
	d.Windows = append(d.Windows, byte(delta.Windows))
	d.PeriodPlaces = append(d.PeriodPlaces, e.placeOf(delta.Periods))
	if delta.Key == counters.MarksKey {
		d.MarkIds = append(d.MarkIds, delta.Once.ID)
		d.MarkLives = append(d.MarkLives, delta.Once.Until-delta.Second)
	}
	e.last = *delta
}

// placeOf lists each set of periods once in a record, since many accounts share one.
func (e *encoder) placeOf(p *quota.Periods) uint32 {
	if p == nil {
		return 0
	}
	if e.periodPlaces == nil {
		e.periodPlaces = map[quota.Periods]uint32{}
	}
	if e.periodPlaces[*p] == 0 {
		e.open.Periods = append(e.open.Periods, &journalv1.Periods{
			DayStart: p.Day.Start, DayEnd: p.Day.End, MonthStart: p.Month.Start, MonthEnd: p.Month.End,
			YearStart: p.Year.Start, YearEnd: p.Year.End, Date: p.Date,
		})
		e.periodPlaces[*p] = uint32(len(e.open.Periods))
	}
	return e.periodPlaces[*p]
}

func (e *encoder) seal() {
	d := &e.open
	if len(d.Amounts) == 0 {
		return
	}
	d.Effects, d.Windows, d.PeriodPlaces = unlessAllZero(d.Effects), unlessAllZero(d.Windows), unlessAllZero(d.PeriodPlaces)
	d.SteadyUnix = e.steady
	value, err := record.Encode(d)
	if err != nil {
		panic(err) // only strings that are not UTF-8 fail to encode, and Deltas has none
	}
	e.records, e.last, e.periodPlaces = append(e.records, value), counters.Delta{}, nil
	e.open = journalv1.Deltas{
		Keys: d.Keys[:0], KeyLengths: d.KeyLengths[:0], SecondSteps: d.SecondSteps[:0], Amounts: d.Amounts[:0],
		Effects: d.Effects[:0], Windows: d.Windows[:0], PeriodPlaces: d.PeriodPlaces[:0],
	}
}

func unlessAllZero[N byte | uint32](column []N) []N {
	if slices.Max(column) == 0 {
		return column[:0]
	}
	return column
}

// finish returns the records so far. The encoder can be used again.
func (e *encoder) finish() [][]byte {
	e.seal()
	records := e.records
	e.records = nil
	return records
}
