package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/rank"
)

// Query chooses rows of history.
type Query struct {
	// Account is empty for all accounts.
	Account string
	// First and Last are both included.
	First, Last Day
	// ByMonth sums each account's days in a calendar month.
	ByMonth bool
	// OnlyDenied passes over the days on which an account had no denial, real or in shadow.
	OnlyDenied bool
	// After passes over the rows of the first day or month up to and including this account's.
	After string
	// Limit is the most rows to visit, or 0 for all.
	Limit int
}

// Each visits rows in the order of their day, or the first day of their month,
// and then of their account. It reads closed days from etcd as it goes, and open ones from the ledger.
func (a *Archive) Each(ctx context.Context, ledger *Ledger, q Query, visit func(period Day, row Row) error) error {
	open := ledger.open.Load()
	parts, err := a.parts(ctx, q.First, min(q.Last, open.closedThrough))
	if err != nil {
		return err
	}
	r := reader{etcd: a.config.Etcd, onlyDenied: q.OnlyDenied}
	var sources []*source
	if q.Account != "" {
		sources, err = r.sourcesOfAccount(ctx, parts, q.Account)
		if err != nil {
			return err
		}
	} else {
		for _, p := range parts {
			sources = append(sources, &source{day: p.day, chunks: p.chunks, next: p.chunks})
		}
	}
	periodOf := func(day Day) Day {
		if q.ByMonth {
			return day.firstOfMonth()
		}
		return day
	}
	for day, b := range open.books {
		if day < q.First || day > q.Last {
			continue
		}
		s := &source{day: day, book: b}
		if q.Account != "" {
			s.book, s.rows = nil, []Row{{q.Account, ledger.find(b, q.Account)}}
		}
		sources = append(sources, s)
	}
	slices.SortFunc(sources, func(a, b *source) int { return cmp.Compare(a.day, b.day) })

	for visited := 0; len(sources) > 0; {
		period, count := periodOf(sources[0].day), 0
		for ; count < len(sources) && periodOf(sources[count].day) == period; count++ {
			if period == periodOf(q.First) {
				sources[count].skipThrough(q.After)
			}
		}
		for {
			row, found, err := r.nextRow(ctx, sources[:count], q.Limit)
			if err != nil {
				return err
			}
			if !found {
				break
			}
			if row.Tally == (Tally{}) || !r.wants(row.Tally) {
				continue
			}
			if visited++; visited > q.Limit && q.Limit > 0 {
				return nil
			}
			if err := visit(period, row); err != nil {
				return err
			}
		}
		clear(sources[:count])
		sources = sources[count:]
	}
	return nil
}

// source gives the rows of one part, or of one open day, in the order of their accounts.
type source struct {
	day  Day
	rows []Row // read, and not yet taken
	// after is the account that further rows must follow.
	after string
	// book is an open day that has further rows.
	book *book
	// chunks is the prefix of a part that has further chunks, from the key next on.
	chunks, next string
	pageChunks   int64
}

func (s *source) skipThrough(account string) {
	s.after, s.next = account, s.chunks+account
	s.rows = slices.DeleteFunc(s.rows, func(row Row) bool { return row.Account <= account })
}

type reader struct {
	etcd       *clientv3.Client
	codec      codec
	onlyDenied bool
}

func (r *reader) wants(tally Tally) bool { return !r.onlyDenied || tally.Denied+tally.ShadowDenied > 0 }

// nextRow takes the rows of the first account that any of the sources has, and sums them.
func (r *reader) nextRow(ctx context.Context, sources []*source, wanted int) (sum Row, found bool, err error) {
	for _, s := range sources {
		for len(s.rows) == 0 && (s.book != nil || s.chunks != "") {
			if s.book != nil {
				r.readBook(s, wanted)
			} else if err := r.readChunks(ctx, s); err != nil {
				return Row{}, false, err
			}
		}
		if len(s.rows) > 0 && (!found || s.rows[0].Account < sum.Account) {
			sum.Account, found = s.rows[0].Account, true
		}
	}
	for _, s := range sources {
		if len(s.rows) > 0 && s.rows[0].Account == sum.Account {
			sum.add(s.rows[0].Tally)
			s.rows = s.rows[1:]
		}
	}
	return sum, found, nil
}

// readBook sorts only as many rows as a page is likely to need.
func (r *reader) readBook(s *source, wanted int) {
	if wanted > 0 {
		wanted++
	}
	first := rank.NewFirst(wanted, byAccount)
	s.book.each(func(row Row) {
		if r.wants(row.Tally) && row.Account > s.after {
			first.Add(row)
		}
	})
	if s.rows = first.Sorted(); wanted == 0 || len(s.rows) < wanted {
		s.book = nil
	} else {
		s.after = s.rows[wanted-1].Account
	}
}

// readChunks reads more at a time as it goes on, so that a short page stays cheap.
func (r *reader) readChunks(ctx context.Context, s *source) error {
	const maxPageChunks = 8
	s.pageChunks = min(max(2*s.pageChunks, 1), maxPageChunks)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	page, err := r.etcd.Get(ctx, s.next, clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.chunks)), clientv3.WithLimit(s.pageChunks))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	for _, kv := range page.Kvs {
		s.next = etcdclient.After(string(kv.Key))
		err := r.decode(kv, func(account []byte, tally Tally) {
			if r.wants(tally) && string(account) > s.after {
				s.rows = append(s.rows, Row{string(account), tally})
			}
		})
		if err != nil {
			return err
		}
	}
	if !page.More {
		s.chunks = ""
	}
	return nil
}

// sourcesOfAccount reads the one chunk of each part that may hold an account, many parts to a call.
func (r *reader) sourcesOfAccount(ctx context.Context, parts []part, account string) (sources []*source, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for batch := range slices.Chunk(parts, batchOps) {
		var reads []clientv3.Op
		for _, p := range batch {
			reads = append(reads, clientv3.OpGet(p.chunks+account, clientv3.WithRange(clientv3.GetPrefixRangeEnd(p.chunks)), clientv3.WithLimit(1)))
		}
		response, err := r.etcd.Txn(ctx).Then(reads...).Commit()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		}
		for i, p := range batch {
			for _, kv := range response.Responses[i].GetResponseRange().Kvs {
				err := r.decode(kv, func(candidate []byte, tally Tally) {
					if string(candidate) == account {
						sources = append(sources, &source{day: p.day, rows: []Row{{account, tally}}})
					}
				})
				if err != nil {
					return nil, err
				}
			}
		}
	}
	return sources, nil
}

func (r *reader) decode(kv *mvccpb.KeyValue, visit func(account []byte, tally Tally)) error {
	if err := r.codec.decode(kv.Value, visit); err != nil {
		return unreadable(kv.Key, err)
	}
	return nil
}
