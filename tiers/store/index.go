package store

import (
	"hash/maphash"
	"slices"
)

const (
	// Shards keep each growth short, since decisions wait for it.
	indexShards   = 1024
	minShardCells = 4
)

// index is a hash table that does not store its keys, because the entries hold
// them. For a million accounts with a key each, the two indexes take 84 MB, and
// two Go maps take 168 MB, and twice as long to collect.
// BenchmarkIndexAgainstMap measures it.
type index struct {
	seed   maphash.Seed
	shards [indexShards]shard
}

// shard uses linear probing.
type shard struct {
	cells []cell
	used  int
}

// cell has both fields side by side, so that reading them is one cache miss.
type cell struct {
	entry entry
	// tag is part of the name's hash, or 0 in a free cell.
	tag uint32
}

func newIndex() *index {
	return &index{seed: maphash.MakeSeed()}
}

func (x *index) locate(name string) (*shard, uint32) {
	hash := maphash.String(x.seed, name)
	return &x.shards[hash%indexShards], uint32(hash>>32) | 1
}

// find returns an entry filed under name. Others may share its tag, so holds
// must tell whether an entry really has the name.
func (x *index) find(name string, holds func(entry) bool) entry {
	s, tag := x.locate(name)
	if at := s.find(tag, holds); at >= 0 {
		return s.cells[at].entry
	}
	return ""
}

func (x *index) add(name string, e entry) {
	s, tag := x.locate(name)
	if 5*(s.used+1) > 4*len(s.cells) {
		s.grow()
	}
	s.place(cell{e, tag})
}

// remove undoes an add.
func (x *index) remove(name string, e entry) {
	s, tag := x.locate(name)
	hole := s.find(tag, func(other entry) bool { return other == e })
	// Later cells move back into the hole, unless that would put them before home.
	for at := s.next(hole); s.cells[at].tag != 0; at = s.next(at) {
		if s.distance(s.home(s.cells[at].tag), at) >= s.distance(hole, at) {
			s.cells[hole], hole = s.cells[at], at
		}
	}
	s.cells[hole] = cell{}
	s.used--
}

func (s *shard) find(tag uint32, holds func(entry) bool) int {
	if s.used == 0 {
		return -1
	}
	for at := s.home(tag); s.cells[at].tag != 0; at = s.next(at) {
		if s.cells[at].tag == tag && holds(s.cells[at].entry) {
			return at
		}
	}
	return -1
}

func (s *shard) place(c cell) {
	at := s.home(c.tag)
	for s.cells[at].tag != 0 {
		at = s.next(at)
	}
	s.cells[at] = c
	s.used++
}

func (s *shard) grow() {
	// Growing an empty slice reveals the size that the allocator rounds up to.
	old, cells := s.cells, slices.Grow([]cell(nil), max(len(s.cells)*5/4, minShardCells+len(s.cells)))
	*s = shard{cells: cells[:cap(cells)]}
	for _, c := range old {
		if c.tag != 0 {
			s.place(c)
		}
	}
}

func (s *shard) home(tag uint32) int {
	return int(uint64(tag) * uint64(len(s.cells)) >> 32)
}

func (s *shard) next(at int) int {
	if at++; at == len(s.cells) {
		return 0
	}
	return at
}

func (s *shard) distance(from, to int) int {
	return (to - from + len(s.cells)) % len(s.cells)
}
