package throttling

import (
	"context"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// finding is a cause of denials, as it stands now.
type finding struct {
	denials.Record
	cause adminv1.DenialCause
	// key is set for a key's limit, and rule for a rule that still exists.
	key  string
	rule *rules.Rule
	// ongoing says that the last of the calls would still be denied.
	ongoing bool
	// limitNow and remaining are set for a limit that still denies it.
	limitNow  quota.Limit
	remaining int64
	// until is when the call would pass, or 0 if no time can be given.
	until int64
}

// Describe says of each of an account's records what its cause is, and whether and when that ends.
func (r Reader) Describe(ctx context.Context, records []denials.Record) (described []*adminv1.RecentDenials) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, record := range records {
		f := r.examine(ctx, record, r.Now())
		message := &adminv1.RecentDenials{
			Cause: f.cause, Key: f.key, Count: f.Count, Last: adminmsg.Timestamp(f.Last), Cost: f.Cost,
			Ongoing: f.ongoing, Until: adminmsg.Timestamp(f.until), Label: f.label(), Explanation: f.explanation(),
		}
		if f.Counter != "" {
			message.Limit = adminmsg.Limit(f.Limit)
		}
		if f.rule != nil {
			message.Domain, message.Rule = f.rule.Domain, f.rule.ID
		}
		described = append(described, message)
	}
	return described
}

// examine tries the last denied call again, since a boost, a reset or a new rule may have ended its cause.
func (r Reader) examine(ctx context.Context, record denials.Record, now time.Time) *finding {
	f, grant := &finding{Record: record}, r.Store.Grant(record.Account, now)
	name, _ := counters.ParseKey(record.Counter)
	look := counters.Request{Key: record.Counter, Periods: grant.Calendar.Periods(now.Unix()), Kind: counters.Look, Cost: record.Cost}
	limits, excused := grant.Limits, grant.Shadow
	switch {
	case record.Counter == "":
		f.cause, f.ongoing = adminv1.DenialCause_DENIAL_CAUSE_SUSPENSION, grant.Suspended
		return f
	case record.ByRule():
		f.cause, f.rule = adminv1.DenialCause_DENIAL_CAUSE_RULE, r.Rules.RuleWithDigest(record.Rule)
		look.Key, look.Periods = counters.WithWindow(record.Counter, record.Limit.Window), nil
		limits, excused = limitsOfRule(f.rule, record.Limit), r.Store.State().ShadowsAll()
	case name.APIKey != "":
		f.cause, f.key = adminv1.DenialCause_DENIAL_CAUSE_KEY_LIMIT, name.APIKey
		limits = r.limitsOfKey(name, now)
	default:
		f.cause = adminv1.DenialCause_DENIAL_CAUSE_ACCOUNT_LIMIT
	}
	if limit, _ := limits.Find(record.Limit.Meter, record.Limit.Window); limit.Limited() && !excused {
		look.Limits = quota.Limits{limit}
		r.retry(ctx, f, look, now)
	}
	return f
}

// retry asks the counter how it would answer now.
func (r Reader) retry(ctx context.Context, f *finding, look counters.Request, now time.Time) {
	call := &counters.Call{Requests: []counters.Request{look}}
	if r.Cluster.Decide(ctx, call, now) != nil {
		// The owner did not answer, so the usage comes from this replica's copy, which lags a little behind.
		call.Decisions = []counters.Decision{r.Cluster.Table().Decide(&look, now.Unix())}
	}
	decision, limit := call.Decisions[0], look.Limits[0]
	if decision.Allowed {
		return
	}
	f.ongoing, f.limitNow, f.remaining = true, limit, limit.Remaining(decision.Usage[0].Used)
	if look.Cost <= limit.Enforced() && limit.Window != quota.Concurrent {
		f.until = now.Unix() + limiter.WaitFor(ctx, r.Store, r.Cluster, call, limit.Window, now)
	}
}

// limitsOfRule gives the limits that a rule enforces now. denied is the one that it had.
func limitsOfRule(rule *rules.Rule, denied quota.Limit) quota.Limits {
	switch {
	case rule == nil || rule.Shadow:
		return nil
	case rule.ID == rules.OwnLimitID:
		return quota.Limits{denied}
	}
	return rule.Amounts
}

// limitsOfKey gives the limits of a line of keys, if any of them still works.
func (r Reader) limitsOfKey(counter counters.Name, now time.Time) quota.Limits {
	account, _ := r.Store.State().Account(counter.Account)
	var grant tiers.KeyGrant
	for _, key := range account.GetKeys() {
		if tiers.LineOf(key) == counter.APIKey && r.Store.ReadKeyByID(&grant, counter.Account, key.Id, now) {
			return grant.Limits
		}
	}
	return nil
}
