package history

import (
	"context"
	"errors"
	"slices"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/quota"
)

// Query chooses rows of history.
type Query struct {
	// Account is empty for all accounts, and Meter for all meters.
	Account, Meter string
	// First and Last are both included.
	First, Last Day
	// ByMonth sums each account's days in a calendar month. A row's Day is then the month's first.
	ByMonth bool
	// OnlyDenied passes over the days on which an account had no denial, real or in shadow.
	OnlyDenied bool
	// After passes over the rows of the first day or month up to and including this account's.
	After string
	// Limit is the most rows to visit, or 0 for all.
	Limit int
}

func (q Query) periodOf(day Day) Day {
	if q.ByMonth {
		return day.firstOfMonth()
	}
	return day
}

var errEnough = errors.New("the query has all its rows")

// Each visits rows in the order of their day, their account and their meter. It reads
// closed days from etcd as it goes, and open ones from the ledger.
func (a *Archive) Each(ctx context.Context, ledger *Ledger, q Query, visit func(Row) error) error {
	r := &reader{etcd: a.config.Etcd, account: q.Account, meter: q.Meter, onlyDenied: q.OnlyDenied}
	sources, err := a.daySources(ctx, r, ledger, q.First, q.Last)
	if err == nil && q.Account != "" {
		err = r.start(ctx, sources, q.Account)
	}
	visited := 0
	for err == nil && len(sources) > 0 {
		period, count, from := q.periodOf(sources[0].day), 0, ""
		for count < len(sources) && q.periodOf(sources[count].day) == period {
			count++
		}
		if period == q.periodOf(q.First) && q.After != "" {
			from = etcdclient.After(q.After)
		}
		var sums meterSums
		err = r.merge(ctx, sources[:count], from, sums.addAll, func(account string) error {
			for _, sum := range sums.inOrder() {
				if sum.Tally == (Tally{}) {
					continue
				}
				if err := visit(Row{Day: period, Account: account, Meter: sum.meter, Tally: sum.Tally}); err != nil {
					return err
				}
				visited++
				if visited == q.Limit {
					return errEnough
				}
			}
			sums = sums[:0]
			return nil
		})
		clear(sources[:count])
		sources = sources[count:]
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// meterSums is one account's tally of each meter.
type meterSums []meterSum

type meterSum struct {
	meter string
	Tally
}

// of returns a meter's tally, which it adds if there is none.
func (sums *meterSums) of(meter string) *Tally {
	for i := range *sums {
		if (*sums)[i].meter == meter {
			return &(*sums)[i].Tally
		}
	}
	*sums = append(*sums, meterSum{meter: meter})
	return &(*sums)[len(*sums)-1].Tally
}

func (sums *meterSums) addAll(rows []Row) {
	for i := range rows {
		sums.of(rows[i].Meter).add(&rows[i].Tally)
	}
}

func (sums *meterSums) inOrder() meterSums {
	slices.SortFunc(*sums, func(a, b meterSum) int { return quota.CompareMeters(a.meter, b.meter) })
	return *sums
}
