package meter

import "slices"

// maxAmount caps every sum, far above any limit, so that none can wrap around.
const maxAmount = 1 << 54

// A bucket packs one second's amount over the low byte of that second, which is
// enough to place it within a minute.
type bucket = int64

func newBucket(second, amount int64) bucket { return amount<<8 | second&0xff }
func amountOf(b bucket) int64               { return b >> 8 }

// secondOf places a bucket that is at most a minute older than latest.
func secondOf(b bucket, latest int64) int64 { return latest - int64(uint8(latest)-uint8(b)) }

// usage is what one counter has spent, as of its frame's second. It is the same
// whatever the order of the amounts added, which is what lets replicas merge
// their journals.
type usage struct {
	*frame
	total   []int64  // one for each window
	buckets []bucket // the rolling minute's seconds that saw traffic, oldest first
}

// advance forgets what has left the windows since an earlier second.
func (u *usage) advance(since int64) {
	for w := range u.count {
		if since < u.start[w] {
			u.total[w] = 0
		}
	}
	if len(u.buckets) == 0 {
		return
	}
	expired := 0
	for expired < len(u.buckets) && secondOf(u.buckets[expired], since) < u.start[u.rolling] {
		u.total[u.rolling] -= amountOf(u.buckets[expired])
		expired++
	}
	if u.buckets = slices.Delete(u.buckets, 0, expired); len(u.buckets) == 0 {
		u.total[u.rolling] = 0
	}
}

// redate moves usage whose latest second was from, so that it is to. That
// refills nothing: each window keeps its total, and each bucket its age.
func (u *usage) redate(from, to int64) {
	for i, b := range u.buckets {
		u.buckets[i] = newBucket(secondOf(b, from)-from+to, amountOf(b))
	}
}

// add counts a signed amount in each window that still covers its second, which
// is not after the frame's. It needs room for one more bucket.
func (u *usage) add(second, amount int64) {
	amount = clamp(amount)
	for w, total := range u.total {
		if second >= u.start[w] {
			u.total[w] = clamp(total + amount)
		}
	}
	if u.rolling == Windows || second < u.start[u.rolling] {
		return
	}
	i := len(u.buckets)
	for i > 0 && secondOf(u.buckets[i-1], u.second) > second {
		i--
	}
	if i > 0 && secondOf(u.buckets[i-1], u.second) == second {
		u.buckets[i-1] = newBucket(second, clamp(amountOf(u.buckets[i-1])+amount))
		return
	}
	u.buckets = slices.Insert(u.buckets, i, newBucket(second, amount))
}

// used is a window's usage. A total is below 0 only while a refund has arrived
// ahead of the hits that it refunds.
func (u *usage) used(w Window) int64 { return max(u.total[w], 0) }

func (u *usage) allUsed() (used [Windows]int64) {
	for w := range u.count {
		used[w] = u.used(w)
	}
	return used
}

func (u *usage) empty() bool {
	return len(u.buckets) == 0 && !slices.ContainsFunc(u.total, func(total int64) bool { return total != 0 })
}

// room is the largest cost that fits in every window.
func (u *usage) room(limits *Limits) int64 {
	room := int64(Unlimited)
	for w := range u.count {
		room = min(room, remaining(limits[w], u.used(w)))
	}
	return room
}

// frees is the second by which amount will have left a window.
func (u *usage) frees(w Window, amount int64) int64 {
	if w != u.rolling {
		return u.end[w]
	}
	for _, b := range u.buckets {
		if amount -= amountOf(b); amount <= 0 {
			return secondOf(b, u.second) + minuteSeconds
		}
	}
	return u.second + minuteSeconds
}

// parts appends the fewest deltas that add up to this usage, oldest first. What no
// bucket holds is dated at the start of the shortest window that covers it.
func (u *usage) parts(into []Delta, key string) []Delta {
	part := func(second, amount int64) {
		if amount != 0 {
			into = append(into, Delta{key, second, amount, QuotaOnly})
		}
	}
	var amounts [Windows]int64
	var inShorter int64
	for w := range u.count {
		if w == u.rolling {
			continue
		}
		unbucketed := u.total[w]
		for _, b := range u.buckets {
			if secondOf(b, u.second) >= u.start[w] {
				unbucketed -= amountOf(b)
			}
		}
		amounts[w], inShorter = unbucketed-inShorter, unbucketed
	}
	for w, amount := range slices.Backward(amounts[:u.count]) {
		part(u.start[w], amount)
	}
	for _, b := range u.buckets {
		part(secondOf(b, u.second), amountOf(b))
	}
	return into
}

func clamp(amount int64) int64 { return max(-maxAmount, min(amount, maxAmount)) }
