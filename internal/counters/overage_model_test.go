package counters

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

// span is one window's usage from a reset or a change of limit until the next.
type span struct {
	limit       quota.Limit
	start, used int64
}

// billingModel drives a table, and works out what it should bill.
type billingModel struct {
	t       *rapid.T
	table   *Table
	now     int64
	journal []Delta
	// spans has every span so far, for the month and for the year.
	spans [2][]*span
	// open has a function for each request in flight, which settles it.
	open []func()
}

func (m *billingModel) present() [2]*span {
	return [2]*span{m.spans[0][len(m.spans[0])-1], m.spans[1][len(m.spans[1])-1]}
}

func (m *billingModel) decide(request Request) Decision {
	request.Key, request.Limits = "acme", quota.Limits{m.present()[0].limit, m.present()[1].limit}
	d := m.table.Decide(&request, m.now)
	m.journal = m.table.Drain(m.journal)
	m.table = disturb(m.t, m.table, Config{}, m.journal, m.now)
	return d
}

func (m *billingModel) charge() {
	kind := rapid.SampledFrom([]Kind{Reserve, Charge, ChargeLate}).Draw(m.t, "kind")
	receipt, spans := m.decide(Request{Kind: kind, Cost: 10 * rapid.Int64Range(1, 9).Draw(m.t, "estimate")}).Receipt, m.present()
	if receipt.Amount == 0 {
		return
	}
	count(spans, receipt.Amount)
	m.open = append(m.open, func() {
		cost := 10 * rapid.Int64Range(0, 9).Draw(m.t, "cost")
		m.decide(Request{Kind: Settle, Cost: cost, Receipt: receipt})
		if cost > receipt.Amount {
			spans = m.present()
		}
		count(spans, cost-receipt.Amount)
	})
}

func count(spans [2]*span, amount int64) {
	for _, s := range spans {
		s.used += amount
	}
}

func (m *billingModel) settleOne() {
	if len(m.open) > 0 {
		i := rapid.IntRange(0, len(m.open)-1).Draw(m.t, "request")
		m.open[i]()
		m.open = slices.Delete(m.open, i, i+1)
	}
}

func (m *billingModel) settleAll() {
	for len(m.open) > 0 {
		m.settleOne()
	}
}

func (m *billingModel) reset() {
	windows := rapid.SampledFrom([]WindowSet{0, WindowsOf(quota.Month), WindowsOf(quota.Year)}).Draw(m.t, "windows")
	m.decide(Request{Kind: Reset, Windows: windows})
	for i, last := range m.present() {
		if windows.Has(last.limit.Window) {
			m.spans[i] = append(m.spans[i], &span{limit: last.limit})
		}
	}
}

func (m *billingModel) topUp() {
	m.settleAll()
	for i, last := range m.present() {
		next := &span{last.limit, last.used, last.used}
		next.limit.Amount += 10 * rapid.Int64Range(0, 12).Draw(m.t, "top-up")
		m.spans[i] = append(m.spans[i], next)
	}
}

// With resets at any time, and top-ups between requests, each window is billed by the final usage of its spans.
func TestOverageIsWhatTheFinalCostsComeTo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := billingModel{t: t, table: NewTable(Config{}), now: newYear - 1, spans: [2][]*span{
			{{limit: monthly(100, 50)[0]}},
			{{limit: quota.Limit{Meter: quota.Requests, Window: quota.Year, Amount: 120, Overage: 60}}},
		}}
		steps := []func(){m.charge, m.reset, m.charge, m.topUp, m.charge, m.settleOne, m.charge}
		for range 16 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")]()
		}
		look := m.decide(Request{Kind: Look})
		for i, s := range m.present() {
			require.Equal(t, s.used, look.Usage[i].Used, "usage in the %v", s.limit.Window)
		}

		m.now += rapid.SampledFrom([]int64{0, 100}).Draw(t, "wait")
		m.settleAll()
		for _, spans := range m.spans {
			var overage int64
			for _, s := range spans {
				overage += s.limit.OverageOf(s.used) - s.limit.OverageOf(s.start)
			}
			window := spans[0].limit.Window
			billed := slices.DeleteFunc(slices.Clone(m.journal), func(d Delta) bool { return !d.Windows.Has(window) })
			require.Equal(t, overage, sum(billed, Overage), "overage in the %v", window)
		}
	})
}
