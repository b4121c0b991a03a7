package tiers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// MaxBillingChanges is how often an account's billing date or zone may change, and also the default zone.
const MaxBillingChanges = 200

// Billing is the last of some billing changes, or nil. Its getters give the present date and zone.
func Billing(changes []*tiersv1.BillingChange) *tiersv1.BillingChange {
	if len(changes) == 0 {
		return nil
	}
	return changes[len(changes)-1]
}

// SetBilling changes an account's billing date, its time zone or both, from now on.
// Nil keeps one as it is, and an empty text restores its default.
func (e *Edit) SetBilling(date, zone *string) error {
	present := Billing(e.Account.BillingChanges)
	next := &tiersv1.BillingChange{From: e.Now, BillingDate: *cmp.Or(date, new(present.GetBillingDate())), TimeZone: *cmp.Or(zone, new(present.GetTimeZone()))}
	e.Account.BillingChanges = e.Check.AddBillingChange(e.Account.BillingChanges, next)
	return e.finish()
}

// AddBillingChange checks a change, and appends it unless it changes nothing. The
// earlier ones stay, because they placed the start of the present periods.
func (c *Checker) AddBillingChange(changes []*tiersv1.BillingChange, next *tiersv1.BillingChange) []*tiersv1.BillingChange {
	present := Billing(changes)
	next.BillingDate, next.TimeZone = strings.TrimSpace(next.BillingDate), strings.TrimSpace(next.TimeZone)
	if next.BillingDate == present.GetBillingDate() && next.TimeZone == present.GetTimeZone() {
		return changes
	}
	if _, err := time.Parse(time.DateOnly, next.BillingDate); next.BillingDate != "" && err != nil {
		c.Fault("billing_date", "%.40q is not a date: write it as 2027-01-17", next.BillingDate)
	}
	if _, err := quota.LoadZone(cmp.Or(next.TimeZone, "UTC")); err != nil {
		c.Fault("time_zone", "%v", err)
	}
	if len(changes) >= MaxBillingChanges {
		c.Fault("time_zone", "the billing date and the zone have been changed %d times, which is the most", MaxBillingChanges)
	}
	// Changes must stay in order of time, even if the last one was made by a replica whose clock was ahead.
	next.From = max(next.From, present.GetFrom())
	return append(changes, next)
}

// ZoneOf names the zone that an account has now: its own, or else the default.
func (c *Catalog) ZoneOf(account *tiersv1.Account) string {
	return cmp.Or(Billing(account.GetBillingChanges()).GetTimeZone(), c.Settings.TimeZone)
}

// leftInOldZone finds the terms that still start or end at a midnight of the zone which a change leaves.
func (c *Catalog) leftInOldZone(before, after *tiersv1.Account, now int64) (notices []Notice) {
	if c.ZoneOf(before) == c.ZoneOf(after) {
		return nil
	}
	calendar := c.CalendarOf(after)
	isLeft := func(second int64) bool { return second > now && calendar.Rezone(second) != second }
	note := func(kind, id string, from, until int64) {
		if (isLeft(from) || isLeft(until)) && len(notices) < maxNoticesOfAKind {
			message := fmt.Sprintf("The %s %s keeps its start and end, which are not at midnight in %s. To move them there, give it its dates again.", kind, id, c.ZoneOf(after))
			notices = append(notices, Notice{Kind: OldZone, Message: message})
		}
	}
	for _, contract := range after.GetContracts() {
		note("contract", contract.Id, contract.From, contract.Until)
	}
	for _, subscription := range after.GetSubscriptions() {
		note("subscription", subscription.Id, subscription.From, subscription.Until)
	}
	return notices
}

// CalendarOf places an account's periods. The account may be nil.
func (c *Catalog) CalendarOf(account *tiersv1.Account) *quota.Calendar {
	return c.calendars.of(string(appendBillingChanges(nil, account.GetBillingChanges())))
}

// appendBillingChanges packs changes for a Timeline. Equal changes give equal bytes.
func appendBillingChanges(buffer []byte, changes []*tiersv1.BillingChange) []byte {
	// Only text that is not UTF-8 fails to encode, and such a date or zone is never stored.
	encoded, _ := proto.Marshal(&tiersv1.Account{BillingChanges: changes})
	return append(buffer, encoded...)
}

// calendars builds the calendar for each history of billing changes when it is
// first needed, and keeps it for as long as the default zone stays the same.
type calendars struct {
	defaultZones []*tiersv1.BillingChange
	// standard is the calendar of an account that has no billing changes.
	standard *quota.Calendar

	mu        sync.RWMutex
	byChanges map[string]*quota.Calendar
	zones     map[string]*time.Location
}

func newCalendars(defaultZones []*tiersv1.BillingChange) *calendars {
	c := &calendars{defaultZones: defaultZones, byChanges: map[string]*quota.Calendar{}, zones: map[string]*time.Location{}}
	c.standard = c.of("")
	return c
}

// of takes what appendBillingChanges packed.
func (c *calendars) of(changes string) *quota.Calendar {
	c.mu.RLock()
	calendar, found := c.byChanges[changes]
	c.mu.RUnlock()
	if found {
		return calendar
	}
	var account tiersv1.Account
	_ = proto.Unmarshal([]byte(changes), &account) // This process encoded it.
	c.mu.Lock()
	defer c.mu.Unlock()
	calendar = c.build(account.BillingChanges)
	// Without the clone, the map would keep the whole of an outdated timeline alive.
	c.byChanges[strings.Clone(changes)] = calendar
	return calendar
}

// build starts an era at each change of the account's own, and at each change of the default zone.
func (c *calendars) build(own []*tiersv1.BillingChange) *quota.Calendar {
	all := slices.Concat(c.defaultZones, own)
	slices.SortStableFunc(all, func(a, b *tiersv1.BillingChange) int { return cmp.Compare(a.From, b.From) })
	eras := []quota.Era{{}}
	var service, account *tiersv1.BillingChange
	for _, change := range all {
		if slices.Contains(c.defaultZones, change) {
			service = change
		} else {
			account = change
		}
		// An empty date parses as 1 January, which is the default.
		date, _ := time.Parse(time.DateOnly, account.GetBillingDate())
		zone := c.zone(cmp.Or(account.GetTimeZone(), service.GetTimeZone(), "UTC"))
		eras = append(eras, quota.Era{Since: change.From, Zone: zone, Month: date.Month(), Day: date.Day()})
	}
	return quota.NewCalendar(eras...)
}

// zone is nil, which means UTC, for a name that only a later release's zone data has.
func (c *calendars) zone(name string) *time.Location {
	if c.zones[name] == nil {
		c.zones[name], _ = quota.LoadZone(name)
	}
	return c.zones[name]
}
