package importer

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
)

// accountFields is what an import says about an account itself. A zero field says nothing.
type accountFields struct {
	shadow  *bool
	expires int64

	suspended        bool
	suspendAt        int64
	suspensionReason string

	billingDate, timeZone *string
	billingChanges        []*tiersv1.BillingChange
}

// add takes in one of the account's entries.
func (f *accountFields) add(c *tiers.Checker, given *adminv1.Account, now int64) {
	f.shadow, f.expires = cmp.Or(given.Shadow, f.shadow), cmp.Or(adminmsg.ReadSecond(c, "expires", given.GetExpires()), f.expires)
	f.suspended = f.suspended || given.GetSuspended()
	f.suspendAt = cmp.Or(adminmsg.ReadSecond(c, "suspend_at", given.GetSuspendAt()), f.suspendAt)
	f.suspensionReason = cmp.Or(c.Text("suspension_reason", given.GetSuspensionReason()), f.suspensionReason)
	f.billingDate = agreed(c, "billing_date", f.billingDate, given.BillingDate)
	f.timeZone = agreed(c, "time_zone", f.timeZone, given.TimeZone)
	if len(given.GetBillingChanges()) > 0 {
		f.billingChanges = readBillingChanges(c, given.GetBillingChanges(), now)
	}
}

// agreed refuses two entries for one account that give a field different values.
func agreed(c *tiers.Checker, field string, earlier, given *string) *string {
	if earlier != nil && given != nil && *earlier != *given {
		c.Fault(field, "the account has %.40q here and %.40q further up: give it one", *given, *earlier)
	}
	return cmp.Or(earlier, given)
}

func readBillingChanges(c *tiers.Checker, given []*adminv1.BillingChange, now int64) (changes []*tiersv1.BillingChange) {
	for _, change := range given[:min(len(given), tiers.MaxBillingChanges+1)] {
		from := adminmsg.ReadSecond(c, "from", change.GetFrom())
		// A change is never dated before the one that precedes it. So a change dated in the future would delay all
		// of the account's later changes until then.
		if from == 0 || from > now+quota.DaySeconds {
			c.Fault("from", "each earlier change of billing date or zone needs the time at which it was made: take it from an export, or leave it out")
		}
		changes = c.AddBillingChange(changes, &tiersv1.BillingChange{From: from, BillingDate: change.GetBillingDate(), TimeZone: change.GetTimeZone()})
	}
	return changes
}

// applyBilling restores an export's earlier changes only for a new account. For one that exists they would
// move periods that have already been billed, so it gets the export's date and zone from now on.
func (f *accountFields) applyBilling(edit *tiers.Edit, isNew bool) {
	date, zone := f.billingDate, f.timeZone
	if last := tiers.Billing(f.billingChanges); last != nil {
		date, zone = cmp.Or(date, &last.BillingDate), cmp.Or(zone, &last.TimeZone)
	}
	if isNew {
		edit.Account.BillingChanges = adminmsg.Each(f.billingChanges, proto.CloneOf)
	}
	if date != nil || zone != nil {
		_ = edit.SetBilling(date, zone) // Its faults are also in edit.Check.
	}
}

func (f *accountFields) apply(before, after *tiersv1.Account) {
	if f.shadow != nil {
		after.Shadow = *f.shadow
	}
	// An import may suspend, or bring a suspension forward. Only a person lifts one or puts it off.
	after.Suspended = after.Suspended || f.suspended
	if f.suspendAt != 0 && f.suspendAt < tiers.SuspendedFrom(after) {
		after.SuspendAt = f.suspendAt
	}
	if tiers.SuspendedFrom(after) < tiers.SuspendedFrom(before) {
		after.SuspensionReason = cmp.Or(f.suspensionReason, after.SuspensionReason)
	}
	// An account may have been a day pass when it was exported, and be a customer now. It must not become a pass
	// again, or it would be removed when the pass ends.
	if before != nil && before.Expires == 0 {
		return
	}
	if before != nil && (!rowmatch.SameTerms(before, after) || len(before.TopUps) != len(after.TopUps)) {
		tiers.KeepAfterPass(after)
	}
	after.Expires = cmp.Or(f.expires, after.Expires)
}
