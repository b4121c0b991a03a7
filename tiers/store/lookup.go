package store

import (
	"crypto/sha256"
	"sync"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// lookup is what decisions read. Its lock is only ever held for one record, so
// nothing slow can stand in a decision's way.
type lookup struct {
	mu        sync.RWMutex
	catalog   *tiers.Catalog
	byID      *index
	byKeyHash *index
	// revokedIDs has the id of each revoked key, by its hash.
	revokedIDs map[[sha256.Size]byte]string
}

func newLookup(catalog *tiers.Catalog) *lookup {
	return &lookup{catalog: catalog, byID: newIndex(), byKeyHash: newIndex(), revokedIDs: map[[sha256.Size]byte]string{}}
}

func (l *lookup) account(id string) (entry, *tiers.Catalog) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.byID.find(id, func(e entry) bool { return e.id() == id }), l.catalog
}

// key finds a key that is not revoked, though it may have ended.
func (l *lookup) key(hash string) (key keyRow, found bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	owner := l.byKeyHash.find(hash, func(e entry) bool {
		for key = range e.keys {
			if key.hash() == hash {
				return true
			}
		}
		return false
	})
	if owner == "" {
		return keyRow{}, false
	}
	return key, true
}

func (l *lookup) revokedKey(hash [sha256.Size]byte) (id string, found bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	id, found = l.revokedIDs[hash]
	return id, found
}

// addRevokedKey has no reverse, because a key is revoked for good.
func (l *lookup) addRevokedKey(key *tiersv1.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(key.Sha256) == sha256.Size {
		l.revokedIDs[[sha256.Size]byte(key.Sha256)] = key.Id
	}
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
	for key := range e.keys {
		apply(l.byKeyHash, key.hash(), e)
	}
}
