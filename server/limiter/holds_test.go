package limiter_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
)

const chatRules = `
- {key: rlsd.endpoint, value: POST /chat, reserve: {tokens: 200}}
- {key: rlsd.endpoint, value: POST /essay, reserve: {tokens: 5000}}
- {key: rlsd.endpoint, value: POST /unknown, reserve: {tokens: 0}}
- {key: rlsd.endpoint, value: POST /batch, reserve: {requests: 4}}
- {key: rlsd.endpoint, value: POST /reports, charge: {reports: 1, cents: 0}}
`

// withChat gives the account acme, whose key is "secret", some limits.
func withChat(t testing.TB, accountLimits ...string) fixture {
	f := withRules(t, chatRules)
	f.AddKey("secret", "acme")
	f.SetLimits("acme", limits(accountLimits...))
	return f
}

func firstCall(path string) *limiter.Call {
	return newCall(limiter.Before, facts("rlsd.key=secret", "POST", path)+",rlsd.reports_end=true")
}

func (f fixture) begin(path string) *limiter.Verdict { return f.decide(firstCall(path)) }

// secondCall takes entries such as "rlsd.cost=tokens=5".
func secondCall(ticket string, entries ...string) *limiter.Call {
	call := newCall(limiter.Before, "rlsd.ticket="+ticket)
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		call.Descriptors[0].Add([]byte(key), []byte(value))
	}
	return call
}

func (f fixture) end(ticket string, entries ...string) {
	require.Equal(f.t, limiter.Allowed, f.decide(secondCall(ticket, entries...)).Outcome)
}

func TestParallelRequestsCannotOverspend(t *testing.T) {
	f := withChat(t, "tokens=1000/month")
	var admitted atomic.Int64
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() {
			if call := firstCall("/chat"); f.Decide(t.Context(), call) == nil && call.Verdict.Outcome == limiter.Allowed {
				admitted.Add(1)
			}
		})
	}
	requests.Wait()
	require.Equal(t, []int{5, 5, 1000}, []int{int(admitted.Load()), f.Used("acme"), f.usedOf("tokens")})
}

func TestTheFirstReportOfAMeterSettlesIt(t *testing.T) {
	f := withChat(t, "tokens=1000/month")
	used := func() []int { return []int{f.usedOf("tokens"), f.usedOf("cents")} }
	ticket := f.begin("/chat").Ticket
	f.end(ticket)
	require.Equal(t, []int{200, 0}, used(), "with no cost the estimate stands")
	f.end(ticket, "rlsd.cost=tokens=many")
	require.Equal(t, []int{200, 0}, used(), "and so it does with a bad one")
	require.Equal(t, 1, f.Metric(t, "rlsd_cost_reports_total", "bad_cost"))
	require.Contains(t, f.Logs(), "tokens=many")

	f.end(ticket, "rlsd.cost=tokens=1500")
	require.Equal(t, []int{1500, 0}, used(), "even past the limit")
	f.end(ticket, "rlsd.cost=tokens=1, cents=6, cnets=7")
	f.end(ticket, "rlsd.cost=cents=9")
	f.end(ticket, "rlsd.reached=false")
	require.Equal(t, []int{1500, 6}, used())
	require.Equal(t, []int{1, 2}, []int{f.Metric(t, "rlsd_unknown_meters_total"), f.Metric(t, "rlsd_cost_reports_total", "repeated")})
	require.Equal(t, limiter.RateLimited, f.begin("/unknown").Outcome)
}

func TestACostIsSettledInTheWindowOfItsEstimate(t *testing.T) {
	f := withChat(t, "tokens=300/minute")
	ticket := f.begin("/chat").Ticket
	f.At(61)
	f.end(ticket, "rlsd.cost=tokens=900")
	require.Equal(t, limiter.Allowed, f.begin("/chat").Outcome)
	require.Equal(t, 1100, f.usedOf("tokens"))
}

func TestNoTicketOutlivesWhatTheCountersKeepForIt(t *testing.T) {
	var check tiers.Checker
	check.Settings(&tiersv1.Settings{SlotLifetimeSeconds: counters.SettlingSeconds + 1}, tiers.NewCatalog())
	require.ErrorContains(t, check.Err(), fmt.Sprint(counters.SettlingSeconds, " seconds"))
}

func TestAnEstimateAboveTheWholeLimitReservesWhatRemains(t *testing.T) {
	f := withChat(t, "tokens=1000/month")
	f.begin("/chat")
	ticket := f.begin("/essay").Ticket
	require.Equal(t, 1000, f.usedOf("tokens"))
	require.Equal(t, limiter.RateLimited, f.begin("/essay").Outcome)
	f.end(ticket, "rlsd.reached=false", "rlsd.cost=tokens=77")
	require.Equal(t, []int{200, 2}, []int{f.usedOf("tokens"), f.Used("acme")}, "a request that never reached the API gets its estimate back")
	f.end(f.begin("/unknown").Ticket, "rlsd.cost=tokens=7")
	require.Equal(t, 207, f.usedOf("tokens"))
}

func TestABadTicketChangesNothing(t *testing.T) {
	f := withChat(t, "tokens=1000/month")
	ticket := f.begin("/chat").Ticket
	require.Empty(t, f.begin("/listings").Ticket)
	refused := func(ticket, cause string) {
		err := f.Decide(t.Context(), secondCall(ticket, "rlsd.cost=tokens=0"))
		require.ErrorIs(t, err, limiter.ErrInvalid)
		require.ErrorContains(t, err, cause)
	}
	refused("made-up", "not one that this cluster gave out")
	refused(withChat(t).begin("/chat").Ticket, "not one that this cluster gave out")
	f.At(15 * 60)
	refused(ticket, "expired")
	require.Equal(t, []int{200, 3}, []int{f.usedOf("tokens"), f.Metric(t, "rlsd_cost_reports_total", "bad_ticket")})
}

func TestSlotsLimitTheRequestsInFlight(t *testing.T) {
	f := withChat(t, "3/concurrent", "reports=1/concurrent")
	f.SetSettings(func(s *tiers.Settings) { s.SlotLifetime = 30 * time.Second })
	inFlight := func(count int, path string) (tickets []string) {
		for range count {
			if verdict := f.begin(path); verdict.Outcome == limiter.Allowed {
				tickets = append(tickets, verdict.Ticket)
			}
		}
		return tickets
	}
	reports, others := inFlight(2, "/reports"), inFlight(4, "/listings")
	require.Equal(t, []int{1, 2, 3}, []int{len(reports), len(others), f.Used("acme")})
	require.EqualValues(t, 1, f.begin("/listings").Cause.Wait)

	f.end(others[0], "rlsd.cost=cents=1", "rlsd.ended=false")
	require.Empty(t, inFlight(1, "/listings"), "the API's own report frees no slot")
	f.end(others[0], "rlsd.cost=bad")
	f.end(others[0])
	require.Len(t, inFlight(2, "/listings"), 1, "freeing a slot again does nothing")

	f.At(30)
	require.Len(t, inFlight(4, "/listings"), 3, "slots free themselves")
	f.end(reports[0])
	require.Empty(t, inFlight(1, "/listings"), "freeing one that has lapsed does nothing")
}

func TestOnlyACallThatWillReportItsEndTakesASlot(t *testing.T) {
	f := withChat(t, "1/concurrent")
	for range 3 {
		verdict := f.at(limiter.Before, facts("rlsd.key=secret", "GET", "/"))
		require.Equal(t, []any{limiter.Allowed, ""}, []any{verdict.Outcome, verdict.Ticket})
	}
	require.Equal(t, 1, strings.Count(f.Logs(), "concurrent limit is not enforced"))
	require.NotEmpty(t, f.call("account=acme", "rlsd.reports_end=true").Ticket)
	require.Zero(t, f.Metric(t, "rlsd_unmatched_descriptors_total"))
}

func TestARetriedCallHoldsOnce(t *testing.T) {
	f := withChat(t, "1/concurrent", "tokens=300/month")
	first := f.decide(withID("r1", firstCall("/chat")))
	f.At(1)
	retry := f.decide(withID("r1", firstCall("/chat")))
	require.Equal(t, []any{limiter.Allowed, 1, 200}, []any{retry.Outcome, f.Used("acme"), f.usedOf("tokens")})
	f.end(retry.Ticket, "rlsd.cost=tokens=10")
	require.Equal(t, limiter.Allowed, f.decide(withID("r2", firstCall("/chat"))).Outcome)
	f.end(first.Ticket, "rlsd.cost=tokens=10")
	require.Equal(t, []any{limiter.RateLimited, 210}, []any{f.begin("/listings").Outcome, f.usedOf("tokens")}, "the two tickets count as one")
}

// hangsUp ends a call's context as soon as the counters have decided it.
type hangsUp struct {
	limiter.Counters
	cancel func()
}

func (h hangsUp) Decide(ctx context.Context, call *counters.Call, now time.Time) error {
	defer h.cancel()
	return h.Counters.Decide(ctx, call, now)
}

func TestACallerThatHasGoneHoldsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFixture(t, func(c *limiter.Config) { c.Counters = hangsUp{c.Counters, cancel} })
	f.AddKey("secret", "acme")
	f.SetLimits("acme", limits("1/concurrent"))
	require.ErrorIs(t, f.Decide(ctx, withID("r1", firstCall("/"))), context.Canceled)
	require.Zero(t, f.Used("acme"))
	require.Equal(t, limiter.Allowed, f.decide(withID("r1", firstCall("/"))).Outcome)
	require.Equal(t, limiter.RateLimited, f.begin("/").Outcome, "the retry took the slot")
}

func TestAnAbandonedCallGivesBackWhatItHeld(t *testing.T) {
	f := withChat(t, "2/concurrent", "tokens=1000/month")
	abandon := func(id, path string) {
		call := newCall(limiter.After, facts("rlsd.key=secret", "POST", path)+",rlsd.reports_end=true,rlsd.abandoned=true")
		verdict := f.decide(withID(id, call))
		require.Equal(t, []any{limiter.Allowed, ""}, []any{verdict.Outcome, verdict.Ticket})
	}
	f.decide(withID("kept", firstCall("/chat")))
	f.decide(withID("lost", firstCall("/chat")))
	for _, id := range []string{"denied", "lost", "lost", "never arrived", ""} {
		abandon(id, "/chat")
	}
	require.Equal(t, []int{1, 200}, []int{f.Used("acme"), f.usedOf("tokens")})
	require.Equal(t, []limiter.Outcome{limiter.Allowed, limiter.RateLimited}, []limiter.Outcome{f.begin("/").Outcome, f.begin("/").Outcome})

	f.decide(withID("never arrived", firstCall("/chat")))
	require.Equal(t, 200, f.usedOf("tokens"), "a call that its copy has overtaken takes nothing")

	f.SetLimits("acme", limits("9/minute"))
	abandon("holds nothing", "/")
	require.Equal(t, 2, f.Used("acme"))
}

func TestACallAndItsAbandonedCopyGiveBackOnlyOnce(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var meanwhile func()
	f := withRules(t, chatRules, func(c *limiter.Config) { c.Counters = hangsUp{c.Counters, func() { meanwhile() }} })
	f.AddKey("secret", "acme")
	meanwhile = func() {}
	f.decide(withID("kept", firstCall("/chat")))
	meanwhile = func() {
		meanwhile = cancel
		f.decide(withID("lost", newCall(limiter.After, facts("rlsd.key=secret", "POST", "/chat")+",rlsd.abandoned=true")))
	}
	require.ErrorIs(t, f.Decide(ctx, withID("lost", firstCall("/chat"))), context.Canceled)
	require.Equal(t, []int{1, 200}, []int{f.Used("acme"), f.usedOf("tokens")})
}

func TestInShadowModeATrueCostReplacesTheEstimateInItsColumn(t *testing.T) {
	f := withChat(t, "5/minute")
	f.EditGrant("acme", shadow)
	fitted, passed := f.begin("/batch").Ticket, f.begin("/batch").Ticket
	for range 2 {
		f.end(fitted, "rlsd.cost=requests=3")
		f.end(passed, "rlsd.cost=requests=9")
	}
	require.Equal(t, []int{3, 9}, []int{f.Used("acme"), f.Denials()[limitertest.Denial{Account: "acme", Shadow: true}]})
}

// Requests begin, and are reported on in any order and any number of times. The account and its key must agree with a plain list.
func TestHoldsAgreeWithANaiveModel(t *testing.T) {
	const budget, slots, estimate = 1000, 3, 200
	f, run := withRules(t, chatRules), 0
	rapid.Check(t, func(r *rapid.T) {
		run++
		account := fmt.Sprint("account", run)
		f.SetLimits(account, limits(fmt.Sprintf("tokens=%d/month", budget)))
		f.AddKey(account+"-key", account, limits(fmt.Sprint(slots, "/concurrent"), "tokens=99999/day")...)
		type request struct {
			ticket         string
			settled, ended bool
		}
		var requests []*request
		used, inFlight := 0, 0
		for range rapid.IntRange(1, 12).Draw(r, "steps") {
			if len(requests) == 0 || rapid.Bool().Draw(r, "begins") {
				verdict := f.at(limiter.Before, facts("rlsd.key="+account+"-key", "POST", "/chat")+",rlsd.reports_end=true")
				require.Equal(r, used+estimate <= budget && inFlight < slots, verdict.Outcome == limiter.Allowed)
				if verdict.Outcome == limiter.Allowed {
					requests, used, inFlight = append(requests, &request{ticket: verdict.Ticket}), used+estimate, inFlight+1
				}
				continue
			}
			chosen, ends := requests[rapid.IntRange(0, len(requests)-1).Draw(r, "request")], rapid.Bool().Draw(r, "ends")
			entries, cost := []string{fmt.Sprint("rlsd.ended=", ends)}, rapid.IntRange(-1, 600).Draw(r, "cost")
			if cost >= 0 {
				entries = append(entries, fmt.Sprint("rlsd.cost=tokens=", cost))
			}
			f.end(chosen.ticket, entries...)
			if cost >= 0 && !chosen.settled {
				chosen.settled, used = true, used+cost-estimate
			}
			if ends && !chosen.ended {
				chosen.ended, inFlight = true, inFlight-1
			}
		}
		got := map[string]int{}
		for _, limit := range f.at(limiter.Inquiry, "rlsd.key="+account+"-key").Limits {
			got[limit.Name()] = int(limit.Used)
		}
		require.Subset(r, got, map[string]int{"tokens/month": used, "key:tokens/day": used, "key:concurrent": inFlight})
	})
}
