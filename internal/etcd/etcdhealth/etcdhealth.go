// Package etcdhealth describes how well a replica is in touch with etcd. The mirror
// measures this, and the ownership machine acts on it. The package does no I/O, so
// that the machine can import it and stay pure.
package etcdhealth

import "time"

// LostAfter is the silence from which etcd counts as out of reach.
const LostAfter = time.Second

// Health is one replica's contact with etcd at one moment.
type Health struct {
	// Silence is the time since etcd last answered.
	Silence time.Duration
	// Steady is how long etcd had by then been answering without a break.
	Steady time.Duration
	// Staleness is the time since the replica's copy was last known to be current.
	Staleness time.Duration
}

// Reachable reports whether etcd has answered lately.
func (h Health) Reachable() bool { return h.Silence < LostAfter }

// Current reports whether the replica's copy was up to date lately.
func (h Health) Current() bool { return h.Staleness < LostAfter }
