package answer

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
)

// maxStructuredInteger is the largest number that a structured header may hold (RFC 9651).
const maxStructuredInteger = 999_999_999_999_999

// HeaderStyle chooses the quota headers. It can be a flag's value.
type HeaderStyle string

const (
	// IETF is RateLimit-Policy for every limit, and RateLimit for the binding limit of each meter.
	IETF HeaderStyle = "ietf"
	// XRateLimit is X-RateLimit-{Minute,Hour,...}-{Limit,Remaining,Reset}, and the minute's again with no window.
	XRateLimit HeaderStyle = "x-ratelimit"
	// NoHeaders is none.
	NoHeaders HeaderStyle = "none"
)

func (h HeaderStyle) String() string { return string(h) }

// Type names the values in --help.
func (HeaderStyle) Type() string { return "style" }

// Set takes one of the three styles.
func (h *HeaderStyle) Set(value string) error {
	if !slices.Contains([]HeaderStyle{IETF, XRateLimit, NoHeaders}, HeaderStyle(value)) {
		return errors.New("use ietf, x-ratelimit or none")
	}
	*h = HeaderStyle(value)
	return nil
}

// quotaHeaders leaves out unlimited windows, since neither style can express one.
func (a *Answer) quotaHeaders(verdict *limiter.Verdict, style HeaderStyle) {
	switch style {
	case IETF:
		a.ietfHeaders(verdict)
	case XRateLimit:
		a.xHeaders(verdict)
	case NoHeaders:
	}
}

func (a *Answer) ietfHeaders(verdict *limiter.Verdict) {
	text := a.text
	for i := range verdict.Limits {
		if limit := &verdict.Limits[i]; limit.Binding && limit.Limited() {
			text = appendItem(text, len(text) > len(a.text), limit.Name())
			text = appendParameter(appendParameter(text, ";r=", limit.Remaining), ";t=", limit.Reset)
		}
	}
	if len(text) > len(a.text) {
		a.Headers = append(a.Headers, Header{Name: "RateLimit-Policy", Value: a.policy.of(verdict)})
		a.add("RateLimit", text)
	}
}

// policy keeps the last RateLimit-Policy, since most accounts share a few plans.
type policy struct {
	limits []limiter.LimitState
	// No window changes its length while the periods and the UTC day stay the same.
	periods *quota.Periods
	day     int64
	text    []byte
}

func (p *policy) of(verdict *limiter.Verdict) []byte {
	day := verdict.Now / quota.DaySeconds
	if day == p.day && verdict.Periods == p.periods && p.describes(verdict.Limits) {
		return p.text
	}
	p.limits, p.periods, p.day, p.text = append(p.limits[:0], verdict.Limits...), verdict.Periods, day, p.text[:0]
	for i := range p.limits {
		limit := &p.limits[i]
		if !limit.Limited() {
			continue
		}
		p.text = appendParameter(appendItem(p.text, len(p.text) > 0, limit.Name()), ";q=", limit.Enforced())
		if limit.Window == quota.Concurrent {
			p.text = append(p.text, `;qu="concurrent-requests"`...)
		} else {
			period := verdict.Periods.Of(limit.Window, verdict.Now)
			p.text = appendParameter(p.text, ";w=", period.End-period.Start)
		}
	}
	return p.text
}

func (p *policy) describes(limits []limiter.LimitState) bool {
	same := len(limits) == len(p.limits)
	for i := 0; same && i < len(limits); i++ {
		same = limits[i].Limit == p.limits[i].Limit && limits[i].OfKey == p.limits[i].OfKey
	}
	return same
}

// appendItem starts an item of a list, such as "minute";r=3;t=17.
func appendItem(text []byte, followsAnother bool, name string) []byte {
	if followsAnother {
		text = append(text, ", "...)
	}
	return append(append(append(text, '"'), name...), '"')
}

func appendParameter(text []byte, name string, value int64) []byte {
	return strconv.AppendInt(append(text, name...), min(value, maxStructuredInteger), 10)
}

// xHeaders adds the X-RateLimit headers. The three whose names have no window, such as
// X-RateLimit-Limit, describe the rule that denied the request. If no rule did, they describe the
// account's requests a minute.
func (a *Answer) xHeaders(verdict *limiter.Verdict) {
	byRule := verdict.Outcome == limiter.RateLimited && verdict.Cause.Rule != nil
	for i := range verdict.Limits {
		limit := &verdict.Limits[i]
		if byRule && limit.Binding || !byRule && isUsual(limit) && limit.Window == quota.Minute {
			a.addXHeaders([3]string{"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset"}, limit, verdict.Now)
		}
		if !byRule {
			a.addXHeaders(xHeaderNames(limit), limit, verdict.Now)
		}
	}
}

func isUsual(limit *limiter.LimitState) bool { return limit.Meter == quota.Requests && !limit.OfKey }

func (a *Answer) addXHeaders(names [3]string, limit *limiter.LimitState, now int64) {
	if limit.Limited() {
		a.addNumber(names[0], limit.Enforced())
		a.addNumber(names[1], limit.Remaining)
		a.addNumber(names[2], now+limit.Reset)
	}
}

// xHeaderNames gives names such as X-RateLimit-Tokens-Month-Limit. The commonest are spelt out, so that they allocate nothing.
func xHeaderNames(limit *limiter.LimitState) [3]string {
	switch {
	case isUsual(limit) && limit.Window == quota.Minute:
		return [3]string{"X-RateLimit-Minute-Limit", "X-RateLimit-Minute-Remaining", "X-RateLimit-Minute-Reset"}
	case isUsual(limit) && limit.Window == quota.Hour:
		return [3]string{"X-RateLimit-Hour-Limit", "X-RateLimit-Hour-Remaining", "X-RateLimit-Hour-Reset"}
	case isUsual(limit) && limit.Window == quota.Day:
		return [3]string{"X-RateLimit-Day-Limit", "X-RateLimit-Day-Remaining", "X-RateLimit-Day-Reset"}
	}
	name := limit.Window.String()
	if limit.Meter != quota.Requests {
		name = limit.Meter + "-" + name
	}
	if limit.OfKey {
		name = "key-" + name
	}
	name = "X-RateLimit-" + http.CanonicalHeaderKey(name)
	return [3]string{name + "-Limit", name + "-Remaining", name + "-Reset"}
}
