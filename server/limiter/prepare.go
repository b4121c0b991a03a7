package limiter

import (
	"context"
	"slices"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/tiers/rules"
)

// prepare works out what the call asks of the counters, which may be nothing.
func (l *Limiter) prepare(ctx context.Context, call *Call, now time.Time) error {
	if err := call.validate(l.config.AccountKey); err != nil {
		return err
	}
	verdict := &call.Verdict
	verdict.Settings, verdict.Now = l.Settings(), now.Unix()
	for i := range call.Descriptors {
		call.targets = append(call.targets, call.readEntries(&call.Descriptors[i]))
	}
	if call.abandoned && call.Stage >= After {
		// The copy must be read as the first call was, in order to find that call's counters and marks.
		call.Stage = Before
	}
	if err := l.prepareSettlement(call, now); err != nil || call.Stage == AfterDenial {
		return err
	}

	l.identify(call, now)
	domain := l.config.Rules.Domain(call.Domain)
	if verdict.Outcome == Allowed {
		l.findAccounts(call, domain, now)
	}
	if verdict.Outcome == Suspended || verdict.Outcome == Unauthorized && call.Stage == After {
		call.accounts = call.accounts[:0]
		return nil
	}
	if call.Stage == Inquiry && verdict.Outcome == Allowed {
		l.lookAtEveryMeter(call)
		return nil
	}

	if domain != nil {
		l.matchRules(call, domain)
	}
	if verdict.Outcome == Allowed {
		l.addMeters(call)
		l.noteUnmatched(call)
	}
	if len(call.matches) > 0 {
		l.addRules(call)
	}
	call.recogniseRepeats(ctx)
	if call.abandoned {
		call.withdraw()
	}
	return nil
}

// findAccounts reads what applies to each account that the call names, or finds one suspended.
func (l *Limiter) findAccounts(call *Call, domain *rules.Domain, now time.Time) {
	verdict := &call.Verdict
	if domain != nil && !domain.AccountQuota {
		// No plan applies in this domain. The answer still names the account, because the gateway logs
		// it, and takes it as the sign that rlsd has approved the request.
		if verdict.KeyOwner != "" {
			verdict.Account = verdict.KeyOwner
			l.checkKeyOwner(verdict, now)
		} else if id := call.Value(l.config.AccountKey); id != nil {
			verdict.Account = counters.AccountKey(l.conceal(string(id)))
		}
		return
	}

	if verdict.KeyOwner != "" {
		l.findAccount(call, verdict.KeyOwner, now)
	}
	for i := range call.targets {
		if t := &call.targets[i]; t.hasKey {
			t.account = mainAccount
		} else if entry := call.Descriptors[i].entry(l.config.AccountKey); entry.Key != nil && !t.isPublic && !t.isTicket {
			t.account = l.findAccount(call, string(entry.Value), now)
		}
	}
	if !call.hasKey && len(call.keyID) > 0 && len(call.accounts) > 0 {
		call.hasKey = l.config.Accounts.ReadKeyByID(&call.key, call.accounts[mainAccount].key, string(call.keyID), now)
	}
	for i := range call.accounts {
		if a := &call.accounts[i]; a.grant.Suspended {
			l.suspend(verdict, a.key, a.grant.Plan)
			return
		}
	}
}

// findAccount returns an account's place in the call, and adds the account if it is new.
func (l *Limiter) findAccount(call *Call, id string, now time.Time) int {
	if place := call.accountsByID.find(id); place != none {
		return place
	}
	// Growing the list in this way keeps the memory of an earlier call's grant.
	place := call.accountsByID.add(id)
	call.accounts = slices.Grow(call.accounts, 1)[:place+1]
	a := &call.accounts[place]
	a.key, a.tightest, a.waiting = counters.AccountKey(id), none, false
	l.config.Accounts.ReadGrant(&a.grant, a.key, now)
	a.periods = a.grant.Calendar.Periods(now.Unix())
	if !a.grant.Registered {
		// A gateway may send the API key itself as the account, which would put it into history.
		if concealed := l.conceal(id); concealed != id {
			a.key = counters.AccountKey(concealed)
		}
	}
	return place
}

// demand is what a descriptor asks of a counter.
type demand struct {
	kind counters.Kind
	cost int64
	// reserved is set if the cost is an estimate.
	reserved bool
}

// free asks only for the counter's state. No limit denies it.
func free() demand { return demand{kind: counters.Look} }

// demandOf is what a descriptor asks by itself, before any rule has had its say.
func (c *Call) demandOf(d *Descriptor) demand {
	cost := int64(max(c.Cost, 1))
	if d.HasCost {
		cost = int64(min(d.Cost, counters.MaxCost))
	}
	switch {
	case c.Verdict.Outcome == Unauthorized:
		// A bad key is never free, even on a route that only looks before it serves.
		return demand{kind: counters.Charge, cost: max(cost, 1)}
	case cost == 0:
		return demand{kind: counters.Look, cost: 1}
	case d.Refund:
		return demand{kind: counters.Refund, cost: cost}
	case c.Stage == After:
		return demand{kind: counters.ChargeLate, cost: cost}
	default:
		return demand{kind: counters.Charge, cost: cost}
	}
}

// isForRequest reports whether a demand is made for a client's request that is waiting to be let
// through. A charge always is. A look is only if the gateway has said that its call comes before the
// request.
func (c *Call) isForRequest(want demand) bool {
	return want.kind.Charges() || want.reserved || want.kind == counters.Look && c.Stage == Before
}
