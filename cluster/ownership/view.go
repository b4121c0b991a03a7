package ownership

import (
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// Role is what a replica does with the calls for counters that hash to it. Peers exchange these numbers.
type Role uint8

const (
	// Starting refuses every call.
	Starting Role = iota
	// Syncing forwards them, while it catches up before a claim.
	Syncing
	// Claiming holds them, until the peers have handed the counters over.
	Claiming
	// Owning admits them.
	Owning
	// Standby forwards them, and asks the peers to take the counters.
	Standby
	// Releasing holds them, until the peers can have its last counts.
	Releasing
	// Left forwards them.
	Left
)

func (r Role) String() string {
	return [...]string{"starting", "syncing", "claiming", "owning", "standby", "releasing", "left"}[r]
}

func (r Role) takesCounters() bool { return r == Claiming || r == Owning || r == Releasing }

// View is an unchanging picture of who may own counters.
type View struct {
	Role Role
	// Candidates may own. This replica, if it is one of them, comes first.
	Candidates []Member
	seeds      []uint64
}

// NewView returns a replica's view. It is a candidate itself if its role takes counters.
func NewView(role Role, self Member, peers []Member) *View {
	v := &View{Role: role, Candidates: peers}
	if role.takesCounters() {
		v.Candidates = slices.Concat([]Member{self}, peers)
	}
	for _, candidate := range v.Candidates {
		v.seeds = append(v.seeds, xxhash.Sum64String(candidate.Address))
	}
	return v
}

// updateView keeps the old view if nothing has changed, since a new one makes the driver pause all decisions.
func (m *Machine) updateView() {
	peers := m.view.Candidates
	if m.view.Role.takesCounters() {
		peers = peers[1:]
	}
	same, next := m.view.Role == m.role, 0
	for _, p := range m.peers {
		if !p.PassedOver {
			same = same && next < len(peers) && peers[next] == p.Member
			next++
		}
	}
	if !same || next != len(peers) {
		m.view = NewView(m.role, m.self, m.successors())
	}
}

// Owner returns the index of the candidate that owns a key, or -1 if there is
// none. It picks by rendezvous hashing, so a member that comes or goes moves only
// its own share. Releases must agree on it.
func (v *View) Owner(key string) int {
	if len(v.seeds) <= 1 {
		return len(v.seeds) - 1
	}
	hash, winner, best := xxhash.Sum64String(key), 0, uint64(0)
	for i, seed := range v.seeds {
		if score := scramble(hash ^ seed); score >= best {
			winner, best = i, score
		}
	}
	return winner
}

// Owns reports whether this replica admits for a key, as long as Machine.AwakeUntil has not passed.
func (v *View) Owns(key string) bool { return v.Role == Owning && v.Owner(key) == 0 }

// Shares estimates the fraction of keys that each candidate owns, by address.
func (v *View) Shares() map[string]float64 {
	const samples = 4096
	shares := map[string]float64{}
	for i := range samples {
		if owner := v.Owner(strconv.Itoa(i)); owner >= 0 {
			shares[v.Candidates[owner].Address] += 1.0 / samples
		}
	}
	return shares
}

// scramble is SplitMix64's finalizer. It is one-to-one, so scores never tie.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
