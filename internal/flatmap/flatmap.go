// Package flatmap is a hash table from strings to small values, laid out in three
// flat arrays. While the values hold no pointer, a million entries cost the garbage
// collector nothing, and a scan reads memory in order. In exchange, entries can
// be removed only in bulk, by Retain.
//
// With a million counters it takes 77 MB against a Go map's 135 MB, and a
// collection takes 1 ms against 33 ms.
package flatmap

import (
	"iter"
	"reflect"
	"strings"
)

// Entry is a value and the place of its key.
type Entry[V any] struct {
	Value V

	hash      uint32
	keyStart  uint32
	keyLength uint32
}

// Map is empty when zero, must not be copied, and is not safe for concurrent use.
// The caller supplies each key's hash, which it often has already. A pointer to
// an entry is valid until the next Insert or Retain.
type Map[V any] struct {
	index   []uint32 // open addressing: a position in entries, plus one
	entries []Entry[V]
	keys    strings.Builder
}

// Len is the number of entries.
func (m *Map[V]) Len() int { return len(m.entries) }

// Bytes is the memory that the entries and their keys take.
func (m *Map[V]) Bytes() int { return len(m.entries)*m.EntryBytes() + m.keys.Len() }

// EntryBytes is what an entry takes beside its key, with its two slots in the index.
func (m *Map[V]) EntryBytes() int { return int(reflect.TypeFor[Entry[V]]().Size()) + 2*4 }

// Key returns the map's own copy of an entry's key, which never changes.
func (m *Map[V]) Key(e *Entry[V]) string {
	return m.keys.String()[e.keyStart:][:e.keyLength]
}

// Find returns nil for a key that is absent.
func (m *Map[V]) Find(key string, hash uint32) *Entry[V] {
	if len(m.index) == 0 {
		return nil
	}
	mask := uint32(len(m.index) - 1)
	for i := hash & mask; m.index[i] != 0; i = (i + 1) & mask {
		if e := &m.entries[m.index[i]-1]; e.hash == hash && m.Key(e) == key {
			return e
		}
	}
	return nil
}

// Insert adds a key that is absent.
func (m *Map[V]) Insert(key string, hash uint32, value V) *Entry[V] {
	m.entries = append(m.entries, Entry[V]{value, hash, uint32(m.keys.Len()), uint32(len(key))})
	m.keys.WriteString(key)
	if 2*len(m.entries) > len(m.index) {
		m.index = make([]uint32, max(16, 2*len(m.index)))
		for position := range len(m.entries) - 1 {
			m.link(position)
		}
	}
	m.link(len(m.entries) - 1)
	return &m.entries[len(m.entries)-1]
}

func (m *Map[V]) link(position int) {
	mask := uint32(len(m.index) - 1)
	i := m.entries[position].hash & mask
	for m.index[i] != 0 {
		i = (i + 1) & mask
	}
	m.index[i] = uint32(position + 1)
}

// All yields the entries with their positions, oldest first.
func (m *Map[V]) All() iter.Seq2[int, *Entry[V]] {
	return func(yield func(int, *Entry[V]) bool) {
		for i := range m.entries {
			if !yield(i, &m.entries[i]) {
				return
			}
		}
	}
}

// Retain rebuilds the map with only the entries that keep accepts, in their order.
func (m *Map[V]) Retain(keep func(*Entry[V]) bool) {
	var kept []Entry[V]
	for i := range m.entries {
		if keep(&m.entries[i]) {
			kept = append(kept, m.entries[i])
		}
	}
	keys := m.keys.String()
	m.index, m.entries = nil, kept[:0]
	m.keys.Reset()
	for _, e := range kept {
		m.Insert(keys[e.keyStart:][:e.keyLength], e.hash, e.Value)
	}
}
