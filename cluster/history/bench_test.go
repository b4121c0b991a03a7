package history

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

// BenchmarkADaysSize shows how near 400 days of 100,000 accounts on one meter come to history's default budget.
func BenchmarkADaysSize(b *testing.B) {
	zones := []string{
		"UTC", "Europe/Berlin", "Europe/Athens", "Asia/Kolkata", "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney",
		"America/Sao_Paulo", "America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles",
	}
	for _, test := range []struct{ dates, zones int }{{1, 1}, {28, 1}, {28, len(zones)}} {
		b.Run(strconv.Itoa(test.dates)+" billing dates in "+strconv.Itoa(test.zones)+" zones", func(b *testing.B) {
			var calendars []*quota.Calendar
			for i := range test.dates * test.zones {
				calendars = append(calendars, quota.NewCalendar(quota.Era{Day: 1 + i/test.zones, Zone: zone(b, zones[i%test.zones])}))
			}
			r, noon := newRig(b), date(3, 10).Unix()
			for b.Loop() {
				business, random := r.newBusiness(b, date(3, 12)), rand.New(rand.NewPCG(1, 2))
				for range 100_000 {
					id := "c"
					for range 12 {
						id += string("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"[random.IntN(62)])
					}
					delta := counters.Delta{Key: id, Second: noon, Amount: 1 + random.Int64N(7200), Periods: calendars[random.IntN(len(calendars))].Periods(noon)}
					business.folded.Add(delta)
					if random.IntN(10) == 0 {
						delta.Effect, delta.Amount = counters.Denied, 1+random.Int64N(500)
						business.folded.Add(delta)
					}
				}
				business.fold()
			}
			require.NoError(b, r.Measure(b.Context()))
			b.ReportMetric(KeptDays*testutil.ToFloat64(r.bytes)/1e6, "history-MB")
			b.ReportMetric(float64(r.budget())/1e6, "budget-MB")
		})
	}
}

// BenchmarkPagedInvoice reads today's usage of three meters, 1,000 rows at a time. The time for a row should not grow with the accounts.
func BenchmarkPagedInvoice(b *testing.B) {
	meters, errPageFull := []string{quota.Requests, "tokens", "reports"}, errors.New("the page is full")
	for _, accounts := range []int{25_000, 100_000, 400_000} {
		b.Run(strconv.Itoa(accounts)+" accounts", func(b *testing.B) {
			business := newRig(b).newBusiness(b, date(3, 10))
			for i := range accounts {
				for _, meter := range meters {
					business.ledger.Add(counters.Delta{Key: counters.MeterKey("c"+strconv.Itoa(i), "", meter), Second: business.now.Unix(), Amount: 1})
				}
			}
			for b.Loop() {
				q := InvoiceQuery{Last: LatestDay(business.now.Unix()), Now: business.now}
				for err := errPageFull; err != nil; {
					require.ErrorIs(b, err, errPageFull)
					var rows int
					err = business.Invoice(b.Context(), business.ledger, business.accounts, q, func(row InvoiceRow) error {
						q.From, rows = row.Account, rows+1
						if rows > 1000 {
							return errPageFull
						}
						return nil
					})
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*accounts*len(meters)), "ns/row")
		})
	}
}
