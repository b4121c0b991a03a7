package forms

import (
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/server/console/view"
)

// Result is what a form's change did, or would do. Each form sets its own parts.
type Result struct {
	// Idle says that everything already was as asked.
	Idle    bool
	Notices []*adminv1.Notice
	// Details and Lines say what changes, field by field or in words.
	Details []*adminv1.Change
	Lines   []string

	Account string
	Change  *adminv1.AccountChange
	Cleared []ClearedUsage
	Pass    *adminv1.InForce
	Key     *adminv1.Key
	Webhook *adminv1.Webhook
	// Secret is that of a new key or webhook, and is shown once.
	Secret string
}

// Zone is the account's time zone after the change.
func (r Result) Zone() *time.Location { return view.Zone(r.Change.GetAfter().GetTimeZone()) }

// ClearedUsage is what a reset gives back to the account, or to one of its keys.
type ClearedUsage struct {
	Key    string
	Gauges []view.Gauge
}

func resultOf(c *adminv1.AccountChange) Result {
	return Result{
		Idle: !c.GetChanged(), Notices: c.GetNotices(), Details: change.OfAccount(c.GetBefore().GetAccount(), c.GetAfter().GetAccount()),
		Account: c.GetAfter().GetAccount().GetId(), Change: c,
	}
}

// Review sets a dry run's before and after side by side.
type Review struct {
	Result
	// Limits are those in force. They are left out for a change that cannot touch them.
	Limits         []limitChange
	Removed, Added []view.Term
	// Edited has the details that are not about a whole term.
	Edited []*adminv1.Change
}

type limitChange struct {
	Before, After quota.Limit
	// Direction is "raised", "lowered" or empty.
	Direction string
}

// NewReview lays out the result of a dry run.
func NewReview(result Result) *Review {
	r := &Review{Result: result}
	before, after := result.Change.GetBefore(), result.Change.GetAfter()
	if result.Change != nil && result.Key == nil {
		r.Limits = limitChanges(adminmsg.LimitsOf(before.InForce.Limits), adminmsg.LimitsOf(after.InForce.Limits))
	}
	for _, detail := range result.Details {
		added, removed := view.FindTerm(after, detail.Id), view.FindTerm(before, detail.Id)
		switch {
		case detail.Type == change.Added && added.ID != "":
			r.Added = append(r.Added, added)
		case detail.Type == change.Removed && removed.ID != "":
			r.Removed = append(r.Removed, removed)
		default:
			r.Edited = append(r.Edited, detail)
		}
	}
	return r
}

func limitChanges(before, after quota.Limits) (changes []limitChange) {
	for _, limit := range before.With(after...) {
		var c limitChange
		c.Before, _ = before.Find(limit.Meter, limit.Window)
		c.After, _ = after.Find(limit.Meter, limit.Window)
		switch {
		case c.After.Amount < c.Before.Amount || c.After.Enforced() < c.Before.Enforced():
			c.Direction = "lowered"
		case c.After != c.Before:
			c.Direction = "raised"
		}
		changes = append(changes, c)
	}
	return changes
}
