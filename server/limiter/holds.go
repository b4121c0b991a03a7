package limiter

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter/ticket"
)

// These say how long a repeat of a call is recognised, in seconds. Every replica keeps a mark in
// memory for that time, so none is longer than it needs to be.
const (
	// retrySeconds covers a gateway's retry of a first call.
	retrySeconds = 15
	// repeatSeconds covers the repeat of a refund or a late cost, even after a restart.
	repeatSeconds = 10 * 60
	// minTicketSeconds is the life of a ticket, unless slots live longer.
	minTicketSeconds = 15 * 60
)

// recogniseRepeats makes the call apply only once where a repeat would do harm: it would
// give quota away, charge past a limit again, or hold what no second call will release.
func (c *Call) recogniseRepeats(ctx context.Context) {
	for i := range c.charge.Requests {
		request, life := &c.charge.Requests[i], int64(repeatSeconds)
		if request.Kind.CanBeDenied() {
			if !c.holds {
				continue
			}
			life = retrySeconds
		}
		if c.repeatID == 0 && !c.findRepeatID(ctx) {
			return
		}
		id := mix(c.repeatID, int64(c.Stage), int64(request.Kind), request.Cost)
		request.Once = counters.Once{ID: id, Until: c.Verdict.Now + life}
	}
}

func (c *Call) findRepeatID(ctx context.Context) (found bool) {
	if c.IdempotencyKey != nil {
		if key := c.IdempotencyKey(ctx, c.Stage); key != "" {
			c.repeatID = mix(xxhash.Sum64String(key), int64(xxhash.Sum64(c.Domain)))
		}
	}
	return c.repeatID != 0
}

// mix makes an id, which is never 0, from another and some numbers.
func mix(id uint64, numbers ...int64) uint64 {
	text := binary.BigEndian.AppendUint64(make([]byte, 0, 32), id)
	for _, number := range numbers {
		text = binary.BigEndian.AppendUint64(text, uint64(number))
	}
	return max(xxhash.Sum64(text), 1)
}

// issueTicket gives an admitted call the ticket with which its costs are settled and its slots freed.
func (l *Limiter) issueTicket(ctx context.Context, call *Call, now time.Time) error {
	if err := ctx.Err(); err != nil {
		// The ticket would never arrive, so nothing would release what the call holds.
		l.undo(ctx, call, now)
		return err
	}
	t := ticket.Ticket{ID: max(rand.Uint64(), 1), Account: call.accounts[mainAccount].key, Issued: call.Verdict.Now, SlotSeconds: call.slotSeconds()}
	if call.keyHasLimits() {
		t.KeyID, t.KeyLine = call.key.ID, call.key.Line
	}
	needed, dated := false, false
	for place := range call.counters {
		c, request, decision := &call.counters[place], &call.charge.Requests[place], &call.charge.Decisions[place]
		took := decision.Charged || decision.Repeated
		if c.account != mainAccount || c.isSlots && !took {
			continue
		}
		hold := ticket.Hold{Meter: c.meter, OfKey: c.ofKey, IsSlot: c.isSlots, IsEstimate: request.Kind == counters.Reserve, Receipt: decision.Receipt}
		if request.Kind.Charges() && !took {
			hold.Shadowed, hold.Receipt.Amount = true, request.Cost
		}
		t.Holds, needed = append(t.Holds, hold), needed || c.reserved || c.isSlots
		if took && !dated {
			// The receipt of a repeat has the second of the first time.
			t.Issued, dated = decision.Receipt.Second, true
		}
	}
	if !needed {
		return nil
	}
	if call.repeatID != 0 {
		// A repeat holds nothing of its own, so its ticket must count as the first one.
		t.ID = mix(call.repeatID, t.Issued)
	}
	t.Expires = t.Issued + max(minTicketSeconds, int64(t.SlotSeconds))
	t.OverageLimits = withOverage(call.accounts[mainAccount].grant.Limits)
	call.Verdict.Ticket = t.Sign(l.config.Counters.Secret())
	return nil
}

// withdraw makes the copy of an abandoned call give back what that call took. The gateway never saw
// the ticket, so the slots would otherwise stay taken, and a client that cancels requests would lock itself out.
// A call that held nothing has left no marks, and its charges stand.
func (c *Call) withdraw() {
	var withdrawal []counters.Request
	for _, request := range c.charge.Requests {
		if request.Once.ID != 0 && request.Kind.Charges() {
			// The copy can overtake the call. A charge of nothing sets the mark again, so that the call then takes nothing.
			undo := request.Undoing(&counters.Decision{})
			markAgain := undo
			markAgain.Kind = counters.ChargeLate
			withdrawal = append(withdrawal, undo, markAgain)
		}
	}
	c.charge.Requests = withdrawal
}

func (l *Limiter) undo(ctx context.Context, call *Call, now time.Time) {
	var undo counters.Call
	for i := range call.charge.Requests {
		request, decision := &call.charge.Requests[i], &call.charge.Decisions[i]
		if decision.Charged && request.Kind.Charges() {
			undo.Requests = append(undo.Requests, request.Undoing(decision))
		}
	}
	if len(undo.Requests) > 0 {
		// If this fails, the estimate stands and the slots free themselves in time.
		_ = l.config.Counters.Decide(context.WithoutCancel(ctx), &undo, now)
	}
}
