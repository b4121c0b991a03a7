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
// them. For a million accounts with a key each, the two indexes take 62 MB, and
// two Go maps take 168 MB and about three times as long to fill. With the
// collector's headroom, that difference is over a tenth of the whole process.
// BenchmarkIndexAgainstMap measures it.
type index struct {
	seed   maphash.Seed
	shards [indexShards]shard
}

// shard uses linear probing. A tag is part of the name's hash, or 0 in a free cell.
type shard struct {
	tags    []uint32
	entries []entry
	used    int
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
	if cell := s.find(tag, holds); cell >= 0 {
		return s.entries[cell]
	}
	return ""
}

func (x *index) add(name string, e entry) {
	s, tag := x.locate(name)
	if 5*(s.used+1) > 4*len(s.tags) {
		s.grow()
	}
	s.place(tag, e)
}

// remove undoes an add.
func (x *index) remove(name string, e entry) {
	s, tag := x.locate(name)
	hole := s.find(tag, func(other entry) bool { return other == e })
	// Later cells move back into the hole, unless that would put them before home.
	for cell := s.next(hole); s.tags[cell] != 0; cell = s.next(cell) {
		if s.distance(s.home(s.tags[cell]), cell) >= s.distance(hole, cell) {
			s.tags[hole], s.entries[hole], hole = s.tags[cell], s.entries[cell], cell
		}
	}
	s.tags[hole], s.entries[hole] = 0, ""
	s.used--
}

func (s *shard) find(tag uint32, holds func(entry) bool) int {
	if s.used == 0 {
		return -1
	}
	for cell := s.home(tag); s.tags[cell] != 0; cell = s.next(cell) {
		if s.tags[cell] == tag && holds(s.entries[cell]) {
			return cell
		}
	}
	return -1
}

func (s *shard) place(tag uint32, e entry) {
	cell := s.home(tag)
	for s.tags[cell] != 0 {
		cell = s.next(cell)
	}
	s.tags[cell], s.entries[cell] = tag, e
	s.used++
}

func (s *shard) grow() {
	// Growing an empty slice reveals the size that the allocator rounds up to.
	entries := slices.Grow([]entry(nil), max(len(s.tags)*5/4, minShardCells+len(s.tags)))
	old := *s
	*s = shard{tags: make([]uint32, cap(entries)), entries: entries[:cap(entries)]}
	for cell, tag := range old.tags {
		if tag != 0 {
			s.place(tag, old.entries[cell])
		}
	}
}

func (s *shard) home(tag uint32) int {
	return int(uint64(tag) * uint64(len(s.tags)) >> 32)
}

func (s *shard) next(cell int) int {
	if cell++; cell == len(s.tags) {
		return 0
	}
	return cell
}

func (s *shard) distance(from, to int) int {
	return (to - from + len(s.tags)) % len(s.tags)
}
