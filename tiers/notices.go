package tiers

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// NoticeKind is what a notice is about.
type NoticeKind uint8

// The kinds have the admin API's numbers.
const (
	Lowers NoticeKind = iota + 1
	Gap
	NoEffect
	StillScheduled
)

// maxNoticesOfAKind keeps a review short. The timeline shows the rest.
const maxNoticesOfAKind = 3

// Notice is an effect of a write that its author may not have meant.
type Notice struct {
	Kind    NoticeKind
	Message string
	// From is 0 for now, and Until is 0 for good.
	From, Until int64
}

// Notices says whether a change to an account lowers its limits now or later,
// leaves a gap, or has no effect at any time. Either side may be nil.
func (c *Catalog) Notices(before, after *tiersv1.Account, now int64) (notices []Notice) {
	if after.GetSuspended() && !before.GetSuspended() {
		notices = append(notices, Notice{Kind: Lowers, Message: "This lowers the limits to nothing now: every request is refused until the account is resumed."})
	}
	if sameTerms(before, after) {
		return notices
	}
	old, next := NewTimeline(before), NewTimeline(after)
	differs := c.differ(old, next, now)
	if differs {
		notices = append(notices, c.cuts(old, next, now)...)
	}
	notices = append(notices, gaps(before, after, now)...)
	switch {
	case !differs:
		notices = append(notices, Notice{Kind: NoEffect, Message: "This has no effect on the limits at any time from now on."})
	case before.GetSuspended() && after.GetSuspended():
		notices = append(notices, Notice{Kind: NoEffect, Message: "The account is suspended, so this has no effect until it is resumed."})
	}
	return notices
}

// sameTerms passes over notes, ids and origins.
func sameTerms(a, b *tiersv1.Account) bool {
	return slices.EqualFunc(a.GetContracts(), b.GetContracts(), func(a, b *tiersv1.Contract) bool {
		return a.From == b.From && a.Until == b.Until && a.Boost == b.Boost && ContractLimits(a) == ContractLimits(b)
	}) && slices.EqualFunc(a.GetSubscriptions(), b.GetSubscriptions(), func(a, b *tiersv1.Subscription) bool {
		return a.From == b.From && a.Until == b.Until && a.Trial == b.Trial && a.Product == b.Product && a.Plan == b.Plan
	})
}

// differ also counts a first subscription to the default plan, which is no mistake.
func (c *Catalog) differ(old, next Timeline, now int64) bool {
	return slices.ContainsFunc(edges(now, old, next), func(second int64) bool {
		_, was := old.At(c, second)
		_, is := next.At(c, second)
		chosen := next.choose(c, second)
		return was != is || chosen.contract == "" && chosen.subscription != "" && old.choose(c, second).subscription == ""
	})
}

// cuts finds the stretches in which limits are lower than they would have been,
// and those in which a term starts with a step down that the change brings, as a smaller renewal does.
func (c *Catalog) cuts(old, next Timeline, now int64) (notices []Notice) {
	seconds := edges(now, old, next)
	for i, second := range seconds {
		_, was := old.At(c, second)
		_, is := next.At(c, second)
		cuts := describeCuts(was, is)
		if cuts == "" && second > now {
			cuts = c.stepDown(old, next, second)
		}
		if cuts == "" {
			continue
		}
		until := int64(0)
		if i+1 < len(seconds) {
			until = seconds[i+1]
		}
		if last := len(notices) - 1; last >= 0 && notices[last].Until == second && notices[last].Message == cuts {
			notices[last].Until = until
		} else {
			notices = append(notices, Notice{Lowers, cuts, second, until})
		}
	}
	notices = notices[:min(len(notices), maxNoticesOfAKind)]
	for i, notice := range notices {
		notices[i] = stretchNotice(Lowers, notice.From, notice.Until, now, "This lowers the limits %s: "+notice.Message+".")
	}
	return notices
}

// stepDown describes the cuts with which a term takes over at this second, if the change brings them.
// It passes over boosts, which only put such a step off.
func (c *Catalog) stepDown(old, next Timeline, second int64) string {
	earlier, later := next.choose(c, second-1), next.choose(c, second)
	if starts := cmp.Or(later.contract, later.subscription); starts == "" || starts.from() != second {
		return ""
	}
	if earlier.unboosted() != old.choose(c, second-1).unboosted() || later.unboosted() == old.choose(c, second).unboosted() {
		return ""
	}
	return describeCuts(earlier.unboosted(), later.unboosted())
}

// stretchNotice puts the stretch's dates in place of the format's %s.
func stretchNotice(kind NoticeKind, from, until, now int64, format string) Notice {
	dates := "from " + FormatSecond(from)
	if from == now {
		from, dates = 0, "now"
	}
	if until != 0 {
		dates += ", until " + FormatSecond(until)
	}
	return Notice{kind, fmt.Sprintf(format, dates), from, until}
}

// gaps finds the new stretches between two contracts, or two of a product's subscriptions.
func gaps(before, after *tiersv1.Account, now int64) (notices []Notice) {
	known := uncovered(before, now)
	for _, gap := range uncovered(after, now) {
		if slices.Contains(known, gap) || len(notices) == maxNoticesOfAKind {
			continue
		}
		missing := "contract"
		if gap.product != "" {
			missing = "subscription to " + gap.product
		}
		notices = append(notices, stretchNotice(Gap, gap.from, gap.until, now, "This leaves a gap with no "+missing+" %s."))
	}
	return notices
}

func uncovered(account *tiersv1.Account, now int64) (gaps []span) {
	var covered span
	for _, term := range appendTerms(nil, account) {
		if term.kind == boostTerm || term.from >= term.until && term.until != now {
			continue
		}
		if term.product != covered.product {
			covered = span{product: term.product}
		}
		if covered.until >= now && term.from > covered.until {
			gaps = append(gaps, span{product: term.product, from: covered.until, until: term.from})
		}
		covered.until = max(covered.until, term.until)
	}
	return gaps
}

// ScheduledMoves reminds the author of a subscription of those that will replace it.
func ScheduledMoves(account *tiersv1.Account, subscription *tiersv1.Subscription, now int64) (notices []Notice) {
	for _, term := range appendTerms(nil, account) {
		if term.kind != paidTerm || term.product != subscription.Product || term.from <= max(now, subscription.From) || term.from >= term.until {
			continue
		}
		move := account.Subscriptions[term.index]
		message := fmt.Sprintf("A move of %s to %s is still scheduled for %s (subscription %s).", move.Product, move.Plan, FormatSecond(move.From), move.Id)
		notices = append(notices, Notice{StillScheduled, message, move.From, move.Until})
	}
	return notices[:min(len(notices), maxNoticesOfAKind)]
}

// CatalogNotices says whose limits a change to the plans or the settings lowers.
func CatalogNotices(before, after *Catalog, accounts iter.Seq2[string, Timeline], now int64) (notices []Notice) {
	if cuts := describeCuts(before.fallback.Limits, after.fallback.Limits); cuts != "" {
		notices = append(notices, Notice{Kind: Lowers, Message: "This lowers the limits of every account on the default plan now: " + cuts + "."})
	}
	var count int
	var example string
	for id, timeline := range accounts {
		for _, second := range edges(now, timeline) {
			_, was := timeline.At(before, second)
			if _, is := timeline.At(after, second); raised(is, was) != is {
				if count++; example == "" {
					example = fmt.Sprintf("%q: %s", id, describeCuts(was, is))
				}
				break
			}
		}
	}
	if count > 0 {
		message := fmt.Sprintf("This lowers the limits of %d registered account(s) now or later, such as %s.", count, example)
		notices = append(notices, Notice{Kind: Lowers, Message: message})
	}
	return notices
}
