package limiter

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/rules"
)

// addMeters adds what the descriptors, and the rules that they match, charge to accounts.
func (l *Limiter) addMeters(call *Call) {
	if len(call.accounts) == 0 {
		return
	}
	requestsPriced := l.addRuleCharges(call)
	for i := range call.targets {
		d, t := &call.Descriptors[i], &call.targets[i]
		if t.hasMeter && t.account == none {
			t.account = mainAccount
		}
		if t.account == none {
			continue
		}
		meter, known, want := quota.Requests, true, call.demandOf(d)
		switch {
		case t.hasMeter:
			meter, known = l.readMeter(string(d.entry(MeterEntry).Value))
		case requestsPriced && t.account == mainAccount && want.kind != counters.Refund:
			want = free()
		case t.matched && (d.HasCost || d.Refund) && len(d.Entries) > 1 && !t.isFacts:
			want = call.demandBesideRule(d)
		}
		if known {
			l.addMeter(call, i, t.account, meter, want)
		}
	}
}

// demandBesideRule is what a descriptor asks of its account when its own cost or refund
// belongs to a rule. The plan counts the request once, at the call's cost.
func (c *Call) demandBesideRule(d *Descriptor) demand {
	if d.Refund || c.Stage == After {
		return free()
	}
	return c.demandOf(&Descriptor{})
}

// addRuleCharges adds each charge and reserve of the rules that match. It reports
// whether one of them says what the request costs in requests, in place of the call's cost.
func (l *Limiter) addRuleCharges(call *Call) (requestsPriced bool) {
	for i := range call.matches {
		match := &call.matches[i]
		if match.Rule == nil || len(match.Rule.Charges) == 0 {
			continue
		}
		descriptor := call.applied[i].descriptor
		own := call.demandOf(&call.Descriptors[descriptor])
		if own.kind == counters.Refund || own.kind == counters.ChargeLate || call.Stage == After {
			// The rule's charges were made when the request was admitted.
			continue
		}
		for _, charge := range match.Rule.Charges {
			// A match is doubtful if the API may not take the request for this endpoint. Its charge is
			// then made beside the call's own cost and not in its place, so it can only raise the
			// cost.
			requestsPriced = requestsPriced || charge.Meter == quota.Requests && !match.Doubtful
			want := demandOfCharge(charge)
			if !call.isForRequest(own) {
				want = demand{kind: counters.Look, cost: min(want.cost, 1)}
			}
			l.addMeter(call, descriptor, mainAccount, charge.Meter, want)
		}
	}
	return requestsPriced
}

func demandOfCharge(charge rules.Charge) demand {
	switch {
	case charge.Reserved && charge.Amount == 0:
		// With no estimate to take, the request passes as long as anything remains.
		return demand{kind: counters.Look, cost: 1, reserved: true}
	case charge.Reserved:
		return demand{kind: counters.Reserve, cost: charge.Amount, reserved: true}
	case charge.Amount == 0:
		return free()
	}
	return demand{kind: counters.Charge, cost: charge.Amount}
}

// readMeter checks a meter that a caller names, and reports one that nothing else names as a mistake.
func (l *Limiter) readMeter(text string) (meter string, known bool) {
	if l.knowsMeter(text) {
		return text, true
	}
	meter, err := quota.ParseMeter(text)
	if err == nil && l.knowsMeter(meter) {
		return meter, true
	}
	l.metrics.unknownMeters.Inc()
	l.unknownMeter.Report(fmt.Errorf("meter %.40q", l.conceal(text)))
	return "", false
}

func (l *Limiter) knowsMeter(meter string) bool {
	return l.config.Accounts.KnownMeter(meter) || l.config.Rules.NamesMeter(meter)
}

// addMeter asks for an amount of a meter from an account, and from the call's API key if that has limits.
func (l *Limiter) addMeter(call *Call, descriptor, account int, meter string, want demand) {
	a := &call.accounts[account]
	a.waiting = a.waiting || call.isForRequest(want)
	call.holds = call.holds || want.reserved
	c := counter{account: account, meter: meter, reserved: want.reserved, shadow: a.grant.Shadow}
	l.addHolder(call, descriptor, c, a.grant.Limits, want)
	if account == mainAccount && call.keyHasLimits() {
		c.ofKey = true
		l.addHolder(call, descriptor, c, call.key.Limits, want)
	}
}

func (w *workspace) keyHasLimits() bool { return w.hasKey && len(w.key.Limits) > 0 }

// addHolder asks one holder of limits, an account or a key, for an amount and for a slot.
func (l *Limiter) addHolder(call *Call, descriptor int, c counter, limits quota.Limits, want demand) {
	call.askMeter(descriptor, c, limits.Of(c.meter), want)

	concurrent := concurrentLimit(limits, c.meter)
	if concurrent == nil || want.cost == 0 || !call.isForRequest(want) {
		return
	}
	if !call.reportsEnd || c.account != mainAccount {
		l.endlessCall.Report(errors.New("account " + call.accounts[c.account].key))
		return
	}
	c.isSlots, c.reserved, call.holds = true, false, true
	call.askMeter(descriptor, c, concurrent, demand{kind: counters.Charge, cost: 1})
}

// concurrentLimit returns a list with only the meter's limit on requests in flight, or nil.
func concurrentLimit(limits quota.Limits, meter string) quota.Limits {
	for i := range limits {
		if limit := &limits[i]; limit.Window == quota.Concurrent && limit.Meter == meter && limit.Limited() {
			return limits[i : i+1 : i+1]
		}
	}
	return nil
}

func (c *Call) askMeter(descriptor int, counted counter, limits quota.Limits, want demand) {
	a, line := &c.accounts[counted.account], ""
	if counted.ofKey {
		line = c.key.Line
	}
	request := counters.Request{Limits: limits, Kind: want.kind, Cost: want.cost}
	if counted.isSlots {
		request.Key = counters.SlotsKey(a.key, line, counted.meter, c.slotSeconds())
	} else {
		request.Key, request.Periods = counters.MeterKey(a.key, line, counted.meter), a.periods
	}
	c.ask(descriptor, &request, counted, keepLarger)
}

func (c *Call) slotSeconds() uint32 { return uint32(c.Verdict.Settings.SlotLifetime / time.Second) }

// keepLarger joins two demands on a meter. A request costs an account once, however many descriptors and rules speak of it.
func keepLarger(earlier *counters.Request, later counters.Request) {
	was, is := precedence(earlier.Kind), precedence(later.Kind)
	if is > was || is == was && later.Cost > earlier.Cost {
		earlier.Kind, earlier.Cost = later.Kind, later.Cost
	}
}

// precedence puts a charge before a refund, and a refund before a look.
func precedence(kind counters.Kind) int {
	switch kind {
	case counters.Look:
		return 0
	case counters.Refund:
		return 1
	default:
		return 2
	}
}

// lookAtEveryMeter answers an inquiry, with all the limits of the call's account and key. Limited or
// not, it has the account's requests from the second to the month, and the month of every other meter, which may be billed.
func (l *Limiter) lookAtEveryMeter(call *Call) {
	if len(call.accounts) == 0 {
		return
	}
	always := slices.DeleteFunc(quota.Limits(nil).EveryWindow(quota.Requests), func(limit quota.Limit) bool { return limit.Window == quota.Year })
	for _, meter := range slices.Concat(l.config.Accounts.Meters(), l.config.Rules.Meters()) {
		always = always.With(quota.Limit{Meter: meter, Window: quota.Month, Amount: quota.Unlimited})
	}
	call.lookAt(always.With(call.accounts[mainAccount].grant.Limits...), false)
	if call.hasKey {
		call.lookAt(call.key.Limits, true)
	}
}

func (c *Call) lookAt(limits quota.Limits, ofKey bool) {
	descriptor := slices.IndexFunc(c.targets, func(t target) bool { return t.account == mainAccount })
	for _, meter := range limits.Meters() {
		counted := counter{account: mainAccount, meter: meter, ofKey: ofKey}
		if onUsage := limits.Of(meter); len(onUsage) > 0 {
			c.askMeter(descriptor, counted, onUsage, free())
		}
		if concurrent := concurrentLimit(limits, meter); concurrent != nil {
			counted.isSlots = true
			c.askMeter(descriptor, counted, concurrent, free())
		}
	}
}
