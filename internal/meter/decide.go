package meter

// Kind says what a request does to its account.
type Kind uint8

const (
	// Charge takes Cost from all three windows, if all three have room.
	Charge Kind = iota
	// Look answers as Charge would, and takes nothing.
	Look
	// Refund gives back the latest Cost hits, down to no usage.
	Refund
	// Undo takes back a Charge of Cost that was decided for Second.
	Undo
)

const (
	// MaxCost stands for every cost that is above all finite limits.
	MaxCost = MaxLimit + 1
	// Everything is the Cost of a Refund that leaves no usage.
	Everything = Unlimited
)

// Request is one question about one account.
type Request struct {
	Account string
	Limits  Limits
	Kind    Kind
	Cost    int64
	Second  int64
	// Registered accounts get a counter even when the table is full.
	Registered bool
}

// Delta is a change to an account's usage in one second.
type Delta struct {
	Account string
	Second  int64
	Amount  int64
}

// waits is, for each window, the seconds until it has room for cost; 0 if it has now.
func (u *usage) waits(limits Limits, cost, now int64) (waits [Windows]int64) {
	for w := range Windows {
		switch excess := u.used(w) + cost - limits[w]; {
		case excess <= 0:
		case cost > limits[w]:
			waits[w] = w.Seconds()
		default:
			waits[w] = u.frees(w, excess) - now
		}
	}
	return waits
}

// frees is the second by which amount will have left a window.
func (u *usage) frees(w Window, amount int64) int64 {
	if w != Minute {
		return u.start(w) + w.Seconds()
	}
	for _, b := range u.buckets {
		if amount -= b.amount(); amount <= 0 {
			return u.secondOf(b) + minuteSeconds
		}
	}
	return u.latest + minuteSeconds
}

// describe reports the usage as it stands. On a tie the longer window binds,
// since the shorter one's reset would not help.
func (u *usage) describe(limits Limits, waits [Windows]int64, now int64) Decision {
	d := Decision{Allowed: waits == [Windows]int64{}, Second: u.latest}
	for w := range Windows {
		d.Used[w] = u.used(w)
		if d.Reset[w] = waits[w]; waits[w] == 0 {
			d.Reset[w] = u.frees(w, 1) - now
		}
		if d.Allowed && limits.Remaining(w, d.Used[w]) <= limits.Remaining(d.Binding, d.Used[d.Binding]) ||
			!d.Allowed && waits[w] >= d.Wait {
			d.Binding, d.Wait = w, waits[w]
		}
	}
	return d
}

// refunds lists the negative deltas that take back the latest amount hits.
func (u *usage) refunds(amount int64) (refunds []Delta) {
	parts := u.parts(nil, "")
	for i := len(parts) - 1; i >= 0 && amount > 0; i-- {
		if taken := min(amount, parts[i].Amount); taken > 0 {
			refunds = append(refunds, Delta{Second: parts[i].Second, Amount: -taken})
			amount -= taken
		}
	}
	return refunds
}

// spent reports whether any window has nothing left.
func (l Limits) spent(u *usage) bool {
	return u.used(Minute) >= l[Minute] || u.used(Hour) >= l[Hour] || u.used(Day) >= l[Day]
}

// near reports whether the binding window is at least four fifths used.
func (l Limits) near(d Decision) bool {
	limit := l[d.Binding]
	return d.Used[d.Binding] >= limit-limit/5
}
