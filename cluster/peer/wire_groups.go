package peer

import (
	"cmp"
	"math"
	"slices"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

const (
	// A batch that is just short of these can take the largest possible group, and
	// still be within the server's limit of 256 KiB on a message.
	maxBatchBytes = 56 << 10
	maxBatchIDs   = 512

	// These are the most bytes that a row takes, without its text.
	groupBytes, requestBytes, limitBytes = 40, 120, 28

	// sharedLists is how many of its latest lists of limits a batch searches for one to use again.
	sharedLists = 8
)

// batchWriter adds groups to a batch.
type batchWriter struct {
	batch *peerv1.ForwardRequest
	// peerStart is when the peer's clock read zero.
	peerStart time.Time
	bytes     int

	lists     [sharedLists]writtenLimits
	listCount int
}

type writtenLimits struct {
	limits   quota.Limits
	firstRow int
}

func newBatchWriter(batch *peerv1.ForwardRequest, peerStart time.Time) batchWriter {
	batch.Groups, batch.Requests, batch.Limits = peerv1.GroupsFromVTPool(), peerv1.RequestsFromVTPool(), peerv1.LimitsFromVTPool()
	return batchWriter{batch: batch, peerStart: peerStart}
}

func (w *batchWriter) full() bool { return w.bytes >= maxBatchBytes }

func (w *batchWriter) add(id int64, g *Group) {
	table, row := w.batch.Groups, len(w.batch.Groups.Id)
	table.Id = append(table.Id, id)
	put(&table.RequestCount, row, int64(len(g.Requests)))
	put(&table.Hops, row, int64(g.Hops))
	put(&table.Partial, row, g.Partial)
	put(&table.ExpiryMicros, row, g.Expiry.Sub(w.peerStart).Microseconds())
	if !g.WaitUntil.IsZero() {
		put(&table.WaitUntilMicros, row, max(g.WaitUntil.Sub(w.peerStart).Microseconds(), 1))
	}
	w.bytes += groupBytes
	for i := range g.Requests {
		w.addRequest(&g.Requests[i])
	}
}

func (w *batchWriter) addRequest(r *counters.Request) {
	table, row := w.batch.Requests, len(w.batch.Requests.KeyLength)
	table.Keys = append(table.Keys, r.Key...)
	table.KeyLength = append(table.KeyLength, int64(len(r.Key)))
	put(&table.Kind, row, int64(r.Kind))
	put(&table.Mode, row, int64(r.Mode))
	put(&table.Cost, row, r.Cost)
	put(&table.FirstLimit, row, int64(w.addLimits(r.Limits)))
	put(&table.LimitCount, row, int64(len(r.Limits)))
	put(&table.HasCalendar, row, r.Periods != nil)
	put(&table.ResetWindows, row, int64(r.Windows))
	put(&table.OnceId, row, r.Once.ID)
	put(&table.OnceUntil, row, r.Once.Until)
	if r.Receipt != (counters.Receipt{}) {
		table.Receipts = orEmpty(table.Receipts)
		putReceipt(table.Receipts, row, &r.Receipt)
	}
	w.bytes += requestBytes + len(r.Key)
}

// addLimits returns the first row of a list. Most accounts have one of a few plans, so most lists are there already.
func (w *batchWriter) addLimits(limits quota.Limits) (firstRow int) {
	for _, list := range w.lists[:min(w.listCount, sharedLists)] {
		if slices.Equal(list.limits, limits) {
			return list.firstRow
		}
	}
	table, firstRow := w.batch.Limits, len(w.batch.Limits.Window)
	for _, limit := range limits {
		row := len(table.Window)
		table.Window = append(table.Window, int64(limit.Window))
		if limit.Meter != quota.Requests {
			put(&table.Meter, row, limit.Meter)
		}
		put(&table.Amount, row, limit.Amount)
		put(&table.Overage, row, limit.Overage)
		w.bytes += limitBytes + len(limit.Meter)
	}
	w.lists[w.listCount%sharedLists] = writtenLimits{limits, firstRow}
	w.listCount++
	return firstRow
}

// readGroups decodes a whole batch into a few arrays. clockStart is when this replica's clock read zero.
// A group that only a later release could decide comes back answered, as NotUnderstood.
func readGroups(batch *peerv1.ForwardRequest, clockStart time.Time) ([]received, error) {
	table := batch.Groups
	if table == nil {
		return nil, nil
	}
	requests, err := readRequests(orEmpty(batch.Requests), readLimits(orEmpty(batch.Limits)))
	if err != nil {
		return nil, err
	}
	groups, decisions := make([]received, len(table.Id)), make([]counters.Decision, len(requests))
	timeAt := func(micros int64) time.Time { return clockStart.Add(time.Duration(micros) * time.Microsecond) }
	for i, id := range table.Id {
		count, hops := cell(table.RequestCount, i), cell(table.Hops, i)
		if !within(count, min(len(requests), MaxCounters)) || hops < 1 || hops > MaxHops {
			return nil, errMalformedBatch
		}
		g := &groups[i]
		g.id, g.Hops, g.Partial, g.Expiry = id, int(hops), cell(table.Partial, i), timeAt(cell(table.ExpiryMicros, i))
		if micros := cell(table.WaitUntilMicros, i); micros != 0 {
			g.WaitUntil = timeAt(micros)
		}
		g.Requests, g.Decisions = requests[:count:count], decisions[:count:count]
		requests, decisions = requests[count:], decisions[count:]
		if !understood(g.Requests) {
			g.result, g.answered = NotUnderstood, true
		}
	}
	return groups, nil
}

func readLimits(table *peerv1.Limits) quota.Limits {
	limits := make(quota.Limits, len(table.Window))
	for i, window := range table.Window {
		limits[i] = quota.Limit{Window: quota.Window(window), Meter: cmp.Or(cell(table.Meter, i), quota.Requests), Amount: cell(table.Amount, i), Overage: cell(table.Overage, i)}
	}
	return limits
}

func readRequests(table *peerv1.Requests, limits quota.Limits) ([]counters.Request, error) {
	requests, keys := make([]counters.Request, len(table.KeyLength)), string(table.Keys)
	// No second lies in these periods, so the table of counters looks up the account's own.
	var unknownPeriods *quota.Periods
	if len(table.HasCalendar) > 0 {
		unknownPeriods = &quota.Periods{}
	}
	for i, keyLength := range table.KeyLength {
		first, count := cell(table.FirstLimit, i), cell(table.LimitCount, i)
		kind, mode, windows := cell(table.Kind, i), cell(table.Mode, i), cell(table.ResetWindows, i)
		if !within(keyLength, len(keys)) || !within(first, len(limits)) || !within(count, len(limits)-int(first)) || !within(kind|mode|windows, math.MaxUint8) {
			return nil, errMalformedBatch
		}
		requests[i] = counters.Request{
			Key: keys[:keyLength], Limits: limits[first : first+count : first+count],
			Kind: counters.Kind(kind), Mode: counters.Mode(mode), Windows: counters.WindowSet(windows), Cost: cell(table.Cost, i),
			Receipt: receiptAt(table.Receipts, i), Once: counters.Once{ID: cell(table.OnceId, i), Until: cell(table.OnceUntil, i)},
		}
		if cell(table.HasCalendar, i) {
			requests[i].Periods = unknownPeriods
		}
		keys = keys[keyLength:]
	}
	return requests, nil
}

// understood reports whether this release can decide all the requests.
func understood(requests []counters.Request) bool {
	for i := range requests {
		r := &requests[i]
		if r.Kind >= counters.Kinds || r.Mode >= counters.Modes || r.Cost < 0 || !counters.ValidKey(r.Key) || !r.ValidLimits() {
			return false
		}
	}
	return true
}
