package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
)

// SharedName stands for the Shared counter in lists of accounts.
const SharedName = "(shared counter)"

// Ranked is an account's line in a list of the busiest or the most denied.
type Ranked = meter.Summary

// Usage asks the account's owner what it has used of each window.
func (c *Cluster) Usage(ctx context.Context, account string) ([meter.Windows]int64, error) {
	decision, err := c.takeUnlimited(ctx, account, meter.Look, 0)
	return decision.Used, err
}

// Reset refunds all of an account's usage. When it returns, this replica and the
// owner enforce that; the others do within the journal's lag.
func (c *Cluster) Reset(ctx context.Context, account string) error {
	_, err := c.takeUnlimited(ctx, account, meter.Refund, meter.Everything)
	return err
}

func (c *Cluster) takeUnlimited(ctx context.Context, account string, kind meter.Kind, cost int64) (meter.Decision, error) {
	if account == "" || len(account) > meter.MaxAccountBytes {
		return meter.Decision{}, nil // no counter has such an id
	}
	limits := meter.Limits{meter.Unlimited, meter.Unlimited, meter.Unlimited}
	return c.Take(ctx, &meter.Request{Account: account, Limits: limits, Kind: kind, Cost: cost, Registered: true}, c.config.Now())
}

// LastMinute is what the account used in each of the last 60 seconds, oldest first, by this replica's copy.
func (c *Cluster) LastMinute(account string) [60]int64 {
	return c.journal.Table().LastMinute(account, c.config.Now().Unix())
}

// Busiest lists the n accounts that have used most of a window, by this replica's copy.
func (c *Cluster) Busiest(window meter.Window, n int) []Ranked {
	return nameShared(c.journal.Table().Busiest(window, n, c.config.Now().Unix()))
}

// MostDenied lists the n accounts denied most often today. Denials are not in
// the journal, so it adds up the leaders of the replicas that answer.
func (c *Cluster) MostDenied(ctx context.Context, n int) []Ranked {
	ctx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
	defer cancel()
	// An account just short of the top on each replica may be in it overall.
	depth := 4 * n
	peers := c.reachablePeers()
	responses := make([]*peerv1.MostDeniedResponse, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() {
			responses[i], _ = p.client.MostDenied(c.toPeer(ctx, p), &peerv1.MostDeniedRequest{Count: uint32(depth)})
		})
	}
	table, now := c.journal.Table(), c.config.Now().Unix()
	denied := map[string]int64{}
	for _, summary := range table.MostDenied(depth, now) {
		denied[summary.Account] = summary.Denied
	}
	asking.Wait()
	for _, response := range responses {
		for _, entry := range response.GetEntries() {
			denied[string(entry.Account)] += entry.Denied
		}
	}

	ranking := make([]Ranked, 0, len(denied))
	for account, count := range denied {
		ranking = append(ranking, Ranked{Account: account, Used: table.Summary(account, now).Used, Denied: count})
	}
	slices.SortFunc(ranking, func(a, b Ranked) int {
		return cmp.Or(cmp.Compare(b.Denied, a.Denied), strings.Compare(a.Account, b.Account))
	})
	return nameShared(ranking[:min(n, len(ranking))])
}

func nameShared(ranking []Ranked) []Ranked {
	for i := range ranking {
		if ranking[i].Account == Shared {
			ranking[i].Account = SharedName
		}
	}
	return ranking
}
