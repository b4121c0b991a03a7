package webhooks

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/google/btree"
)

const (
	firstRetry = time.Second
	// longestRetry is also how long a receiver that has recovered may wait for its backlog.
	longestRetry = 5 * time.Minute
	// longestRetryAfter caps the wait that a receiver may ask for.
	longestRetryAfter = time.Hour
)

// attempt is the next try at one delivery.
type attempt struct {
	key      string
	due      time.Time
	failures int
}

// schedule says which of a webhook's deliveries to try next. Each backs off by
// itself and new ones go first, so an event that the receiver keeps refusing
// holds up no other. It does no I/O, and time is an argument.
type schedule struct {
	// known has every delivery that is waiting or being sent.
	known   map[string]bool
	waiting *btree.BTreeG[attempt]
	// retrying counts the known deliveries that have failed before.
	retrying int
}

func newSchedule() *schedule {
	const degree = 16
	return &schedule{known: map[string]bool{}, waiting: btree.NewG(degree, func(a, b attempt) bool {
		return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.key, b.key)) < 0
	})}
}

func (s *schedule) add(key string) {
	if !s.known[key] {
		s.known[key] = true
		s.waiting.ReplaceOrInsert(attempt{key: key})
	}
}

// next takes an attempt that is due. It must be given back to retry or finish.
func (s *schedule) next(now time.Time) (attempt, bool) {
	if first, ok := s.waiting.Min(); !ok || first.due.After(now) {
		return attempt{}, false
	}
	return s.waiting.DeleteMin()
}

// retry doubles the wait at each failure. The jitter spreads out deliveries that failed together.
func (s *schedule) retry(a attempt, failed time.Time, retryAfter time.Duration) {
	if a.failures == 0 {
		s.retrying++
	}
	wait := min(firstRetry<<min(a.failures, 16), longestRetry)
	a.due = failed.Add(max(wait+rand.N(wait/10), min(retryAfter, longestRetryAfter)))
	a.failures++
	s.waiting.ReplaceOrInsert(a)
}

func (s *schedule) finish(a attempt) {
	if a.failures > 0 {
		s.retrying--
	}
	delete(s.known, a.key)
}
