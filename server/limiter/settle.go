package limiter

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter/ticket"
	"example.com/rlsd/tiers"
)

// settlement is what a call with a ticket asks of the counters: to put true costs
// in the place of what was charged, and to free slots. Each request applies once for its ticket.
type settlement struct {
	counters.Call
	ticket ticket.Ticket
	// grant and key give the limits, by which overage is billed and freed quota is noticed.
	grant tiers.Grant
	key   tiers.KeyGrant
	// shadowChanges has, for each request, what it adds to the units that history shows as shadow-denied.
	shadowChanges []int64
}

// prepareSettlement reads the call's ticket, if it has one.
func (l *Limiter) prepareSettlement(call *Call, now time.Time) error {
	var report *Descriptor
	for i := range call.targets {
		if !call.targets[i].isTicket {
			continue
		}
		if report != nil {
			return fmt.Errorf("%w: it has several tickets; send each in a call of its own, or in a batch", ErrInvalid)
		}
		report = &call.Descriptors[i]
	}
	if report == nil {
		return nil
	}
	call.Stage = max(call.Stage, After)
	s := &call.settlement
	if err := l.openTicket(s, report.entry(TicketEntry).Value, now); err != nil {
		l.metrics.badTickets.Inc()
		l.badReport.Report(err)
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}

	ended := string(report.entry(EndedEntry).Value) != "false"
	reached := string(report.entry(ReachedEntry).Value) != "false"
	for _, hold := range s.ticket.Holds {
		if hold.IsSlot && ended || hold.IsEstimate && !reached {
			s.settle(hold, 0, now)
		}
	}
	if !reached {
		return nil
	}
	costs, err := ticket.ParseCosts(string(report.entry(CostEntry).Value))
	if err != nil {
		err = errors.New(l.conceal(err.Error()))
		l.metrics.badCosts.Inc()
		l.badReport.Report(fmt.Errorf("account %s: %w", s.ticket.Account, err))
		if ended {
			// The slots must be freed all the same.
			return nil
		}
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	for _, cost := range costs {
		l.settleCost(s, cost, now)
	}
	return nil
}

func (l *Limiter) openTicket(s *settlement, text []byte, now time.Time) (err error) {
	s.ticket, err = ticket.Open(text, l.config.Counters.Secret(), now.Unix())
	if err != nil {
		return err
	}
	s.shadowChanges = s.shadowChanges[:0]
	l.config.Accounts.ReadGrant(&s.grant, s.ticket.Account, now)
	l.restoreEndedLimits(s, now)
	if s.ticket.KeyID == "" || !l.config.Accounts.ReadKeyByID(&s.key, s.ticket.Account, s.ticket.KeyID, now) {
		s.key.Limits = s.key.Limits[:0]
	}
	return nil
}

// settleCost makes a meter's cost what was reported, whether the first call charged that meter or not.
func (l *Limiter) settleCost(s *settlement, cost ticket.Cost, now time.Time) {
	held := false
	for _, hold := range s.ticket.Holds {
		if hold.Meter == cost.Meter && !hold.IsSlot {
			s.settle(hold, cost.Amount, now)
			held = true
		}
	}
	if held {
		return
	}
	if _, known := l.readMeter(cost.Meter); !known {
		return
	}
	nothing := ticket.Hold{Meter: cost.Meter, Receipt: counters.Receipt{Second: s.ticket.Issued}}
	s.settle(nothing, cost.Amount, now)
	if s.ticket.KeyID != "" {
		nothing.OfKey = true
		s.settle(nothing, cost.Amount, now)
	}
}

// settle adds the request that replaces a hold by a cost.
func (s *settlement) settle(hold ticket.Hold, cost int64, now time.Time) {
	t := &s.ticket
	limits, line := s.grant.Limits, ""
	if hold.OfKey {
		limits, line = s.key.Limits, t.KeyLine
	}
	request := counters.Request{Kind: counters.Settle, Cost: cost, Receipt: hold.Receipt, Once: counters.Once{ID: t.ID, Until: t.Expires}}
	if hold.IsSlot {
		request.Key, request.Limits = counters.SlotsKey(t.Account, line, hold.Meter, t.SlotSeconds), concurrentLimit(limits, hold.Meter)
	} else {
		request.Key, request.Limits = counters.MeterKey(t.Account, line, hold.Meter), limits.Of(hold.Meter)
		request.Periods = s.grant.Calendar.Periods(now.Unix())
	}
	var shadowChange int64
	if hold.Shadowed {
		// The counter never took this request, so it gets only the mark that makes the report apply once.
		request.Cost, request.Receipt.Amount = 0, 0
		if !hold.OfKey {
			shadowChange = cost - hold.Receipt.Amount
		}
	}
	s.Requests, s.shadowChanges = append(s.Requests, request), append(s.shadowChanges, shadowChange)
}

// recordSettlement counts a report for the metrics, and corrects the estimates that history has as shadow-denied.
func (l *Limiter) recordSettlement(call *Call) {
	s := &call.settlement
	if len(s.Requests) == 0 {
		return
	}
	if slices.ContainsFunc(s.Decisions, func(d counters.Decision) bool { return !d.Repeated }) {
		l.metrics.reportsApplied.Inc()
	} else {
		l.metrics.reportsRepeated.Inc()
	}
	for i, change := range s.shadowChanges {
		request := &s.Requests[i]
		if change != 0 && !s.Decisions[i].Repeated {
			l.noteShadowUnits(call, request, change, request.Receipt.Second)
		}
	}
}
