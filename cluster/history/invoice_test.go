package history

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
)

// sold is what an account has, at all times. The empty id has what the unregistered ones do.
type sold struct {
	plan     string
	limits   quota.Limits
	calendar *quota.Calendar
}

type soldTo map[string]sold

func (s soldTo) IDs(from string) iter.Seq[string] {
	return slices.Values(slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(id string) bool { return id == "" || id < from }))
}

func (s soldTo) At(account string, _ int64) (string, quota.Limits, *quota.Calendar) {
	own, registered := s[account]
	if !registered {
		own = s[""]
	}
	return own.plan, own.limits, own.calendar
}

// AnnualMeters adds none to those of At, since no limit here ends by itself.
func (soldTo) AnnualMeters(string, quota.Period) []string { return nil }

// business is one replica's counters and history, with accounts that a test edits and a clock that it moves.
type business struct {
	*rig
	check    require.TestingT
	now      time.Time
	wrongBy  time.Duration
	accounts soldTo
	table    *counters.Table
	recorder *Recorder
	// folded is the ledger that a snapshot would read from the journal.
	folded *Ledger
}

func (r *rig) newBusiness(t require.TestingT, now time.Time) *business {
	_, err := r.config.Etcd.Delete(r.t.Context(), layout.History, clientv3.WithPrefix())
	require.NoError(t, err)
	r.ledger = NewLedger(registered)
	b := &business{rig: r, check: t, now: now, accounts: soldTo{"": {plan: "free"}}, folded: NewLedger(registered)}
	b.table = counters.NewTable(counters.Config{Account: func(id string) counters.Account {
		_, limits, calendar := b.accounts.At(id, 0)
		return counters.Account{Limits: limits, Calendar: calendar, Registered: true}
	}})
	steady := clock.New(func() time.Time { return b.now.Add(b.wrongBy) }, func() time.Duration { return b.now.Sub(now) })
	steady.Resume(now)
	b.recorder = &Recorder{Archive: r.Archive, Clock: steady, Accounts: func(context.Context) (Accounts, error) { return b.accounts, nil }}
	b.edit("", func(*sold) {})
	return b
}

func (b *business) edit(account string, change func(*sold)) {
	require.NoError(b.check, b.recorder.BeforeEdit(b.t.Context()))
	own := b.accounts[account]
	change(&own)
	b.accounts[account] = own
}

func (b *business) use(account, meter string, kind counters.Kind, cost int64) counters.Decision {
	_, limits, calendar := b.accounts.At(account, 0)
	decision := b.table.Decide(&counters.Request{
		Key: counters.MeterKey(account, "", meter), Limits: limits.Of(meter), Periods: calendar.Periods(b.now.Unix()), Kind: kind, Cost: cost,
	}, b.now.Unix())
	deltas := b.table.Drain(nil)
	b.ledger.Add(deltas...)
	b.folded.Add(deltas...)
	return decision
}

// fold closes the days that are over, and passes the others through an export as a snapshot does.
func (b *business) fold() {
	put := func(ctx context.Context, ops ...clientv3.Op) error {
		_, err := b.config.Etcd.Txn(ctx).Then(ops...).Commit()
		return err
	}
	name := strconv.FormatUint(rand.Uint64(), 36)
	commit, closedUntil, err := b.Close(b.t.Context(), Closing{Previous: name, Generation: name, Until: b.now.Unix(), Put: put}, b.folded)
	require.NoError(b.check, err)
	require.NoError(b.check, put(b.t.Context(), commit...))
	b.ledger = NewLedger(registered)
	b.ledger.Close(closedUntil)
	b.folded.Export(func(deltas []counters.Delta) { b.ledger.Add(deltas...) })
}

func (b *business) charges(q InvoiceQuery) (charges []InvoiceRow) {
	q.Now = b.now
	if q.Last == 0 {
		q.Last = LatestDay(b.now.Unix())
	}
	require.NoError(b.check, b.Invoice(b.t.Context(), b.ledger, b.accounts, q, func(charge InvoiceRow) error {
		charges = append(charges, charge)
		return nil
	}))
	return charges
}

func (b *business) invoice(q InvoiceQuery) (lines []string) {
	moment := func(second int64) string { return time.Unix(second, 0).UTC().Format("Jan 2 15h") }
	for _, c := range b.charges(q) {
		terms := "-"
		if c.HasTerms {
			terms = c.Plan + " " + quota.FormatAmount(c.Included)
		}
		if c.Incomplete {
			terms += " incomplete"
		}
		lines = append(lines, fmt.Sprintf("%s %s %s %s..%s %s: %d %d", c.Account, c.Meter, c.Window, moment(c.Start), moment(c.End), terms, c.Admitted, c.Overage))
	}
	return lines
}

func date(month time.Month, day int) time.Time {
	return time.Date(2028, month, day, 12, 0, 0, 0, time.UTC)
}

func dayOf(month time.Month, day int) Day { return DayOf(date(month, day).Unix()) }

func zone(t require.TestingT, name string) *time.Location {
	loaded, err := quota.LoadZone(name)
	require.NoError(t, err)
	return loaded
}

func monthly(meter string, amount, overage int64) quota.Limit {
	return quota.Limit{Meter: meter, Window: quota.Month, Amount: amount, Overage: overage}
}

func TestTheInvoice(t *testing.T) {
	r := newRig(t)
	t.Run("a closed month outlives every edit", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 20))
		b.edit("customer", func(s *sold) {
			*s = sold{"pro", quota.NewLimits(monthly("tokens", 100, 20), monthly("reports", 5, 0)), quota.NewCalendar(quota.Era{Zone: zone(t, "Asia/Tokyo"), Day: 17})}
		})
		b.use("customer", "tokens", counters.Charge, 115)
		b.use("stranger", quota.Requests, counters.Charge, 3)
		add(b.ledger, dayOf(1, 20), "only denied", 1, counters.Denied)
		b.now = time.Date(2028, 2, 16, 15, 0, 0, 0, time.UTC)
		b.use("customer", "tokens", counters.Charge, 7)
		closed := []string{
			"customer reports month Jan 16 15h..Feb 16 15h pro 5: 0 0",
			"customer tokens month Jan 16 15h..Feb 16 15h pro 100: 115 15",
			"stranger requests month Jan 1 00h..Feb 1 00h free unlimited: 3 0",
		}
		january := InvoiceQuery{First: dayOf(1, 31), Last: dayOf(1, 31)}
		require.Equal(t, closed, b.invoice(january))

		b.edit("customer", func(s *sold) { s.plan, s.limits = "max", quota.NewLimits(monthly("tokens", 900, 0)) })
		b.edit("", func(s *sold) { s.plan = "trial" })
		b.fold()
		require.Equal(t, closed, b.invoice(january))
		require.Equal(t, []string{closed[1]}, b.invoice(InvoiceQuery{Meter: "tokens", First: dayOf(2, 16), Last: dayOf(2, 16)}))
		require.Equal(t, []string{"customer tokens month Feb 16 15h..Mar 16 15h max 900: 7 0"}, b.invoice(InvoiceQuery{Account: "customer", First: dayOf(2, 17)}))

		delete(b.accounts, "customer")
		require.Equal(t, closed, b.invoice(january))
		require.Equal(t, []string{"customer tokens month Feb 16 15h..Mar 16 15h -: 7 0"}, b.invoice(InvoiceQuery{First: dayOf(2, 17)}))
	})

	t.Run("a deleted account's calls stay out of its closed month", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 4))
		b.edit("customer", func(s *sold) {
			*s = sold{plan: "pro", calendar: quota.NewCalendar(quota.Era{}, quota.Era{Since: b.now.Unix(), Day: 17})}
		})
		b.use("customer", quota.Requests, counters.Charge, 1)
		b.now = date(1, 17)
		b.edit("", func(*sold) {})
		delete(b.accounts, "customer")
		b.use("customer", quota.Requests, counters.Charge, 2)
		require.Equal(t, []string{
			"customer requests month Jan 1 00h..Jan 17 00h pro unlimited: 1 0", "customer requests month Jan 17 00h..Feb 1 00h -: 2 0",
		}, b.invoice(InvoiceQuery{}))
	})

	t.Run("an annual limit has a row for its whole year", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 20))
		b.edit("customer", func(s *sold) {
			*s = sold{plan: "pro", limits: quota.NewLimits(quota.Limit{Meter: "tokens", Window: quota.Year, Amount: 100, Overage: quota.Unlimited})}
		})
		for _, month := range []time.Month{1, 3, 6} {
			b.now = date(month, 20)
			b.use("customer", "tokens", counters.Charge, 40)
			b.fold()
		}
		require.Equal(t, []string{
			"customer tokens year Jan 1 00h..Jan 1 00h pro 100: 120 20", "customer tokens month Mar 1 00h..Apr 1 00h pro unlimited: 40 0",
		}, b.invoice(InvoiceQuery{First: dayOf(3, 1), Last: dayOf(3, 31)}))

		// Without its first month, the year is too low, and says so.
		r.space.Quota = 4 * 150
		defer func() { r.space.Quota = 1 << 31 }()
		require.NoError(t, b.Prune(t.Context(), b.now))
		require.Equal(t, []string{
			"customer tokens year Jan 1 00h..Jan 1 00h pro 100 incomplete: 80 20", "customer tokens month Jun 1 00h..Jul 1 00h pro unlimited: 40 0",
		}, b.invoice(InvoiceQuery{First: dayOf(6, 1)}))
		err := b.Invoice(t.Context(), b.ledger, b.accounts, InvoiceQuery{First: dayOf(1, 20), Last: dayOf(6, 1), Now: b.now}, nil)
		require.Equal(t, DeletedError{FirstKept: dayOf(1, 21)}, err)
	})

	t.Run("a year that a new billing date has lengthened is kept until it is billed", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 20))
		b.edit("customer", func(s *sold) { s.plan = "pro" })
		b.use("customer", "tokens", counters.Charge, 40)
		b.now = date(6, 17)
		b.edit("customer", func(s *sold) {
			s.limits = quota.NewLimits(quota.Limit{Meter: "tokens", Window: quota.Year, Amount: 100, Overage: quota.Unlimited})
			s.calendar = quota.NewCalendar(quota.Era{}, quota.Era{Since: b.now.Unix(), Month: time.June, Day: 17})
		})
		b.use("customer", "tokens", counters.Charge, 70)
		goTo := func(month time.Month, day int) {
			b.now = date(month, day)
			b.fold()
			require.NoError(t, b.recorder.CatchUp(t.Context()))
			require.NoError(t, b.Prune(t.Context(), b.now))
		}
		for month := time.July; month <= 12+time.July; month++ {
			goTo(month, 1)
		}
		lastDay := InvoiceQuery{First: dayOf(12+time.June, 16), Last: dayOf(12+time.June, 16)}
		require.Equal(t, []string{"customer tokens year Jan 1 00h..Jun 17 00h pro 100: 110 10"}, b.invoice(lastDay))
		goTo(12+time.September, 1)
		require.Equal(t, []string{"customer tokens year Jan 1 00h..Jun 17 00h pro 100 incomplete: 70 10"}, b.invoice(lastDay))
	})

	t.Run("a month from before terms were recorded has none", func(t *testing.T) {
		b := r.newBusiness(t, date(2, 2))
		add(b.ledger, dayOf(1, 5), "customer", 4, counters.Used)
		b.edit("customer", func(s *sold) { *s = sold{plan: "pro", limits: quota.NewLimits(monthly(quota.Requests, 9, 0))} })
		require.Equal(t, []string{
			"customer requests month Jan 1 00h..Feb 1 00h -: 4 0", "customer requests month Feb 1 00h..Mar 1 00h pro 9: 0 0",
		}, b.invoice(InvoiceQuery{}))
	})

	t.Run("an edit under a clock that is ahead closes no month for good", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 20))
		b.edit("customer", func(s *sold) { *s = sold{plan: "pro", limits: quota.NewLimits(monthly(quota.Requests, 9, 0))} })
		b.wrongBy = 40 * 24 * time.Hour
		b.edit("customer", func(s *sold) { s.plan = "max" })
		b.wrongBy = 0
		want := []string{"customer requests month Jan 1 00h..Feb 1 00h max 9: 0 0"}
		require.Equal(t, want, b.invoice(InvoiceQuery{}))
		require.NoError(t, b.recorder.CatchUp(t.Context()))
		b.now = date(2, 2)
		require.NoError(t, b.recorder.CatchUp(t.Context()))
		require.Equal(t, want, b.invoice(InvoiceQuery{Last: dayOf(1, 31)}))
	})

	t.Run("a replica that starts with its clock behind reopens no month", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 20))
		b.edit("customer", func(s *sold) { *s = sold{plan: "pro", limits: quota.NewLimits(monthly(quota.Requests, 9, 0))} })
		b.now = date(2, 1)
		b.edit("customer", func(s *sold) { s.plan = "max" })
		b.recorder.Clock = clock.New(func() time.Time { return date(1, 31) }, func() time.Duration { return 0 })
		b.recorder.Clock.Resume(date(1, 20))
		b.edit("customer", func(*sold) {})
		require.Equal(t, []string{"customer requests month Jan 1 00h..Feb 1 00h pro 9: 0 0"}, b.invoice(InvoiceQuery{Last: dayOf(1, 31)}))
	})

	t.Run("many accounts are read from any one on", func(t *testing.T) {
		b := r.newBusiness(t, date(1, 31))
		const accounts = 2*chunkRows + 9
		for i := range accounts {
			id := fmt.Sprintf("c%04d", i)
			b.accounts[id] = sold{plan: "pro"}
			b.use(id, quota.Requests, counters.Charge, 1)
			b.use(id, "tokens", counters.Charge, int64(i+1))
		}
		open := b.invoice(InvoiceQuery{})
		require.Len(t, open, 2*accounts)
		require.Equal(t, open[2*1500:], b.invoice(InvoiceQuery{From: "c1500"}))
		require.Equal(t, open[2*1500:][:2], b.invoice(InvoiceQuery{Account: "c1500"}))
		b.now = date(2, 2)
		b.edit("", func(*sold) {})
		b.fold()
		require.Equal(t, open, b.invoice(InvoiceQuery{}))
		require.Equal(t, open[2*1500:], b.invoice(InvoiceQuery{From: "c1500"}))
		require.Equal(t, open[2*1500:][:2], b.invoice(InvoiceQuery{Account: "c1500"}))
	})
}

// The twin knows nothing of periods. It keeps each call, and adds up those between the bounds that the invoice gives.
func TestDaysAddUpToPeriodsAndOverageIsCountedAsItHappens(t *testing.T) {
	r := newRig(t)
	var zones []*time.Location
	for _, name := range []string{"UTC", "Asia/Tokyo", "America/Los_Angeles", "Asia/Kathmandu", "Pacific/Kiritimati", "Pacific/Pago_Pago", "America/Santiago"} {
		zones = append(zones, zone(t, name))
	}
	rapid.Check(t, func(t *rapid.T) {
		b := r.newBusiness(t, date(1, 28))
		b.edit("customer", func(s *sold) { s.limits = quota.NewLimits(monthly("tokens", 50, 30)) })
		type call struct{ second, admitted, overage int64 }
		var calls []call
		eras, closed := []quota.Era{{}}, map[quota.Period]InvoiceRow{}
		usedIn := func(period quota.Period) (admitted, overage int64) {
			for _, c := range calls {
				if period.Contains(c.second) {
					admitted, overage = admitted+c.admitted, overage+c.overage
				}
			}
			return admitted, overage
		}

		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			b.now = b.now.Add(rapid.SampledFrom([]time.Duration{time.Second, 5 * time.Hour, 13 * time.Hour, 50 * time.Hour, 9 * 24 * time.Hour}).Draw(t, "pause"))
			own := b.accounts["customer"]
			switch rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				eras = append(eras, quota.Era{Since: b.now.Unix(), Zone: rapid.SampledFrom(zones).Draw(t, "zone"), Day: rapid.SampledFrom([]int{1, 2, 17, 31}).Draw(t, "day")})
				b.edit("customer", func(s *sold) { s.calendar = quota.NewCalendar(eras...) })
			case 1:
				limit := monthly("tokens", rapid.Int64Range(0, 90).Draw(t, "amount"), rapid.Int64Range(0, 40).Draw(t, "overage"))
				b.edit("customer", func(s *sold) { s.plan, s.limits = limit.String(), quota.NewLimits(limit) })
			case 2:
				b.fold()
				for _, charge := range b.charges(InvoiceQuery{}) {
					if charge.End <= b.now.Unix() {
						closed[charge.Period] = charge
					}
				}
			default:
				kind, cost := rapid.SampledFrom([]counters.Kind{counters.Charge, counters.ChargeLate}).Draw(t, "kind"), rapid.Int64Range(1, 45).Draw(t, "cost")
				used, _ := usedIn(own.calendar.Period(quota.Month, b.now.Unix()))
				limit := own.limits[0]
				require.Equal(t, kind == counters.ChargeLate || used+cost <= limit.Amount+limit.Overage, b.use("customer", "tokens", kind, cost).Allowed)
				if kind == counters.ChargeLate || used+cost <= limit.Amount+limit.Overage {
					calls = append(calls, call{b.now.Unix(), cost, max(min(used+cost, limit.Amount+limit.Overage)-max(used, limit.Amount), 0)})
				}
			}
		}

		var billed, inDays Tally
		end := date(1, 1).Add(-12 * time.Hour).Unix()
		for _, charge := range b.charges(InvoiceQuery{}) {
			require.Equal(t, end, charge.Start, "periods follow each other")
			admitted, overage := usedIn(charge.Period)
			require.Equal(t, [2]int64{admitted, overage}, [2]int64{charge.Admitted, charge.Overage})
			if earlier, wasClosed := closed[charge.Period]; wasClosed {
				require.Equal(t, earlier, charge)
				delete(closed, charge.Period)
			}
			end = charge.End
			billed.add(&Tally{Admitted: charge.Admitted, Overage: charge.Overage})
		}
		require.Empty(t, closed)
		require.Greater(t, end, b.now.Unix())
		for _, row := range b.read(t, Query{Meter: "tokens", Last: LatestDay(b.now.Unix())}) {
			inDays.add(&row.Tally)
		}
		require.Equal(t, billed, inDays)
	})
}
