package rank

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestItAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, items := rapid.IntRange(0, 5).Draw(t, "n"), rapid.SliceOfN(rapid.IntRange(0, 30), 1, 50).Draw(t, "items")
		first := NewFirst(n, cmp.Compare[int])
		for _, item := range items {
			first.Add(item)
		}
		slices.Sort(items)
		require.Equal(t, items[:min(cmp.Or(n, len(items)), len(items))], first.Sorted())
	})
}
