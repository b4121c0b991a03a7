package store

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// lookup is what decisions read. Its lock is only ever held for one record, so
// nothing slow can stand in a decision's way.
type lookup struct {
	mu      sync.RWMutex
	catalog *tiers.Catalog
	entries []entry
	// vacant lists the positions that deleted accounts have left.
	vacant    []position
	byID      *index
	byKeyHash *index
	// revokedNames has the name of each revoked key, by its hash.
	revokedNames map[[sha256.Size]byte]string
	// hasKeys is set by the first API key. Until then, no text needs hashing to find out that it is not one.
	hasKeys atomic.Bool
}

func newLookup(catalog *tiers.Catalog) *lookup {
	return &lookup{catalog: catalog, byID: newIndex(), byKeyHash: newIndex(), revokedNames: map[[sha256.Size]byte]string{}}
}

func (l *lookup) account(id string) (entry, *tiers.Catalog) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if at, found := l.positionOf(id); found {
		return l.entries[at], l.catalog
	}
	return "", l.catalog
}

func (l *lookup) positionOf(id string) (at position, found bool) {
	return l.byID.find(id, func(at position) bool { return l.entries[at].id() == id })
}

// key finds a key that is not revoked, though it may have ended.
func (l *lookup) key(hash string) (key keyRow, found bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	_, found = l.byKeyHash.find(hash, func(at position) bool {
		for candidate := range l.entries[at].keys {
			if candidate.hash() == hash {
				key = candidate
				return true
			}
		}
		return false
	})
	return key, found
}

func (l *lookup) revokedKey(hash [sha256.Size]byte) (name string, found bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	name, found = l.revokedNames[hash]
	return name, found
}

// addRevokedKey has no reverse, because a key is revoked for good.
func (l *lookup) addRevokedKey(account string, key *tiersv1.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(key.Sha256) == sha256.Size {
		l.hasKeys.Store(true)
		l.revokedNames[[sha256.Size]byte(key.Sha256)] = NameOfKey(account, key.Id)
	}
}

func (l *lookup) setCatalog(next *tiers.Catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catalog = next
}

// replace gives an account its next entry, or removes it if that is zero. It returns the one that it had.
func (l *lookup) replace(id string, next entry) (old entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at, found := l.positionOf(id); found {
		old = l.entries[at]
		l.file(at, (*index).remove)
		l.entries[at], l.vacant = "", append(l.vacant, at)
	}
	if next != "" {
		at := l.takePosition()
		l.entries[at] = next
		l.file(at, (*index).add)
	}
	return old
}

func (l *lookup) takePosition() (at position) {
	last := len(l.vacant) - 1
	if last < 0 {
		l.entries = append(l.entries, "")
		return position(len(l.entries) - 1)
	}
	at, l.vacant = l.vacant[last], l.vacant[:last]
	return at
}

// file adds an entry's names to the indexes, or removes them.
func (l *lookup) file(at position, apply func(*index, string, position)) {
	apply(l.byID, l.entries[at].id(), at)
	for key := range l.entries[at].keys {
		l.hasKeys.Store(true)
		apply(l.byKeyHash, key.hash(), at)
	}
}
