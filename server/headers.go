package server

import (
	"errors"
	"slices"

	"example.com/rlsd/internal/meter"
)

// HeaderStyle chooses the quota headers. It can be a flag's value.
type HeaderStyle string

const (
	// IETF is RateLimit-Policy, and RateLimit for the binding window.
	IETF HeaderStyle = "ietf"
	// XRateLimit is X-RateLimit-{Minute,Hour,Day}-{Limit,Remaining,Reset}, and the minute's again with no window.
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

// quotaHeaders leaves out unlimited windows: neither style can express one.
func (w *writer) quotaHeaders(style HeaderStyle, c *charge, now int64) {
	switch binding := c.decision.Binding; {
	case c.Limits[binding] == meter.Unlimited:
	case style == IETF:
		w.header(func() { w.text("RateLimit-Policy") }, func() { w.policy(c.Limits) })
		w.header(func() { w.text("RateLimit") }, func() {
			w.text(`"`).text(binding.String()).text(`";r=`).decimal(c.remaining(binding)).text(";t=").decimal(c.decision.Reset[binding])
		})
	case style == XRateLimit:
		w.windowHeaders("X-RateLimit-", c, meter.Minute, now)
		w.windowHeaders("X-RateLimit-Minute-", c, meter.Minute, now)
		w.windowHeaders("X-RateLimit-Hour-", c, meter.Hour, now)
		w.windowHeaders("X-RateLimit-Day-", c, meter.Day, now)
	}
}

func (w *writer) policy(limits meter.Limits) {
	opening := `"`
	for window := range meter.Windows {
		if limits[window] != meter.Unlimited {
			w.text(opening).text(window.String()).text(`";q=`).decimal(limits[window]).text(";w=").decimal(window.Seconds())
			opening = `, "`
		}
	}
}

func (w *writer) windowHeaders(prefix string, c *charge, window meter.Window, now int64) {
	if c.Limits[window] == meter.Unlimited {
		return
	}
	w.header(func() { w.text(prefix).text("Limit") }, func() { w.decimal(c.Limits[window]) })
	w.header(func() { w.text(prefix).text("Remaining") }, func() { w.decimal(c.remaining(window)) })
	w.header(func() { w.text(prefix).text("Reset") }, func() { w.decimal(now + c.decision.Reset[window]) })
}

// header writes one of response_headers_to_add.
func (w *writer) header(writeName, writeValue func()) {
	header := w.open(responseHeadersField)
	name := w.open(1)
	writeName()
	w.close(name)
	value := w.open(2)
	writeValue()
	w.close(value)
	w.close(header)
}
