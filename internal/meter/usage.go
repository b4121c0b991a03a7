package meter

import "slices"

// maxAmount caps every sum, far above any limit, so that none can wrap around.
const maxAmount = 1 << 54

// bucket packs one second's amount over the low byte of that second, which is
// enough to place it within a minute.
type bucket int64

func newBucket(second, amount int64) bucket { return bucket(amount<<8 | second&0xff) }
func (b bucket) amount() int64              { return int64(b >> 8) }

// usage is what one account has spent. It is the same whatever the order of the
// amounts added, which is what lets replicas merge their journals.
type usage struct {
	// latest is the last second seen. It never goes back, so neither do the windows.
	latest  int64
	total   [Windows]int64
	buckets []bucket // the minute's seconds that saw traffic, oldest first
}

func (u *usage) secondOf(b bucket) int64 {
	return u.latest - int64(uint8(u.latest)-uint8(b))
}

// start is the first second of a window.
func (u *usage) start(w Window) int64 {
	switch w {
	case Minute:
		return u.latest - minuteSeconds + 1
	case Hour:
		return u.latest - u.latest%hourSeconds
	default:
		return u.latest - u.latest%daySeconds
	}
}

// advance forgets what has left the windows by now.
func (u *usage) advance(now int64) {
	if now <= u.latest {
		return
	}
	expired := 0
	for expired < len(u.buckets) && u.secondOf(u.buckets[expired]) <= now-minuteSeconds {
		u.total[Minute] -= u.buckets[expired].amount()
		expired++
	}
	if u.buckets = slices.Delete(u.buckets, 0, expired); len(u.buckets) == 0 {
		u.total[Minute] = 0
	}
	if now/hourSeconds != u.latest/hourSeconds {
		u.total[Hour] = 0
	}
	if now/daySeconds != u.latest/daySeconds {
		u.total[Day] = 0
	}
	u.latest = now
}

// add counts a signed amount in each window that still covers its second. It
// needs room for one more bucket.
func (u *usage) add(second, amount int64) {
	u.advance(second)
	amount = clamp(amount)
	for w := range Windows {
		if second >= u.start(w) {
			u.total[w] = clamp(u.total[w] + amount)
		}
	}
	if second < u.start(Minute) {
		return
	}
	i := len(u.buckets)
	for i > 0 && u.secondOf(u.buckets[i-1]) > second {
		i--
	}
	if i > 0 && u.secondOf(u.buckets[i-1]) == second {
		u.buckets[i-1] = newBucket(second, clamp(u.buckets[i-1].amount()+amount))
		return
	}
	u.buckets = slices.Insert(u.buckets, i, newBucket(second, amount))
}

// used is a window's usage. A total is below 0 only while a refund has arrived
// ahead of the hits that it refunds.
func (u *usage) used(w Window) int64 { return max(u.total[w], 0) }

// parts appends the fewest (second, amount) pairs that add up to this usage,
// oldest first. What has left the minute is dated at the start of its hour or day.
func (u *usage) parts(into []Delta, account string) []Delta {
	inHour, inDay := u.total[Hour], u.total[Day]-u.total[Hour]
	for _, b := range u.buckets {
		if second := u.secondOf(b); second >= u.start(Hour) {
			inHour -= b.amount()
		} else if second >= u.start(Day) {
			inDay -= b.amount()
		}
	}
	part := func(second, amount int64) {
		if amount != 0 {
			into = append(into, Delta{account, second, amount})
		}
	}
	part(u.start(Day), inDay)
	part(u.start(Hour), inHour)
	for _, b := range u.buckets {
		part(u.secondOf(b), b.amount())
	}
	return into
}

func clamp(amount int64) int64 { return max(-maxAmount, min(amount, maxAmount)) }
