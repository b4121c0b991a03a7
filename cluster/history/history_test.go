package history

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/etcdtest"
)

// newYear is 1 January 2028.
const newYear Day = 21184

// rig is an archive on a real etcd. The accounts that start with "c" are registered.
type rig struct {
	*Archive
	t      testing.TB
	space  etcdspace.Space
	ledger *Ledger
}

func registered(account string) bool { return strings.HasPrefix(account, "c") }

func newRig(t testing.TB) *rig {
	r := &rig{t: t, space: etcdspace.Space{Bytes: 1, Quota: etcdspace.DefaultQuota}, ledger: NewLedger(registered)}
	r.Archive = NewArchive(Config{Etcd: etcdtest.Start(t), Space: func() etcdspace.Space { return r.space }, Log: slog.New(slog.DiscardHandler)})
	return r
}

func add(ledger *Ledger, day Day, account string, amount int64, effect counters.Effect) {
	ledger.Add(counters.Delta{Key: account, Second: day.Start().Unix() + 7, Amount: amount, Effect: effect})
}

// archive closes all the days of a ledger.
func (r *rig) archive(ledger *Ledger) {
	put := func(ctx context.Context, ops ...clientv3.Op) error {
		_, err := r.config.Etcd.Txn(ctx).Then(ops...).Commit()
		return err
	}
	for ledger.FirstClosing() != Never {
		until := (slices.Max(ledger.Days()) + 2).second() - 1
		commit, closedUntil, err := r.Close(r.t.Context(), Closing{Previous: rand.Text(), Generation: rand.Text(), Until: until, Put: put}, ledger)
		require.NoError(r.t, err)
		require.NoError(r.t, put(r.t.Context(), commit...))
		r.ledger.Close(max(r.ledger.ClosedUntil(), closedUntil))
	}
}

func (r *rig) read(t require.TestingT, q Query) (rows []Row) {
	require.NoError(t, r.Each(r.t.Context(), r.ledger, q, func(row Row) error {
		rows = append(rows, row)
		return nil
	}))
	return rows
}

func TestEveryQueryAgreesWithTheDeltas(t *testing.T) {
	r := newRig(t)
	// Two closings of the same days across a month's end, each of several chunks, and then two open days.
	var all []Row
	fill := func(ledger *Ledger, first, last Day, step int) *Ledger {
		for day := first; day <= last; day++ {
			for i := int(day % 3); i < 2*chunkRows+50; i += step {
				row := Row{Day: day, Account: "c" + strconv.Itoa(i), Meter: quota.Requests, Tally: Tally{Admitted: int64(i + step), Denied: int64(i % 100 / 99)}}
				add(ledger, day, row.Account, row.Admitted, counters.Used)
				add(ledger, day, row.Account, row.Denied, counters.Denied)
				all = append(all, row)
			}
		}
		return ledger
	}
	r.archive(fill(NewLedger(registered), newYear-2, newYear, 1))
	r.archive(fill(NewLedger(registered), newYear-1, newYear, 7))
	fill(r.ledger, newYear+1, newYear+2, 2)

	account := rapid.Map(rapid.IntRange(0, 2*chunkRows+60), func(i int) string { return "c" + strconv.Itoa(i) })
	rapid.Check(t, func(t *rapid.T) {
		q := Query{
			First: newYear + Day(rapid.IntRange(-3, 3).Draw(t, "first")), Last: newYear + Day(rapid.IntRange(-3, 3).Draw(t, "last")),
			Account: rapid.OneOf(rapid.Just(""), account).Draw(t, "account"), After: rapid.OneOf(rapid.Just(""), account).Draw(t, "after"),
			ByMonth: rapid.Bool().Draw(t, "by month"), OnlyDenied: rapid.Bool().Draw(t, "only denied"),
			Limit: rapid.SampledFrom([]int{0, 1, 30, chunkRows}).Draw(t, "limit"),
		}
		sums := map[string]Row{}
		for _, row := range all {
			period := q.periodOf(row.Day)
			if row.Day < q.First || row.Day > q.Last || q.Account != "" && row.Account != q.Account ||
				period == q.periodOf(q.First) && row.Account <= q.After || q.OnlyDenied && row.Denied == 0 {
				continue
			}
			key := strconv.Itoa(int(period)) + row.Account
			row.add(new(sums[key].Tally))
			row.Day = period
			sums[key] = row
		}
		var want []Row
		for _, key := range slices.Sorted(maps.Keys(sums)) {
			if q.Limit == 0 || len(want) < q.Limit {
				want = append(want, sums[key])
			}
		}
		require.True(t, slices.Equal(want, r.read(t, q)))
	})
}

func TestAReportHasTheAccountsThatCalledSinceTheLastReport(t *testing.T) {
	r := newRig(t)
	r.ledger.LimitUnregistered(64 << 10)
	var customers []string
	var admitted int64
	// The steps add a few accounts, more than the order has room for, and so many unregistered ids that some are summed.
	for _, step := range []struct {
		prefix string
		count  int
	}{{"c", 100}, {"c", 500}, {"c", 2 * spareKeys * bookShards}, {"x", 100}, {"x", 10_000}, {"c", 1}} {
		for range step.count {
			account := step.prefix + rand.Text()
			add(r.ledger, newYear, account, 1, counters.Used)
			admitted++
			if registered(account) {
				customers = append(customers, account)
			}
		}
		var listed []string
		var total int64
		for _, row := range r.read(t, Query{First: newYear, Last: newYear}) {
			total += row.Admitted
			if registered(row.Account) {
				listed = append(listed, row.Account)
			}
		}
		slices.Sort(customers)
		require.Equal(t, customers, listed)
		require.Equal(t, admitted, total)
	}
	require.Len(t, r.read(t, Query{Account: Others, First: newYear, Last: newYear}), 1)
}

func TestAFloodOfUnregisteredIDsIsSummedIntoOneRow(t *testing.T) {
	r, ledger := newRig(t), NewLedger(registered)
	add(ledger, newYear, "customer", 1, counters.Used)
	add(ledger, newYear, "regular", 50, counters.Used)
	const flood = 150_000
	padding := strings.Repeat("x", 240)
	for i := range flood {
		add(ledger, newYear, strconv.Itoa(i)+padding, 2, counters.Used)
	}
	inMemory := 0
	for _, b := range ledger.open.Load().books {
		b.eachLine(func(l *line) { inMemory += len(l.key) })
	}
	require.Less(t, inMemory, openDayBytes)

	r.archive(ledger)
	admitted := map[string]int64{}
	for _, row := range r.read(t, Query{First: newYear, Last: newYear}) {
		admitted[row.Account] = row.Admitted
	}
	ownRows := int64(len(admitted) - 3)
	require.Equal(t, []int64{1, 50, 2 * (flood - ownRows)}, []int64{admitted["customer"], admitted["regular"], admitted[Others]})
	require.Less(t, ownRows*240, r.budget()/unregisteredShare)
}

func (r *rig) storedDays() (first Day, count int) {
	days, _, err := r.days(r.t.Context())
	require.NoError(r.t, err)
	chunks, err := r.config.Etcd.Get(r.t.Context(), layout.HistoryChunks, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(r.t, err)
	require.EqualValues(r.t, len(days), chunks.Count)
	return days[0].day, len(days)
}

func (r *rig) archiveDays(count Day) {
	ledger := NewLedger(registered)
	for day := newYear; day < newYear+count; day++ {
		add(ledger, day, "customer", 1, counters.Used)
	}
	r.archive(ledger)
}

func TestFourHundredDaysAreKeptWhateverTheClockSays(t *testing.T) {
	r := newRig(t)
	r.archiveDays(KeptDays + 3)
	require.NoError(t, r.Prune(t.Context(), (newYear+KeptDays+3).Start()))
	first, count := r.storedDays()
	require.Equal(t, []any{newYear + 3, KeptDays}, []any{first, count})

	require.NoError(t, r.Prune(t.Context(), (newYear+100*KeptDays).Start()))
	_, count = r.storedDays()
	require.Equal(t, KeptDays-1, count)
}

func TestTheProjectionPassesTheBudgetLongBeforeTheOldestDaysGo(t *testing.T) {
	r := newRig(t)
	r.archiveDays(10)
	require.NoError(t, r.Measure(t.Context()))
	dayBytes := int64(testutil.ToFloat64(r.bytes)) / 10
	require.EqualValues(t, KeptDays*dayBytes, testutil.ToFloat64(r.projected))

	for _, step := range []struct {
		space etcdspace.Space
		kept  int
	}{
		{etcdspace.Space{Bytes: 1, Quota: 4 * 10 * dayBytes}, 10},
		{etcdspace.Space{Quota: 4}, 10}, // not yet measured
		{etcdspace.Space{Bytes: 1, Quota: 4 * 6 * dayBytes}, 6},
	} {
		r.space = step.space
		require.NoError(t, r.Prune(t.Context(), (newYear+10).Start()))
		first, count := r.storedDays()
		require.Equal(t, []any{newYear + Day(10-step.kept), step.kept}, []any{first, count})
	}
}

func TestADamagedChunkFailsTheReadByName(t *testing.T) {
	r := newRig(t)
	r.archiveDays(1)
	chunks, err := r.config.Etcd.Get(t.Context(), layout.HistoryChunks, clientv3.WithPrefix())
	require.NoError(t, err)
	key := string(chunks.Kvs[0].Key)
	_, err = r.config.Etcd.Put(t.Context(), key, "x")
	require.NoError(t, err)
	for _, account := range []string{"", "customer"} {
		err := r.Each(t.Context(), r.ledger, Query{Account: account, First: newYear, Last: newYear}, nil)
		require.ErrorIs(t, err, record.ErrDamaged)
		require.ErrorContains(t, err, key)
	}
}

func FuzzChunksSurviveEncodingAndNoBytesBreakTheDecoder(f *testing.F) {
	f.Add("acme", "acme-2", int64(-3), []byte{record.Version, 0x0a, 0x02, 0x03, 0x00})
	f.Fuzz(func(t *testing.T, first, second string, amount int64, body []byte) {
		if len(first+second) > counters.MaxAccountBytes {
			t.Skip()
		}
		var c codec
		want := []Row{
			{Day: newYear, Account: first, Meter: quota.Requests, Tally: Tally{amount, 1, 0, 0, 2}, month: quota.Month.Period(newYear.second())},
			{Day: newYear, Account: second, Meter: "tokens", Tally: Tally{0, amount, -amount, 3, 0}, month: quota.Period{Start: amount, End: 7}},
		}
		value, err := c.encode(newYear, want)
		require.NoError(t, err)
		var got []Row
		require.NoError(t, c.decode(newYear, value, func(account []byte, row *Row) {
			row.Account = string(account)
			got = append(got, *row)
		}))
		require.Equal(t, want, got)
		_ = c.decode(newYear, record.Seal(slices.Clone(body)), func([]byte, *Row) {})
	})
}
