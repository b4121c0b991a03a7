package flatmap

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestByShardYieldsEachKeyOnceInItsShardAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const shards = 3
		shardOf := rapid.SliceOfN(rapid.IntRange(-1, shards-1), 0, 8*runLength).Draw(t, "shards")
		var want, got [shards][]Lookup
		for position, shard := range shardOf {
			if shard >= 0 {
				want[shard] = append(want[shard], Lookup{int32(position), uint32(7 * position)})
			}
		}
		for shard, run := range ByShard(len(shardOf), shards, func(i int) (int, uint32) { return shardOf[i], uint32(7 * i) }) {
			require.LessOrEqual(t, len(run), runLength)
			got[shard] = append(got[shard], run...)
		}
		require.Equal(t, want, got)
	})
}
