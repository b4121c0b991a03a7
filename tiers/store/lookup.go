package store

import (
	"sync"

	"example.com/rlsd/tiers"
)

// lookup is what decisions read. Its lock is only ever held for one record, so
// nothing slow can stand in a decision's way.
type lookup struct {
	mu        sync.RWMutex
	catalog   *tiers.Catalog
	byID      *index
	byKeyHash *index
}

func newLookup(catalog *tiers.Catalog) *lookup {
	return &lookup{catalog: catalog, byID: newIndex(), byKeyHash: newIndex()}
}

func (l *lookup) account(id string) (entry, *tiers.Catalog) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.byID.find(id, func(e entry) bool { return e.id() == id }), l.catalog
}

// key finds a key's account, and the second when the key stops working.
func (l *lookup) key(hash string) (owner entry, end int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	owner = l.byKeyHash.find(hash, func(e entry) bool {
		for candidate, candidateEnd := range e.keys {
			if candidate == hash {
				end = candidateEnd
				return true
			}
		}
		return false
	})
	return owner, end
}

func (l *lookup) setCatalog(next *tiers.Catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catalog = next
}

// replace swaps an account's entries, either of which may be zero.
func (l *lookup) replace(old, next entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file(old, (*index).remove)
	l.file(next, (*index).add)
}

func (l *lookup) file(e entry, apply func(*index, string, entry)) {
	if e == "" {
		return
	}
	apply(l.byID, e.id(), e)
	for hash := range e.keys {
		apply(l.byKeyHash, hash, e)
	}
}
