package limiter

import (
	"context"
	"time"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers/rules"
)

// obstacle is a counter that had no room, with its rule unless it is an account's.
type obstacle struct {
	found bool
	place int
	wait  int64
	rule  *rules.Rule
}

func (o *obstacle) keepLonger(other obstacle) {
	if other.found && (!o.found || other.wait > o.wait) {
		*o = other
	}
}

// conclude turns the counters' decisions into the verdict, and records it.
func (l *Limiter) conclude(ctx context.Context, call *Call, now time.Time) {
	verdict := &call.Verdict
	var enforced, shadowed obstacle
	if call.Stage < After && !call.isInquiry() {
		enforced, shadowed = call.obstacles()
	}
	if len(call.places) > 0 && !call.charge.Denied {
		l.undoPartialCharges(ctx, call, enforced.found, now)
	}
	switch {
	case call.Stage >= After:
		// The request is over, so there is nothing left to deny or to approve.
		*verdict = Verdict{Statuses: verdict.Statuses, Windows: verdict.Windows, Settings: verdict.Settings, Now: verdict.Now}
	case enforced.found:
		verdict.Outcome = RateLimited
		call.blame(enforced)
	case shadowed.found && verdict.Outcome == Allowed:
		verdict.ShadowDenied = true
		call.blame(shadowed)
	}

	if call.Stage < After {
		call.reportWindows(enforced)
	}
	for i := range call.Descriptors {
		verdict.Statuses = append(verdict.Statuses, call.status(i))
	}
	l.recordAccounts(call)
	if len(call.matched) > 0 {
		call.recordRules()
	}
}

// obstacles finds what denies the call, and what would but for shadow mode.
func (c *Call) obstacles() (enforced, shadowed obstacle) {
	meet := func(o obstacle) {
		if o.found && c.counters[o.place].shadow {
			shadowed.keepLonger(o)
		} else {
			enforced.keepLonger(o)
		}
	}
	// Quota rules deny only if all are spent, and then until the first has room.
	var quota obstacle
	quotaLeft := false
	for i := range c.targets {
		if place := c.targets[i].account; place != noAccount {
			meet(c.obstacleAt(place, nil))
		}
		if len(c.windows(i)) == 0 {
			continue
		}
		switch o := c.ruleObstacle(i); {
		case !c.matched[i].AnyOf:
			meet(o)
		case c.matched[i].Shadow:
			meet(o)
			quotaLeft = true
		case !o.found:
			quotaLeft = true
		case !quota.found || o.wait < quota.wait:
			quota = o
		}
	}
	if !quotaLeft {
		meet(quota)
	}
	return enforced, shadowed
}

func (w *workspace) obstacleAt(place int, rule *rules.Rule) obstacle {
	decision := &w.charge.Decisions[place]
	return obstacle{found: !decision.Allowed, place: place, wait: decision.Wait, rule: rule}
}

// ruleObstacle is the window of descriptor i's rule that has the longest wait, if any is spent.
func (w *workspace) ruleObstacle(i int) (longest obstacle) {
	for _, place := range w.windows(i) {
		longest.keepLonger(w.obstacleAt(place, w.matched[i]))
	}
	return longest
}

// undoPartialCharges keeps a rule with several windows all or nothing where it
// is in shadow or quota mode. The counters see each window alone, so they charge
// those that have room, and may admit a call whose quota rules are all spent.
func (l *Limiter) undoPartialCharges(ctx context.Context, call *Call, denied bool, now time.Time) {
	var undos []meter.Request
	undo := func(place int) {
		if decision := &call.charge.Decisions[place]; decision.Charged {
			request := call.charge.Requests[place]
			request.Kind, request.Second = meter.Undo, decision.Second
			undos = append(undos, request)
			decision.Charged = false
			for w := range decision.Used {
				decision.Used[w] = max(decision.Used[w]-request.Cost, 0)
			}
		}
	}
	for i := range call.targets {
		if windows := call.windows(i); len(windows) > 1 && call.ruleObstacle(i).found {
			for _, place := range windows {
				undo(place)
			}
		}
	}
	if denied {
		for place := range call.counters {
			undo(place)
		}
	}
	if len(undos) > 0 {
		// If this fails the charge stays, which errs on the side of the limit.
		_ = l.config.Counters.Decide(context.WithoutCancel(ctx), &meter.Call{Requests: undos}, now)
	}
}

func (c *Call) blame(o obstacle) {
	c.Verdict.Spent = c.bindingWindow(o.place)
	c.Verdict.Spent.Reset = o.wait
	if o.rule != nil {
		c.Verdict.Rule = o.rule.Label()
	}
}

// reportWindows picks the limits that the client hears about. A rule's stay out of them unless it denied.
func (c *Call) reportWindows(enforced obstacle) {
	verdict, account := &c.Verdict, noAccount
	for place := range c.counters {
		if c.counters[place].isAccount && (account == noAccount || c.tighter(place, account)) {
			account = place
		}
	}
	if account != noAccount {
		verdict.Account, verdict.Plan = c.charge.Requests[account].Key, c.counters[account].plan
	}
	switch {
	case enforced.found && enforced.rule != nil:
		verdict.Binding = verdict.Spent
		for i := range c.targets {
			if c.matched[i] == enforced.rule && c.ruleObstacle(i).place == enforced.place {
				for _, place := range c.windows(i) {
					verdict.Windows = append(verdict.Windows, c.bindingWindow(place))
				}
				return
			}
		}
	case account != noAccount:
		for w := range meter.Windows {
			verdict.Windows = append(verdict.Windows, c.window(account, w))
		}
		verdict.Binding = verdict.Windows[c.charge.Decisions[account].Binding]
	}
}

// over reports whether a counter had no room, and shadow mode does not excuse that.
func (c *Call) over(place int) bool {
	return !c.charge.Decisions[place].Allowed && !c.counters[place].shadow && c.Stage < After
}

// tighter reports whether the counter at a, rather than that at b, is what the client should hear about.
func (c *Call) tighter(a, b int) bool {
	switch {
	case c.over(a) != c.over(b):
		return c.over(a)
	case c.over(a):
		return c.charge.Decisions[a].Wait > c.charge.Decisions[b].Wait
	default:
		return c.bindingWindow(a).Remaining < c.bindingWindow(b).Remaining
	}
}

func (w *workspace) bindingWindow(place int) Window {
	return w.window(place, w.charge.Decisions[place].Binding)
}

func (w *workspace) window(place int, which meter.Window) Window {
	limits, decision, counter := &w.charge.Requests[place].Limits, &w.charge.Decisions[place], &w.counters[place]
	window := Window{
		Span: counter.span, Limit: limits[which], Used: decision.Used[which],
		Remaining: limits.Remaining(which, decision.Used[which]), Reset: decision.Reset[which],
	}
	if counter.isAccount {
		window.Span = which.Span()
	} else if !decision.Allowed {
		window.Remaining = 0
	}
	return window
}

// status describes the tightest of descriptor i's counters.
func (c *Call) status(i int) Status {
	tightest := c.targets[i].account
	for _, place := range c.windows(i) {
		if tightest == noAccount || c.tighter(place, tightest) {
			tightest = place
		}
	}
	if tightest == noAccount {
		return Status{Exempt: len(c.matched) > 0 && c.matched[i] != nil}
	}
	status := Status{Over: c.over(tightest), Window: c.bindingWindow(tightest), Name: c.counters[tightest].name}
	status.Metered = status.Window.Limited()
	if c.counters[tightest].isAccount {
		status.Name = status.Window.Span.String()
	}
	return status
}
