package store

import "hash/maphash"

// position is the place of an account in lookup.entries.
type position = uint32

// index finds an account by a name that its entry holds, such as its id or a key's hash.
//
// A map from the names themselves would more than double what the store takes for
// its indexes, and the collector would have to scan it. So this one keeps only 32
// bits of each name's hash. BenchmarkIndexAgainstMap measures the difference.
type index struct {
	seed   maphash.Seed
	byHash map[uint32]position
	// collided has the names whose hash another had taken: about a hundred in a million.
	collided map[string]position
}

func newIndex() *index {
	return &index{seed: maphash.MakeSeed(), byHash: map[uint32]position{}, collided: map[string]position{}}
}

func (x *index) hash(name string) uint32 { return uint32(maphash.String(x.seed, name)) }

// find needs holds to tell whether the entry at a position really has the name.
func (x *index) find(name string, holds func(position) bool) (at position, found bool) {
	if at, found := x.byHash[x.hash(name)]; found && holds(at) {
		return at, true
	}
	at, found = x.collided[name]
	return at, found && holds(at)
}

func (x *index) add(name string, at position) {
	hash := x.hash(name)
	if _, taken := x.byHash[hash]; taken {
		x.collided[name] = at
	} else {
		x.byHash[hash] = at
	}
}

// remove undoes an add.
func (x *index) remove(name string, at position) {
	if other, found := x.collided[name]; found && other == at {
		delete(x.collided, name)
	} else if hash := x.hash(name); x.byHash[hash] == at {
		delete(x.byHash, hash)
	}
}
