package tiers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/google/btree"
	"go.etcd.io/etcd/api/v3/mvccpb"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const treeDegree = 32

// snapshot is the whole store at one revision. A published one never changes,
// so listings and exports take their time without a lock.
type snapshot struct {
	*catalog
	accounts  *roster
	contracts *btree.BTreeG[ending]
	passes    *btree.BTreeG[ending]
	revoked   *btree.BTreeG[revokedToken]
	// damaged holds the version of each etcd key whose record cannot be read.
	damaged map[string]int64
	// lookup is shared with later snapshots, and so may be ahead of this one.
	lookup *lookup
}

// ending places a contract or a day pass in order of its end.
type ending struct {
	second  int64
	account entry
	// index is the contract's place in its account.
	index int
}

func compareEndings(a, b ending) int {
	if a.second != b.second {
		return cmp.Compare(a.second, b.second)
	}
	return cmp.Or(strings.Compare(a.account.id(), b.account.id()), cmp.Compare(a.index, b.index))
}

// endingsAfter sorts before everything that ends later than second.
func endingsAfter(second int64) ending {
	return ending{second: second + 1, account: probe("")}
}

func emptySnapshot() *snapshot {
	byEnd := func(a, b ending) bool { return compareEndings(a, b) < 0 }
	lookup := newLookup()
	return &snapshot{
		catalog:   lookup.catalog,
		accounts:  &roster{},
		contracts: btree.NewG(treeDegree, byEnd),
		passes:    btree.NewG(treeDegree, byEnd),
		revoked:   btree.NewG(treeDegree, func(a, b revokedToken) bool { return a.key < b.key }),
		damaged:   map[string]int64{},
		lookup:    lookup,
	}
}

// clone is cheap: its parts are copied as they are written.
func (s snapshot) clone() *snapshot {
	s.accounts, s.contracts, s.passes = s.accounts.clone(), s.contracts.Clone(), s.passes.Clone()
	s.revoked, s.damaged = s.revoked.Clone(), maps.Clone(s.damaged)
	return &s
}

func (s *snapshot) entry(id string) entry {
	return s.accounts.get(id)
}

func (s *snapshot) damagedKeys() []string {
	// A key written by hand may hold any bytes, and a message only UTF-8.
	return mapSlice(slices.Sorted(maps.Keys(s.damaged)), func(key string) string { return strings.ToValidUTF8(key, "\uFFFD") })
}

// set takes in a written key, or a deleted one if kv is nil. A record that
// cannot be read counts as absent, so that every replica agrees on it whenever
// it started.
func (s *snapshot) set(key string, kv *mvccpb.KeyValue) (err error) {
	if id, ok := strings.CutPrefix(key, accountPrefix); ok {
		err = s.setAccount(id, kv)
	} else if strings.HasPrefix(key, revokedPrefix) {
		err = s.setRevoked(key, kv)
	} else {
		s.catalog, err = s.with(key, kv)
		s.lookup.setCatalog(s.catalog)
	}
	delete(s.damaged, key)
	if err != nil {
		s.damaged[key] = kv.ModRevision
	}
	return err
}

func (s *snapshot) setAccount(id string, kv *mvccpb.KeyValue) (err error) {
	var account *tiersv1.Account
	if kv != nil {
		account, err = decodeAccount(id, kv.Value)
	}
	var next entry
	if account != nil {
		next = newEntry(id, kv.ModRevision, account, kv.Value)
	}
	old := s.accounts.set(id, next)
	s.lookup.replace(old, next)
	s.indexEndings(old, old.account(), (*btree.BTreeG[ending]).Delete)
	s.indexEndings(next, account, (*btree.BTreeG[ending]).ReplaceOrInsert)
	return err
}

func (s *snapshot) indexEndings(e entry, account *tiersv1.Account, apply func(*btree.BTreeG[ending], ending) (ending, bool)) {
	for index, contract := range account.GetContracts() {
		apply(s.contracts, ending{endOf(contract.Until), e, index})
	}
	if account.GetExpires() != 0 {
		apply(s.passes, ending{second: account.Expires, account: e})
	}
}
