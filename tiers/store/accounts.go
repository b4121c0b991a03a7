package store

import (
	"iter"
	"slices"

	"github.com/google/btree"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
)

func (s *State) entry(id string) entry {
	found, _ := s.accounts.Get(searchEntry(id))
	return found
}

func (s *State) setAccount(id string, kv *mvccpb.KeyValue) (err error) {
	var account *tiersv1.Account
	if kv != nil {
		account, err = decodeAccount(id, kv.Value)
	}
	var next entry
	if account != nil {
		next = newEntry(id, kv.ModRevision, account, kv.Value)
	}
	old := s.lookup.replace(id, next)
	if !s.loading {
		s.place(old, next)
	}
	oldAccount := old.account()
	s.countMeters(tiers.MetersOf(oldAccount), tiers.MetersOf(account))
	indexEndings(s.endings, old, oldAccount, (*btree.BTreeG[ending]).Delete)
	indexEndings(s.endings, next, account, (*btree.BTreeG[ending]).ReplaceOrInsert)
	return err
}

// place swaps an account's entries in the trees. Either may be zero.
func (s *State) place(old, next entry) {
	if old.has(openEndedFlag) {
		s.openEnded.Delete(old)
	}
	if next.has(openEndedFlag) {
		s.openEnded.ReplaceOrInsert(next)
	}
	if next != "" {
		s.accounts.ReplaceOrInsert(next)
	} else if old != "" {
		s.accounts.Delete(old)
	}
}

// finishLoading builds the trees of accounts, which etcd has listed in rising order.
// Inserting them in that order would leave every node half empty. In falling order
// each node is allocated at its final size, which saves up to 40 bytes an account.
func (s *State) finishLoading() {
	for _, e := range slices.Backward(s.lookup.entries) {
		s.place("", e)
	}
	s.loading = false
}

// Account returns a copy that the caller may change, or nil if the account is
// not registered or is damaged.
func (s *State) Account(id string) (account *tiersv1.Account, version int64) {
	found := s.entry(id)
	return found.account(), found.version()
}

// Grant says what this state gives an account, registered or not, at any second.
func (s *State) Grant(id string, second int64) tiers.Grant {
	return s.entry(id).grant(s.Catalog, second)
}

// AccountIDs yields the ids of the registered accounts in order, from an id on.
func (s *State) AccountIDs(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		s.accounts.AscendGreaterOrEqual(searchEntry(from), func(e entry) bool { return yield(e.id()) })
	}
}

// AccountVersion is 0 for an account that is not registered.
func (s *State) AccountVersion(id string) int64 { return s.version(layout.Accounts + id) }

// CheckAccount refuses a bad id, and an account whose record is damaged.
func (s *State) CheckAccount(id string) error {
	if err := tiers.CheckAccountID(id); err != nil {
		return err
	}
	return s.intact(layout.Accounts + id)
}

// AccountCount is how many accounts are registered.
func (s *State) AccountCount() int { return s.accounts.Len() }

// PutAccount writes an account if it differs, or deletes it if after is nil.
// Its revoked keys go to records of their own, where they stay for good.
func (tx *Tx) PutAccount(id string, after *tiersv1.Account) {
	before, _ := tx.Account(id)
	key := layout.Accounts + id
	if proto.Equal(before, after) && tx.intact(key) == nil {
		return
	}
	if entry := audit.OfAccount(id, before, after); entry != nil {
		tx.auditRecord(key, entry)
	}
	if after == nil {
		tx.delete(key)
		return
	}
	after = proto.CloneOf(after)
	tx.moveOutRevokedKeys(id, after)
	after.Keys = slices.DeleteFunc(after.Keys, func(key *tiersv1.Key) bool { return tx.version(revokedKeys.key(hashName(key.Sha256))) != 0 })
	tx.put(key, after)
	tx.needMeters(tiers.MetersOf(after))
	for plan := range tiers.NewTimeline(after).LivePlans(tx.Now) {
		tx.needPlan(plan)
	}
}
