package answer

import (
	"errors"
	"slices"
	"strconv"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/timeunit"
	"example.com/rlsd/server/limiter"
)

// HeaderStyle chooses the quota headers. It can be a flag's value.
type HeaderStyle string

const (
	// IETF is RateLimit-Policy, and RateLimit for the binding window.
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
	switch {
	case len(verdict.Windows) == 0 || !verdict.Binding.Limited():
	case style == IETF:
		a.ietfHeaders(verdict)
	case style == XRateLimit && verdict.Outcome == limiter.RateLimited && verdict.Rule != "":
		a.windowHeaders(windowHeaderNames(0), &verdict.Binding, verdict.Now)
	case style == XRateLimit:
		a.windowHeaders(windowHeaderNames(0), &verdict.Windows[meter.Minute], verdict.Now)
		for i := range verdict.Windows {
			a.windowHeaders(windowHeaderNames(verdict.Windows[i].Span.Unit), &verdict.Windows[i], verdict.Now)
		}
	}
}

func (a *Answer) ietfHeaders(verdict *limiter.Verdict) {
	a.Headers = append(a.Headers, Header{Name: "RateLimit-Policy", Value: a.policy.of(verdict)})
	a.add("RateLimit", appendItem(a.text, verdict.Binding.Span, ";r=", verdict.Binding.Remaining, ";t=", verdict.Binding.Reset))
}

// policy keeps the last RateLimit-Policy, since most accounts share a few plans.
type policy struct {
	windows []limiter.Window
	// day is the UTC day, within which no window changes its length.
	day  int64
	text []byte
}

func (p *policy) of(verdict *limiter.Verdict) []byte {
	day := verdict.Now / meter.Day.Seconds()
	if day == p.day && slices.EqualFunc(p.windows, verdict.Windows, func(a, b limiter.Window) bool { return a.Span == b.Span && a.Limit == b.Limit }) {
		return p.text
	}
	p.windows, p.day, p.text = append(p.windows[:0], verdict.Windows...), day, p.text[:0]
	for _, window := range p.windows {
		if window.Limited() {
			if len(p.text) > 0 {
				p.text = append(p.text, ", "...)
			}
			p.text = appendItem(p.text, window.Span, ";q=", window.Limit, ";w=", window.Span.Length(verdict.Now))
		}
	}
	return p.text
}

// appendItem writes a window's name and two parameters, such as "minute";r=3;t=17.
func appendItem(text []byte, span meter.Span, first string, firstValue int64, second string, secondValue int64) []byte {
	text = append(append(append(text, '"'), span.String()...), '"')
	text = strconv.AppendInt(append(text, first...), firstValue, 10)
	return strconv.AppendInt(append(text, second...), secondValue, 10)
}

func (a *Answer) windowHeaders(names [3]string, window *limiter.Window, now int64) {
	if window.Limited() {
		a.addNumber(names[0], window.Limit)
		a.addNumber(names[1], window.Remaining)
		a.addNumber(names[2], now+window.Reset)
	}
}

// windowHeaderNames are spelt out so that naming a header allocates nothing.
func windowHeaderNames(unit timeunit.Unit) [3]string {
	switch unit {
	case timeunit.Second:
		return [3]string{"X-RateLimit-Second-Limit", "X-RateLimit-Second-Remaining", "X-RateLimit-Second-Reset"}
	case timeunit.Minute:
		return [3]string{"X-RateLimit-Minute-Limit", "X-RateLimit-Minute-Remaining", "X-RateLimit-Minute-Reset"}
	case timeunit.Hour:
		return [3]string{"X-RateLimit-Hour-Limit", "X-RateLimit-Hour-Remaining", "X-RateLimit-Hour-Reset"}
	case timeunit.Day:
		return [3]string{"X-RateLimit-Day-Limit", "X-RateLimit-Day-Remaining", "X-RateLimit-Day-Reset"}
	case timeunit.Month:
		return [3]string{"X-RateLimit-Month-Limit", "X-RateLimit-Month-Remaining", "X-RateLimit-Month-Reset"}
	default:
		return [3]string{"X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset"}
	}
}
