package flatmap

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestItAgreesWithAGoMap(t *testing.T) {
	// So poor a hash makes most keys collide.
	hash := func(key string) uint32 { return uint32(len(key)) * 15 }
	rapid.Check(t, func(t *rapid.T) {
		var m Map[int]
		want := map[string]int{}
		for i, key := range rapid.SliceOfN(rapid.StringMatching(`[ab]{0,6}`), 0, 200).Draw(t, "keys") {
			entry := m.Find(key, hash(key))
			require.Equal(t, want[key] > 0, entry != nil)
			if entry == nil {
				entry = m.Insert(key, hash(key), 0)
			}
			entry.Value++
			want[key]++
			if i%50 == 49 {
				m.Retain(func(e *Entry[int]) bool { return m.Key(e) != key })
				delete(want, key)
			}
		}
		got := map[string]int{}
		for _, entry := range m.All() {
			got[m.Key(entry)] = entry.Value
		}
		require.Equal(t, want, got)
		require.Len(t, want, m.Len())
	})
}
