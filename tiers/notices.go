package tiers

import (
	"fmt"
	"iter"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// NoticeKind is what a notice is about.
type NoticeKind uint8

// The kinds have the admin API's numbers.
const (
	Lowers NoticeKind = iota + 1
	Gap
	NoEffect
	StillScheduled
	SimilarID
	EndlessTrial
	Unreachable
	NewName
	LeftOut
	OldZone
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

// Notices tells the author of a change to an account what they may not have meant,
// such as lower limits now or later, a gap, or no effect at all. Either side may be nil.
func (c *Catalog) Notices(before, after *tiersv1.Account, now int64) (notices []Notice) {
	if from := SuspendedFrom(after); max(from, now) < max(SuspendedFrom(before), now) {
		notices = append(notices, stretchNotice(Lowers, max(from, now), 0, now, "This lowers the limits to nothing %s: every request is refused until the account is resumed."))
	}
	notices = append(notices, c.leftInOldZone(before, after, now)...)
	if sameTerms(before, after) {
		return notices
	}
	old, next := NewTimeline(before), NewTimeline(after)
	differs := c.differ(old, next, now)
	if differs {
		notices = append(notices, c.cuts(old, next, now)...)
	}
	notices = slices.Concat(notices, gaps(before, after, now), subscriptionNotices(before, after, now), c.newlyUnreachable(old, next, now))
	switch {
	case !differs:
		notices = append(notices, Notice{Kind: NoEffect, Message: "This has no effect on the limits at any time from now on."})
	case SuspendedFrom(before) <= now && SuspendedFrom(after) <= now:
		notices = append(notices, Notice{Kind: NoEffect, Message: "The account is suspended, so this has no effect until it is resumed."})
	}
	return notices
}

// sameTerms passes over notes, ids and origins.
func sameTerms(a, b *tiersv1.Account) bool {
	return slices.EqualFunc(a.GetContracts(), b.GetContracts(), func(a, b *tiersv1.Contract) bool {
		return a.From == b.From && a.Until == b.Until && a.Boost == b.Boost && sameLimits(a, b)
	}) && slices.EqualFunc(a.GetSubscriptions(), b.GetSubscriptions(), func(a, b *tiersv1.Subscription) bool {
		return a.From == b.From && a.Until == b.Until && a.Trial == b.Trial && a.Product == b.Product && a.Plan == b.Plan
	}) && slices.EqualFunc(a.GetTopUps(), b.GetTopUps(), func(a, b *tiersv1.TopUp) bool {
		return a.Id == b.Id && a.Until == b.Until
	})
}

// edges lists now, and then each later second at which either timeline may change.
func (c *Catalog) edges(now int64, old, next Timeline) (seconds []int64) {
	for second := now; second != Never; second = min(old.At(c, second).Until, next.At(c, second).Until) {
		seconds = append(seconds, second)
	}
	return seconds
}

// differ reports whether two timelines give other limits at any time from now on.
// It also counts a first subscription to the default plan, which is no mistake.
func (c *Catalog) differ(old, next Timeline, now int64) bool {
	return slices.ContainsFunc(c.edges(now, old, next), func(second int64) bool {
		was, _ := old.choose(c, second, nil)
		is, layers := next.choose(c, second, nil)
		isFirstSubscription := is.subscription != "" && was.subscription == "" && len(contractsAmong(layers)) == 0
		return isFirstSubscription || !slices.Equal(old.At(c, second).Limits, next.At(c, second).Limits)
	})
}

func contractsAmong(layers []packedSpan) []packedSpan {
	return slices.DeleteFunc(layers, func(layer packedSpan) bool { return layer.kind() != contractTerm })
}

// cuts finds the stretches in which the limits are lower than they would have been
// without the change. It also finds those that stepDown describes.
func (c *Catalog) cuts(old, next Timeline, now int64) (notices []Notice) {
	seconds := c.edges(now, old, next)
	for i, second := range seconds {
		cuts := describeCuts(old.At(c, second).Limits, next.At(c, second).Limits)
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

// stepDown describes how the limits fall when a new or changed term starts at this second, as
// they do with a smaller renewal. It ignores boosts and top-ups, which only delay such a fall.
func (c *Catalog) stepDown(old, next Timeline, second int64) string {
	agreed := func(timeline Timeline, second int64) quota.Limits {
		chosen, layers := timeline.choose(c, second, nil)
		return layered(nil, chosen.plan, contractsAmong(layers))
	}
	chosen, layers := next.choose(c, second, nil)
	startsNow := func(term packedSpan) bool { return term != "" && term.from() == second }
	if !startsNow(chosen.subscription) && !slices.ContainsFunc(contractsAmong(layers), startsNow) {
		return ""
	}
	earlier, later := agreed(next, second-1), agreed(next, second)
	if !slices.Equal(earlier, agreed(old, second-1)) || slices.Equal(later, agreed(old, second)) {
		return ""
	}
	return describeCuts(earlier, later)
}

// newlyUnreachable finds the limits that the change puts out of reach, now or later.
func (c *Catalog) newlyUnreachable(old, next Timeline, now int64) (notices []Notice) {
	for _, second := range c.edges(now, old, next) {
		known := UnreachableLimits(old.At(c, second).Limits)
		for _, notice := range UnreachableLimits(next.At(c, second).Limits) {
			if !slices.Contains(known, notice) && !slices.Contains(notices, notice) && len(notices) < maxNoticesOfAKind {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

// UnreachableLimits has a notice for each limit that is above that of a longer window.
func UnreachableLimits(limits quota.Limits) (notices []Notice) {
	for _, meter := range limits.Meters() {
		windows := limits.Of(meter)
		for i, limit := range windows {
			longer := slices.IndexFunc(windows[i+1:], func(longer quota.Limit) bool { return longer.Enforced() < limit.Amount })
			if longer >= 0 && !isUnlimited(limit) {
				message := fmt.Sprintf("The limit of %s can never be reached, because only %s are allowed.", limit.Words(), windows[i+1+longer].Words())
				notices = append(notices, Notice{Kind: Unreachable, Message: message})
			}
		}
	}
	return notices
}

// subscriptionNotices looks at the subscriptions that are new, or whose end or mark
// as a trial has changed. It finds a trial with no end, and a subscription that was
// perhaps meant as a trial: one whose end is also the end of a paid plan before it.
func subscriptionNotices(before, after *tiersv1.Account, now int64) (notices []Notice) {
	for _, s := range after.GetSubscriptions() {
		old := Find(before.GetSubscriptions(), s.Id)
		if old != nil && old.Trial == s.Trial && old.Until == s.Until || len(notices) == maxNoticesOfAKind {
			continue
		}
		if s.Trial && s.Until == 0 {
			notices = append(notices, Notice{Kind: EndlessTrial, Message: fmt.Sprintf("The trial of %s has no end, so it lasts until someone ends it.", s.Plan)})
		}
		if s.Trial || s.Until <= now || paidAt(after, s.Product, s.Until) != nil {
			continue
		}
		if paid := paidAt(before, s.Product, s.Until); paid != nil && paid.Id != s.Id {
			message := fmt.Sprintf("This ends the paid %s plan for good: from %s the account has no subscription to %s. After a trial, the plan would return.",
				paid.Plan, FormatSecond(s.Until), s.Product)
			notices = append(notices, Notice{Kind: Gap, Message: message, From: s.Until})
		}
	}
	return notices
}

// paidAt finds the subscription, other than a trial, that a product has at a second.
func paidAt(account *tiersv1.Account, product string, second int64) *tiersv1.Subscription {
	for _, term := range appendTerms(nil, account) {
		if term.kind == paidTerm && term.product == product && term.holds(second) {
			return account.Subscriptions[term.index]
		}
	}
	return nil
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
	var was, is Grant
	for id, timeline := range accounts {
		for second := now; second != Never; second = min(was.Until, is.Until) {
			timeline.Read(&was, before, second)
			timeline.Read(&is, after, second)
			if !lowers(was.Limits, is.Limits) {
				continue
			}
			count++
			if example == "" {
				example = fmt.Sprintf("%q: %s", id, describeCuts(was.Limits, is.Limits))
			}
			break
		}
	}
	if count > 0 {
		message := fmt.Sprintf("This lowers the limits of %d registered account(s) now or later, such as %s.", count, example)
		notices = append(notices, Notice{Kind: Lowers, Message: message})
	}
	return notices
}

// NewNameNotice is about a product or a meter that nothing named before. kind says which.
func NewNameNotice(kind, name string) Notice {
	return Notice{Kind: NewName, Message: fmt.Sprintf("The %s %q is not used anywhere else. If that is a misspelling, correct it.", kind, name)}
}
