package limiter_test

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/test/limitertest"
	"example.com/rlsd/tiers/rules"
)

// fixture makes calls in the domain "api".
type fixture struct {
	*limitertest.Fixture
	t testing.TB
}

func newFixture(t testing.TB, edits ...func(*limiter.Config)) fixture {
	return fixture{limitertest.New(t, edits...), t}
}

func withRules(t testing.TB, descriptors string, edits ...func(*limiter.Config)) fixture {
	f := newFixture(t, edits...)
	f.SetRules(t, "domain: api\naccount_quota: true\ndescriptors:\n"+descriptors)
	return f
}

// newCall reads descriptors such as "account=acme,path=/". Among the entries,
// "+3" is the descriptor's own cost, "-3" a refund, and "@5" its own limit for a minute.
func newCall(stage limiter.Stage, descriptors ...string) *limiter.Call {
	call := &limiter.Call{Domain: []byte("api"), Stage: stage}
	for _, text := range descriptors {
		d := call.AddDescriptor()
		for part := range strings.SplitSeq(text, ",") {
			number, _ := strconv.ParseUint(part[1:], 10, 64)
			switch part[0] {
			case '+', '-':
				d.Cost, d.HasCost, d.Refund = number, true, part[0] == '-'
			case '@':
				d.Limit = rules.Limit{Requests: uint32(number), Window: quota.Minute}
			default:
				key, value, _ := strings.Cut(part, "=")
				d.Add([]byte(key), []byte(value))
			}
		}
	}
	return call
}

func (f fixture) at(stage limiter.Stage, descriptors ...string) *limiter.Verdict {
	return f.decide(newCall(stage, descriptors...))
}

func (f fixture) decide(call *limiter.Call) *limiter.Verdict {
	require.NoError(f.t, f.Decide(f.t.Context(), call))
	require.Len(f.t, call.Verdict.Statuses, len(call.Descriptors))
	return &call.Verdict
}

func withID(id string, call *limiter.Call) *limiter.Call {
	call.IdempotencyKey = func(context.Context, limiter.Stage) string { return id }
	return call
}

func (f fixture) call(descriptors ...string) *limiter.Verdict {
	return f.at(limiter.Unstated, descriptors...)
}

// admitted makes calls one after another, and counts those that pass.
func (f fixture) admitted(calls int, descriptors ...string) (passed int) {
	for range calls {
		if f.call(descriptors...).Outcome == limiter.Allowed {
			passed++
		}
	}
	return passed
}

// used looks, for free, at the tightest counter of a descriptor.
func (f fixture) used(descriptor string) int {
	return int(f.call(descriptor + ",+0").Statuses[0].State.Used)
}

func (f fixture) decisions(result string) int { return f.Metric(f.t, "rlsd_decisions_total", result) }

// limits reads texts such as "tokens=100/minute".
func limits(texts ...string) (parsed quota.Limits) {
	for _, text := range texts {
		limit, err := quota.ParseLimit(text)
		if err != nil {
			panic(err)
		}
		parsed = parsed.With(limit)
	}
	return parsed
}
