package cluster

import (
	"github.com/cespare/xxhash/v2"
)

// role is what this replica does with the accounts that hash to it.
type role uint8

const (
	starting role = iota // refuses every call
	waking               // forwards them, while it catches up before a claim
	claiming             // holds their calls, until the peers have handed them over
	owning               // admits
	standby              // forwards them, and asks the peers to take them
	leaving              // holds their calls, until its last record is written, to leave or stand by
	left                 // forwards them
)

func (r role) takesAccounts() bool { return r == claiming || r == owning || r == leaving }

// view is an unchanging picture of who may own accounts.
type view struct {
	role       role
	candidates []candidate
	alone      bool
	changed    chan struct{} // closed when a newer view replaces this one
}

type candidate struct {
	address string
	seed    uint64
	link    *link // nil for this replica
}

func newCandidate(address string, link *link) candidate {
	return candidate{address, xxhash.Sum64String(address), link}
}

// owner picks by rendezvous hashing, so a member that comes or goes moves only
// its own share. Releases must agree on it. It is nil when nobody may own.
func (v *view) owner(account string) *candidate {
	if len(v.candidates) == 1 {
		return &v.candidates[0]
	}
	hash := xxhash.Sum64String(account)
	var owner *candidate
	var best uint64
	for i := range v.candidates {
		if score := scramble(hash ^ v.candidates[i].seed); score >= best {
			owner, best = &v.candidates[i], score
		}
	}
	return owner
}

func (v *view) owns(account string) bool {
	owner := v.owner(account)
	return v.role == owning && owner.link == nil
}

// scramble is SplitMix64's finalizer. It is one-to-one, so scores never tie.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// publish replaces the view. The caller holds c.mu.
func (c *Cluster) publish() {
	next := &view{role: c.role, alone: len(c.peers) == 0, changed: make(chan struct{})}
	if c.role.takesAccounts() {
		next.candidates = append(next.candidates, newCandidate(c.config.Address, nil))
	}
	for _, p := range c.peers {
		if !p.passedOver {
			next.candidates = append(next.candidates, newCandidate(p.address, p.link))
		}
	}
	c.admitting.Lock()
	previous := c.view.Swap(next)
	c.admitting.Unlock()
	close(previous.changed)
}

func (c *Cluster) setRole(role role) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.role = role
	c.publish()
}

// changeRole does nothing unless the role is still from.
func (c *Cluster) changeRole(from, to role) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.role == from {
		c.role = to
		c.publish()
	}
}
