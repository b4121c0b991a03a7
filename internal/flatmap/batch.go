package flatmap

import (
	"iter"
	"slices"
)

// runLength is how many lookups are prefetched together, and so how many a shard's lock is held for.
const runLength = 64

// Lookup is one key of a batch.
type Lookup struct {
	// Position is the key's in the batch.
	Position int32
	Hash     uint32
}

// ByShard divides a batch of keys among sharded maps. It yields short runs with
// their shard, and keeps the batch's order within each shard. place gives a key's
// shard and hash, or a negative shard to leave the key out.
func ByShard(keys, shards int, place func(position int) (shard int, hash uint32)) iter.Seq2[int, []Lookup] {
	return func(yield func(int, []Lookup) bool) {
		shardOf, hashes, next := make([]int32, keys), make([]uint32, keys), make([]int32, shards+1)
		for position := range keys {
			shard, hash := place(position)
			if shardOf[position], hashes[position] = int32(shard), hash; shard >= 0 {
				next[shard+1]++
			}
		}
		for shard := range shards {
			next[shard+1] += next[shard]
		}
		sorted := make([]Lookup, next[shards])
		for position, shard := range shardOf {
			if shard >= 0 {
				sorted[next[shard]] = Lookup{int32(position), hashes[position]}
				next[shard]++
			}
		}
		var start int32
		for shard, end := range next[:shards] {
			for run := range slices.Chunk(sorted[start:end], runLength) {
				if !yield(shard, run) {
					return
				}
			}
			start = end
		}
	}
}

// Prefetch reads the memory that a run of Finds is about to. Each Find waits for
// three cache misses in turn, whereas here the processor overlaps those of many.
// related, unless it is nil, reads from whatever a value points to.
func (m *Map[V]) Prefetch(run []Lookup, related func(*V) int64) {
	if len(m.entries) == 0 {
		return
	}
	var positions [runLength]uint32
	for i, lookup := range run {
		positions[i] = max(m.index[lookup.Hash&uint32(len(m.index)-1)], 1) - 1
	}
	var sum int64
	for _, position := range positions[:len(run)] {
		e := &m.entries[position]
		if key := m.Key(e); key != "" {
			sum += int64(key[0])
		}
		if related != nil {
			sum += related(&e.Value)
		}
	}
	m.prefetched = sum
}
