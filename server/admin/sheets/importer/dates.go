package importer

import (
	"cmp"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// placeDates turns each date in the import into a moment, in the zone that its account will
// have. It comes before the entries are read, since any entry of an account may set that zone.
func (r *review) placeDates(in *input) {
	accounts := r.request.GetState().GetAccounts()
	zoned := map[string]*accountFields{}
	for _, given := range accounts {
		if given.TimeZone != nil || len(given.GetBillingChanges()) > 0 {
			zoned[given.GetId()] = cmp.Or(zoned[given.GetId()], &accountFields{})
			// Any fault is reported when the entry is read.
			zoned[given.GetId()].add(&tiers.Checker{}, given, r.now)
		}
	}
	for _, given := range accounts {
		if r.stopped() {
			return
		}
		r.check.Line, r.check.Account = given.GetLine(), ""
		placeDatesOf(&r.check, given, sync.OnceValue(func() *quota.Calendar {
			stored, _ := r.state.Account(given.GetId())
			edit := &tiers.Edit{Account: cmp.Or(stored, &tiersv1.Account{}), Catalog: in.catalog, Now: r.now}
			if fields := zoned[given.GetId()]; fields != nil {
				fields.applyBilling(edit, stored == nil)
			}
			return edit.Calendar()
		}))
	}
}

// placeDatesOf asks for the calendar only if the entry has a date.
func placeDatesOf(c *tiers.Checker, account *adminv1.Account, calendar func() *quota.Calendar) {
	start := func(field string, moment *timestamppb.Timestamp, date *string) *timestamppb.Timestamp {
		if date == nil {
			return moment
		}
		return adminmsg.Timestamp(adminmsg.ReadStart(c, calendar(), field, moment, *date))
	}
	end := func(moment *timestamppb.Timestamp, date *string) *timestamppb.Timestamp {
		if date == nil {
			return moment
		}
		return adminmsg.Timestamp(adminmsg.ReadEnd(c, calendar(), moment, *date))
	}
	account.SuspendAt = start("suspend_at", account.SuspendAt, account.SuspendAtDate)
	for _, term := range account.Subscriptions {
		term.From, term.Until = start("from", term.From, term.FromDate), end(term.Until, term.UntilDate)
	}
	for _, term := range account.Contracts {
		term.From, term.Until = start("from", term.From, term.FromDate), end(term.Until, term.UntilDate)
	}
	for _, topUp := range account.TopUps {
		topUp.From, topUp.Until = start("from", topUp.From, topUp.FromDate), end(topUp.Until, topUp.UntilDate)
	}
	for _, key := range account.Keys {
		key.Until = end(key.Until, key.UntilDate)
	}
}
