// Package rank picks the first few of many items without keeping the rest.
package rank

import "slices"

// First keeps the n items that sort first, in memory for 2n.
type First[T any] struct {
	n       int
	compare func(a, b T) int
	items   []T
	trimmed bool // the first n items are sorted, so the last of them is the one to beat
}

// NewFirst returns an empty selection. With n of 0 it keeps everything.
func NewFirst[T any](n int, compare func(a, b T) int) *First[T] {
	return &First[T]{n: n, compare: compare}
}

// Add offers an item.
func (f *First[T]) Add(item T) {
	if f.trimmed && f.compare(item, f.items[f.n-1]) >= 0 {
		return
	}
	f.items = append(f.items, item)
	if len(f.items) == 2*f.n {
		f.Sorted()
	}
}

// Sorted returns the items kept so far, in order.
func (f *First[T]) Sorted() []T {
	slices.SortFunc(f.items, f.compare)
	if f.n > 0 && len(f.items) >= f.n {
		f.items, f.trimmed = f.items[:f.n], true
	}
	return f.items
}
