package history

import (
	"container/heap"
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/quota"
)

const (
	// maxPageChunks is the most chunks of one part that are read at a time.
	maxPageChunks = 8
	// shardAccounts is how many accounts are read from a shard at a time. All of a book's shards then hold about a chunk.
	shardAccounts = chunkRows / bookShards
)

// source gives the rows of one part, of a book or one of its shards, or of the present terms, in
// the order of their accounts. It holds about a chunk of them at a time, so a report's memory
// does not grow with the number of accounts.
type source struct {
	day Day
	// months is the time that its rows' billing months cover.
	months quota.Period
	// load appends further rows, of accounts that are not before s.from, and moves s.from
	// past them. It appends all of an account's rows or none, and sets s.done at the end.
	load func(ctx context.Context, s *source) error
	from string
	done bool

	rows  []Row
	taken int

	// chunks is the prefix of a part's chunks, and page has those that are read and not yet decoded.
	chunks   string
	page     []*mvccpb.KeyValue
	lastPage bool
	pageSize int64
}

// head is the account of the next row, which seek must have found.
func (s *source) head() string { return s.rows[s.taken].Account }

// seek passes over the rows before an account, and reports whether any row is left.
func (s *source) seek(ctx context.Context, account string) (bool, error) {
	for {
		for s.taken < len(s.rows) && s.head() < account {
			s.taken++
		}
		if s.taken < len(s.rows) || s.done {
			return s.taken < len(s.rows), nil
		}
		s.rows, s.taken, s.from = s.rows[:0], 0, max(s.from, account)
		if err := s.load(ctx, s); err != nil {
			return false, err
		}
	}
}

// take returns an account's rows, if they are next. They are valid until the next seek.
func (s *source) take(account string) []Row {
	first := s.taken
	for s.taken < len(s.rows) && s.head() == account {
		s.taken++
	}
	return s.rows[first:s.taken]
}

// reader makes and merges the sources of one report.
type reader struct {
	etcd  *clientv3.Client
	codec codec
	// account, meter and onlyDenied choose rows as a Query's do.
	account, meter string
	onlyDenied     bool
}

func (r *reader) wants(row *Row) bool {
	return row.terms != nil || (r.meter == "" || row.Meter == r.meter) && (!r.onlyDenied || row.Denied+row.ShadowDenied > 0)
}

// daySources returns those of the days from first to last, oldest first. The closed
// days come from etcd, and the open ones from the ledger.
func (a *Archive) daySources(ctx context.Context, r *reader, ledger *Ledger, first, last Day) (sources []*source, err error) {
	open := ledger.open.Load()
	parts, err := a.dayParts(ctx, first, min(last, DayOf(open.closedUntil)-1))
	if err != nil {
		return nil, err
	}
	for _, p := range parts {
		// A part that closed later is one whose days this ledger still holds.
		if p.closes <= open.closedUntil {
			sources = append(sources, r.partSource(p))
		}
	}
	for id, b := range open.books {
		if first <= id.day && id.day <= last {
			sources = append(sources, r.bookSources(b)...)
		}
	}
	slices.SortFunc(sources, func(a, b *source) int { return int(a.day - b.day) })
	return sources, nil
}

// bookSources returns a source for each shard, unless the book can find the report's few rows directly.
func (r *reader) bookSources(b *book) (sources []*source) {
	months := b.months()
	whole := func(each func(visit func(Row))) []*source {
		return []*source{{day: b.day, months: months, load: func(_ context.Context, s *source) error {
			each(r.keepIn(s))
			slices.SortFunc(s.rows, byAccount)
			s.done = true
			return nil
		}}}
	}
	switch {
	case r.account != "" && r.meter != "" && r.account != Others:
		return whole(func(visit func(Row)) { b.eachOf(r.account, r.meter, visit) })
	case r.onlyDenied:
		return whole(b.eachDenied)
	}
	accounts := shardAccounts
	if r.account != "" {
		accounts = 1
	}
	for i := range b.shards {
		sources = append(sources, &source{day: b.day, months: months, load: func(_ context.Context, s *source) error {
			next := b.eachFrom(&b.shards[i], s.from, accounts, r.keepIn(s))
			s.from, s.done = next, next == "" || r.account != ""
			return nil
		}})
	}
	return sources
}

// keepIn returns a visitor that gives a source the rows that the report needs.
func (r *reader) keepIn(s *source) func(Row) {
	return func(row Row) {
		if row.Account >= s.from && (r.account == "" || row.Account == r.account) && r.wants(&row) {
			s.rows = append(s.rows, row)
		}
	}
}

func (r *reader) partSource(p part) *source {
	return &source{day: p.day, months: p.months, chunks: p.chunks, load: r.loadChunk}
}

func (r *reader) loadChunk(ctx context.Context, s *source) error {
	for len(s.page) > 0 && s.lastAccountOf(s.page[0]) < s.from {
		s.page = s.page[1:]
	}
	if len(s.page) == 0 {
		s.done = s.lastPage
		if s.done {
			return nil
		}
		return r.readPages(ctx, []*source{s})
	}
	chunk := s.page[0]
	err := r.codec.decode(s.day, chunk.Value, func(account []byte, row *Row) {
		if string(account) < s.from || r.account != "" && string(account) != r.account || !r.wants(row) {
			return
		}
		if last := len(s.rows) - 1; last >= 0 && s.rows[last].Account == string(account) {
			row.Account = s.rows[last].Account
		} else {
			row.Account = string(account)
		}
		s.rows = append(s.rows, *row)
	})
	if err != nil {
		return unreadable(chunk.Key, err)
	}
	s.from, s.done = etcdclient.After(s.lastAccountOf(chunk)), r.account != ""
	s.page[0], s.page = nil, s.page[1:]
	return nil
}

func (s *source) lastAccountOf(chunk *mvccpb.KeyValue) string {
	return string(chunk.Key[len(s.chunks):])
}

// readPages reads the next chunks of some parts, many parts to a call. It reads more of
// a part each time, so that a short report stays cheap.
func (r *reader) readPages(ctx context.Context, sources []*source) error {
	for batch := range slices.Chunk(sources, batchOps) {
		var reads []clientv3.Op
		for _, s := range batch {
			s.pageSize = min(max(2*s.pageSize, 1), maxPageChunks)
			reads = append(reads, clientv3.OpGet(s.chunks+s.from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.chunks)), clientv3.WithLimit(s.pageSize)))
		}
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		response, err := r.etcd.Txn(ctx).Then(reads...).Commit()
		cancel()
		if err != nil {
			return unreachable(err)
		}
		for i, s := range batch {
			page := response.Responses[i].GetResponseRange()
			s.page, s.lastPage = page.Kvs, !page.More
		}
	}
	return nil
}

// start reads the first chunk of each part among the sources, from an account on. That
// only saves calls to etcd: a source that has not been started reads for itself.
func (r *reader) start(ctx context.Context, sources []*source, from string) error {
	var unread []*source
	for _, s := range sources {
		if s.chunks != "" && s.pageSize == 0 {
			s.from = max(s.from, from)
			unread = append(unread, s)
		}
	}
	return r.readPages(ctx, unread)
}

// merge goes through the accounts of some sources in order, from an account on. It gives
// add each source's rows of an account, and then calls finish.
func (r *reader) merge(ctx context.Context, sources []*source, from string, add func([]Row), finish func(account string) error) error {
	from = max(from, r.account)
	if err := r.start(ctx, sources, from); err != nil {
		return err
	}
	var queue sourceHeap
	for _, s := range sources {
		if more, err := s.seek(ctx, from); err != nil {
			return err
		} else if more {
			queue = append(queue, s)
		}
	}
	for heap.Init(&queue); len(queue) > 0; {
		account := queue[0].head()
		for len(queue) > 0 && queue[0].head() == account {
			add(queue[0].take(account))
			if more, err := queue[0].seek(ctx, ""); err != nil {
				return err
			} else if more {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
		}
		if err := finish(account); err != nil {
			return err
		}
	}
	return nil
}

// sourceHeap has the source with the first account on top. An account's terms come before its usage.
type sourceHeap []*source

func (h sourceHeap) Len() int      { return len(h) }
func (h sourceHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *sourceHeap) Push(s any)   { *h = append(*h, s.(*source)) }

func (h sourceHeap) Less(i, j int) bool {
	a, b := &h[i].rows[h[i].taken], &h[j].rows[h[j].taken]
	order := strings.Compare(a.Account, b.Account)
	return order < 0 || order == 0 && a.terms != nil && b.terms == nil
}

func (h *sourceHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
