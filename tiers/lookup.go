package tiers

import (
	"sync"
)

// lookup is what decisions read. Its lock is only ever held for one record, so
// nothing slow can stand in a decision's way.
type lookup struct {
	mu       sync.RWMutex
	catalog  *catalog
	accounts map[string]entry
	// keys leads from the start of a key's hash to its account.
	keys map[int64]entry
}

func newLookup() *lookup {
	return &lookup{catalog: emptyCatalog(), accounts: map[string]entry{}, keys: map[int64]entry{}}
}

func keySlot[Bytes string | []byte](hash Bytes) int64 {
	return number(hash[:8])
}

func (l *lookup) account(id string) (entry, *catalog) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.accounts[id], l.catalog
}

func (l *lookup) keyOwner(hash []byte) entry {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.keys[keySlot(hash)]
}

func (l *lookup) setCatalog(next *catalog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catalog = next
}

// replace swaps an account's entries, either of which may be zero.
func (l *lookup) replace(old, next entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old != "" {
		delete(l.accounts, old.id())
	}
	for hash := range old.keys {
		if l.keys[keySlot(hash)] == old {
			delete(l.keys, keySlot(hash))
		}
	}
	if next != "" {
		l.accounts[next.id()] = next
	}
	for hash := range next.keys {
		l.keys[keySlot(hash)] = next
	}
}
