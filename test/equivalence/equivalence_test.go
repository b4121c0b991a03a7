// Package equivalence_test shows that three replicas answer, count and bill as one does.
package equivalence_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

func TestMain(m *testing.M) { limitertest.Main(m, 3) }

const everyKindOfRule = `
domain: api
account_quota: true
descriptors:
- {key: plain, rate_limit: {name: plain, unit: minute, requests_per_unit: 6}}
- {key: windows, rate_limits: [{unit: second, requests_per_unit: 4}, {unit: hour, requests_per_unit: 9}]}
- {key: shadow, shadow_mode: true, rate_limits: [{unit: minute, requests_per_unit: 2}, {unit: day, requests_per_unit: 5}]}
- {key: big, quota_mode: true, metadata: {model: big}, rate_limits: [{unit: minute, requests_per_unit: 2}, {unit: day, requests_per_unit: 1000}]}
- {key: small, quota_mode: true, metadata: {model: small}, rate_limit: {unit: hour, requests_per_unit: 5}}
- {key: trial, quota_mode: true, shadow_mode: true, rate_limit: {unit: minute, requests_per_unit: 1}}
- {key: instead, rate_limit: {unit: week, requests_per_unit: 8, replaces: [{name: plain}]}}
- {key: exempt, rate_limit: {unlimited: true}}
- {key: account, descriptors: [{key: model, rate_limit: {unit: minute, requests_per_unit: 7}}]}
- {key: auth, descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 2}}]}
- {key: remote_address, rate_limit: {unit: minute, requests_per_unit: 8}}
- {key: rlsd.endpoint, value: POST /chat, reserve: {tokens: 200}}
- {key: rlsd.endpoint, value: POST /essay, reserve: {tokens: 5000, requests: 2}}
- {key: rlsd.endpoint, value: POST /reports, charge: {reports: 1}}
`

// side is a cluster, with the tickets that it has given out.
type side struct {
	*limitertest.Fixture
	tickets []string
}

// pair is one replica and three, which get the same calls. Each random case has names
// of its own, since starting a cluster takes longer than a case does.
type pair struct {
	sides  [2]side
	tokyo  *quota.Calendar
	second int64
	prefix string
}

func newPair(t *testing.T) *pair {
	zone, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	p := &pair{
		sides: [2]side{{Fixture: limitertest.NewOn(t, 1)}, {Fixture: limitertest.NewOn(t, 3)}},
		tokyo: quota.NewCalendar(quota.Era{Zone: zone, Day: 3}),
	}
	for _, s := range p.sides {
		s.SetRules(t, everyKindOfRule)
	}
	return p
}

// wait moves the clocks. A day is closed minutes after it ends, which here may be
// the next instant, so the journals are written before a day ends.
func (p *pair) wait(seconds int64) {
	now := limitertest.Midnight + p.second
	dayEnds := now+seconds >= min(quota.Day.Period(now).End, p.tokyo.Period(quota.Day, now).End)
	p.second += seconds
	for _, s := range p.sides {
		if dayEnds {
			s.Cluster()
		}
		s.At(p.second)
	}
}

func limits(t require.TestingT, texts string) (parsed quota.Limits) {
	for text := range strings.FieldsSeq(texts) {
		limit, err := quota.ParseLimit(text)
		require.NoError(t, err)
		parsed = parsed.With(limit)
	}
	return parsed
}

func accountKinds() []string { return []string{"launch", "metered", "tokyo", "shadow"} }

func (p *pair) addAccounts(t require.TestingT) {
	metered := limits(t, "12/minute 3/concurrent reports=2/day tokens=500/minute tokens=900/month")
	metered = metered.With(quota.Limit{Meter: "tokens", Window: quota.Month, Amount: 300, Overage: 600})
	for i := range p.sides {
		s := &p.sides[i]
		s.tickets = nil
		s.SetLimits(p.prefix+"metered", metered)
		s.EditGrant(p.prefix+"tokyo", func(g *tiers.Grant) { g.Limits, g.Calendar = limits(t, "9/day tokens=700/day"), p.tokyo })
		s.EditGrant(p.prefix+"shadow", func(g *tiers.Grant) { g.Limits, g.Shadow = limits(t, "3/minute tokens=300/hour"), true })
		for _, kind := range accountKinds() {
			s.AddKey(p.prefix+kind+"-key", p.prefix+kind)
		}
		s.AddKey(p.prefix+"limited-key", p.prefix+"metered", limits(t, "4/minute 2/concurrent tokens=400/day")...)
	}
}

// descriptor is a limiter.Descriptor that can be sent twice. A call rewrites its own.
type descriptor struct {
	Entries         []string
	Cost            uint64
	HasCost, Refund bool
	OwnLimit        uint32
}

// step is a call. If Ticket is not 0, it is the second call for an earlier one.
type step struct {
	Descriptors []descriptor
	Cost        uint32
	Stage       limiter.Stage
	ID          string
	Ticket      int
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func (p *pair) drawDescriptor(t *rapid.T) (d descriptor) {
	account, value := "account="+p.prefix+pick(t, "account", accountKinds()...), "="+p.prefix+pick(t, "value", "a", "b")
	switch key := pick(t, "key", "account", "plain", "big", "model", "windows", "small", "shadow", "trial", "instead", "exempt", "own"); key {
	case "account":
		d.Entries = []string{account}
	case "model":
		d.Entries = []string{account, key + value}
	case "own":
		d.Entries, d.OwnLimit = []string{key + value}, 3
	default:
		d.Entries = []string{key + value}
	}
	if rapid.IntRange(0, 3).Draw(t, "has a cost") == 3 {
		d.HasCost, d.Cost, d.Refund = true, pick[uint64](t, "cost", 2, 0, 5, 50), rapid.Bool().Draw(t, "refund")
	}
	return d
}

func (p *pair) drawStep(t *rapid.T) (s step) {
	s.ID = pick(t, "id", "", "", p.prefix+"1", p.prefix+"2")
	switch pick(t, "kind", "descriptors", "descriptors", "facts", "facts", "ticket") {
	case "descriptors":
		s.Stage = pick(t, "stage", limiter.Unstated, limiter.Before, limiter.Unstated, limiter.After, limiter.Inquiry)
		s.Cost = pick[uint32](t, "cost", 1, 1, 3)
		s.Descriptors = rapid.SliceOfN(rapid.Custom(p.drawDescriptor), 1, 5).Draw(t, "descriptors")
	case "facts":
		s.Stage = limiter.Before
		facts := descriptor{Entries: []string{
			"rlsd.key=" + p.prefix + pick(t, "key", "metered", "limited", "tokyo", "shadow", "launch", "bad") + "-key",
			"remote_address=" + p.prefix + pick(t, "address", "a", "b"), "rlsd.method=POST",
			"rlsd.path=" + pick(t, "path", "/chat", "/reports", "/essay", "/other"), "rlsd.reports_end=" + pick(t, "reports", "true", "false"),
		}}
		s.Descriptors = append(rapid.SliceOfN(rapid.Custom(p.drawDescriptor), 0, 2).Draw(t, "descriptors"), facts)
	default:
		s.Ticket = rapid.IntRange(1, 4).Draw(t, "ticket")
		s.Descriptors = []descriptor{{Entries: []string{
			pick(t, "report", "rlsd.cost=tokens=50", "rlsd.cost=tokens=700, reports=1", "rlsd.reached=false", "rlsd.reached=true"),
		}}}
	}
	return s
}

// answer makes the call. It leaves out of the verdict what differs from cluster to cluster by design.
func (s *side) answer(t *rapid.T, step step) []any {
	call := &limiter.Call{Domain: []byte("api"), Cost: step.Cost, Stage: step.Stage}
	call.IdempotencyKey = func(context.Context, limiter.Stage) string { return step.ID }
	for _, from := range step.Descriptors {
		d := call.AddDescriptor()
		d.Cost, d.HasCost, d.Refund = from.Cost, from.HasCost, from.Refund
		if from.OwnLimit > 0 {
			d.Limit = rules.Limit{Requests: from.OwnLimit, Window: quota.Minute}
		}
		for _, entry := range from.Entries {
			key, value, _ := strings.Cut(entry, "=")
			d.Add([]byte(key), []byte(value))
		}
	}
	if step.Ticket > len(s.tickets) {
		return nil
	} else if step.Ticket > 0 {
		call.Descriptors[0].Add([]byte("rlsd.ticket"), []byte(s.tickets[len(s.tickets)-step.Ticket]))
	}
	if err := s.Decide(t.Context(), call); err != nil {
		require.ErrorIs(t, err, limiter.ErrInvalid)
		return []any{err.Error()}
	}

	verdict, rule := call.Verdict, ""
	if verdict.Ticket != "" {
		s.tickets = append(s.tickets, verdict.Ticket)
		verdict.Ticket = "one"
	}
	if verdict.Cause.Rule != nil {
		rule = verdict.Cause.Rule.ID
	}
	metadata := verdict.Metadata.AsMap()
	verdict.Cause.Rule, verdict.Metadata, verdict.Settings = nil, nil, nil
	return []any{verdict, rule, metadata}
}

func (p *pair) usage(s *side) map[string]counters.Totals {
	usage := map[string]counters.Totals{}
	for _, kind := range accountKinds() {
		for _, meter := range []string{quota.Requests, "tokens", "reports"} {
			usage[kind+" "+meter] = s.Usage(counters.MeterKey(p.prefix+kind, "", meter))
		}
	}
	return usage
}

func (p *pair) history(t *testing.T, s *side) (rows []history.Row) {
	query := history.Query{First: history.DayOf(limitertest.Midnight) - 1, Last: history.DayOf(limitertest.Midnight+p.second) + 1}
	require.NoError(t, s.Cluster().History(t.Context(), query, func(row history.Row) error {
		rows = append(rows, row)
		return nil
	}))
	return rows
}

func TestAnyCallsGiveTheSameAnswersUsageAndHistoryThroughThreeReplicasAsThroughOne(t *testing.T) {
	p, cases := newPair(t), 0
	one, three := &p.sides[0], &p.sides[1]
	// A difference ends the whole test. rapid could not shrink it, since the clocks do not go back for a replay.
	whole := t
	rapid.Check(t, func(t *rapid.T) {
		cases++
		p.prefix = fmt.Sprintf("case%d-", cases)
		p.addAccounts(t)
		var steps []step
		for range rapid.IntRange(20, 45).Draw(t, "calls") {
			if rapid.IntRange(0, 9).Draw(t, "waits") == 9 {
				p.wait(pick[int64](t, "pause", 1, 20, 60, 3600, 10_000))
			}
			step := p.drawStep(t)
			steps = append(steps, step)
			require.Equal(whole, one.answer(t, step), three.answer(t, step), "at second %d, after %+v", p.second, steps)
		}
		require.Equal(whole, p.usage(one), p.usage(three))
	})

	rows := p.history(t, one)
	require.Equal(t, rows, p.history(t, three))
	for name, has := range map[string]func(history.Row) bool{
		"denials":        func(row history.Row) bool { return row.Denied > 0 },
		"shadow denials": func(row history.Row) bool { return row.ShadowDenied > 0 },
		"overage":        func(row history.Row) bool { return row.Overage > 0 },
	} {
		require.True(t, slices.ContainsFunc(rows, has), "the calls led to no %s", name)
	}
}

func TestADenialByAQuotaRuleAtAnotherOwnerCostsTheAccountNothing(t *testing.T) {
	f := limitertest.New(t)
	f.SetRules(t, everyKindOfRule)
	// With ten accounts, some have another owner than the rule's counter.
	for i := range 10 {
		account, admitted := fmt.Sprint("account", i), 0
		for range 8 {
			call := &limiter.Call{Domain: []byte("api")}
			call.AddDescriptor().Add([]byte("account"), []byte(account))
			call.AddDescriptor().Add([]byte("big"), []byte(account+"'s model"))
			require.NoError(t, f.Decide(t.Context(), call))
			if call.Verdict.Outcome == limiter.Allowed {
				admitted++
			}
		}
		require.Equal(t, []int{2, 2}, []int{admitted, f.Used(account)})
	}
	f.Cluster().Ledger().EachDenied(func(row history.Row) { require.Equal(t, history.Tally{Admitted: 2, Denied: 6}, row.Tally) })
}
