package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
)

type report struct {
	Account string   `json:"account,omitempty"`
	Domain  string   `json:"domain,omitempty"`
	Allowed int      `json:"allowed"`
	Denied  int      `json:"denied"`
	Calls   []answer `json:"calls"`

	metersWithoutLimit []string
}

// answer describes the tightest window, of which a call with no limit has none.
type answer struct {
	Allowed bool `json:"allowed"`
	// Code is that of the JSON error, for a denial.
	Code         string `json:"code,omitempty"`
	ShadowDenied bool   `json:"shadow_denied,omitempty"`
	Rule         string `json:"rule,omitempty"`
	// Meter is left out for requests. OfKey says that the limit is the API key's own.
	Meter             string  `json:"meter,omitempty"`
	OfKey             bool    `json:"of_key,omitempty"`
	Window            string  `json:"window,omitempty"`
	Limit             *uint32 `json:"limit,omitempty"`
	Remaining         *uint32 `json:"remaining,omitempty"`
	RetryAfterSeconds int64   `json:"retry_after_seconds"`
	// Ticket is given if the call has reserved a cost.
	Ticket string `json:"ticket,omitempty"`
}

type descriptorStatus = ratelimitv3.RateLimitResponse_DescriptorStatus

// noteMeters remembers the meters that an allowed call named and that met no limit. That is the only
// sign of a meter that the server does not know, since Envoy's protocol has no way to say so.
func (r *report) noteMeters(request *ratelimitv3.RateLimitRequest, response *ratelimitv3.RateLimitResponse) {
	statuses := response.GetStatuses()
	if response.GetOverallCode() != ratelimitv3.RateLimitResponse_OK || len(statuses) != len(request.Descriptors) {
		return
	}
	for i, d := range request.Descriptors {
		for _, e := range d.Entries {
			if e.Key == limiter.MeterEntry && statuses[i].GetCurrentLimit() == nil && !slices.Contains(r.metersWithoutLimit, e.Value) {
				r.metersWithoutLimit = append(r.metersWithoutLimit, e.Value)
			}
		}
	}
}

func (r *report) add(response *ratelimitv3.RateLimitResponse) {
	fields := response.GetDynamicMetadata().GetFields()
	a := answer{
		Allowed: response.GetOverallCode() == ratelimitv3.RateLimitResponse_OK,
		Code:    fields["code"].GetStringValue(), ShadowDenied: fields["shadow_denied"].GetBoolValue(),
		Rule: fields["rule"].GetStringValue(), RetryAfterSeconds: int64(fields["retry_after_seconds"].GetNumberValue()),
		Ticket: fields["ticket"].GetStringValue(),
	}
	limited := slices.DeleteFunc(response.GetStatuses(), func(s *descriptorStatus) bool { return s.GetCurrentLimit() == nil })
	if len(limited) > 0 {
		tightest := slices.MinFunc(limited, compareRemaining)
		limit := tightest.GetCurrentLimit()
		a.describe(limit)
		a.Limit, a.Remaining = new(limit.GetRequestsPerUnit()), new(tightest.GetLimitRemaining())
	}
	if a.Allowed {
		r.Allowed++
	} else {
		r.Denied++
	}
	r.Calls = append(r.Calls, a)
}

// describe reads a limit's window, and the meter and the key that a name such as "key:tokens/day" adds to it.
func (a *answer) describe(limit *ratelimitv3.RateLimitResponse_RateLimit) {
	window := cmp.Or(quota.WindowFromEnvoy(int32(limit.GetUnit())), quota.Concurrent)
	a.Window = window.Times(limit.GetUnitMultiplier().GetValue()).String()
	if holder, isAccounts := strings.CutSuffix(limit.GetName(), a.Window); isAccounts {
		holder, a.OfKey = strings.CutPrefix(holder, "key:")
		if meter, isMeter := strings.CutSuffix(holder, "/"); isMeter {
			a.Meter = meter
		}
	}
}

// compareRemaining puts a descriptor that was denied first, then the one with the least left, then the longest wait.
func compareRemaining(a, b *descriptorStatus) int {
	return cmp.Or(cmp.Compare(b.GetCode(), a.GetCode()), cmp.Compare(a.GetLimitRemaining(), b.GetLimitRemaining()),
		cmp.Compare(b.GetDurationUntilReset().GetSeconds(), a.GetDurationUntilReset().GetSeconds()))
}

func (r *report) table(t *kit.Table) {
	headings := []any{"CALL", "RESULT", "WINDOW", "REMAINING", "RETRY AFTER", "NOTE"}
	columns := len(headings)
	if !slices.ContainsFunc(r.Calls, func(a answer) bool { return a.note() != "" }) {
		columns--
	}
	t.Row(headings[:columns]...)
	for i, a := range r.Calls {
		result, remaining, wait := "OK", "no limit", ""
		switch {
		case a.RetryAfterSeconds > 0:
			result, wait = "OVER_LIMIT", fmt.Sprintf("%ds", a.RetryAfterSeconds)
		case !a.Allowed:
			result, remaining = a.Code, ""
		}
		if a.Limit != nil {
			remaining = strings.TrimSpace(fmt.Sprintf("%s of %s %s", amountText(*a.Remaining), amountText(*a.Limit), a.Meter))
		}
		t.Row([]any{i + 1, result, a.Window, remaining, wait, a.note()}[:columns]...)
	}
	t.Line("%d allowed, %d denied", r.Allowed, r.Denied)
}

// amountText shows that an amount may be larger than Envoy's protocol can say.
func amountText(amount uint32) string {
	if amount == math.MaxUint32 {
		return fmt.Sprint(amount, "+")
	}
	return fmt.Sprint(amount)
}

func (a answer) note() string {
	var parts []string
	if a.ShadowDenied {
		parts = append(parts, "passed in shadow mode")
	}
	if a.OfKey {
		parts = append(parts, "the key's own limit")
	}
	if a.Ticket != "" {
		parts = append(parts, "reserved an estimate")
	}
	if a.Rule != "" {
		parts = append(parts, "over the rule "+a.Rule)
	}
	return strings.Join(parts, ", ")
}
