package store

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/google/btree"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/types/known/emptypb"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
)

const treeDegree = 32

// State is the whole store at one revision. A published one never changes, so
// listings and exports take their time without a lock.
type State struct {
	*tiers.Catalog
	accounts *btree.BTreeG[entry]
	// records holds everything but the accounts.
	records *btree.BTreeG[rawRecord]
	// damaged holds the version of each etcd key whose record cannot be read.
	damaged map[string]int64

	// These are indexes of the above.
	tokens map[string]*tiersv1.Token
	// meters counts the plans and accounts that name each meter.
	meters  map[string]int
	endings *btree.BTreeG[ending]
	// openEnded has the accounts with a contract that never ends.
	openEnded   *btree.BTreeG[entry]
	revocations *btree.BTreeG[revocation]
	// lookup is shared with later states, and so may be ahead of this one.
	lookup *lookup

	// loading is set while etcd is first listed. Accounts then enter the trees only at the end.
	loading bool

	// changes counts the records taken in, across reloads. loadedAt is the count at
	// the last reload, and changedAt that at each kind's last change.
	changes, loadedAt int64
	changedAt         map[string]int64
}

func emptyState(replicaShadow bool) *State {
	catalog := tiers.NewCatalog()
	catalog.ReplicaShadow = replicaShadow
	return &State{
		Catalog:     catalog,
		accounts:    btree.NewG(treeDegree, entry.before),
		records:     btree.NewG(treeDegree, func(a, b rawRecord) bool { return a.key < b.key }),
		damaged:     map[string]int64{},
		tokens:      map[string]*tiersv1.Token{},
		meters:      map[string]int{},
		endings:     btree.NewG(treeDegree, ending.before),
		openEnded:   btree.NewG(treeDegree, entry.before),
		revocations: btree.NewG(treeDegree, revocation.before),
		lookup:      newLookup(catalog),
		changedAt:   map[string]int64{},
	}
}

// clone is cheap, because the trees share their nodes until one of the two states changes them.
func (s State) clone() *State {
	s.accounts, s.records, s.endings, s.revocations = s.accounts.Clone(), s.records.Clone(), s.endings.Clone(), s.revocations.Clone()
	s.openEnded = s.openEnded.Clone()
	s.damaged, s.changedAt, s.meters = maps.Clone(s.damaged), maps.Clone(s.changedAt), maps.Clone(s.meters)
	return &s
}

// Damaged lists the etcd keys whose records cannot be read.
func (s *State) Damaged() []string {
	keys := slices.Sorted(maps.Keys(s.damaged))
	for i, key := range keys {
		// A key written by hand may hold any bytes, and a message only UTF-8.
		keys[i] = strings.ToValidUTF8(key, "\uFFFD")
	}
	return keys
}

// Records yields each etcd key and its value, but for damaged accounts.
func (s *State) Records() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		more := true
		s.records.Ascend(func(raw rawRecord) bool {
			more = yield(raw.key, raw.value)
			return more
		})
		s.accounts.Ascend(func(e entry) bool { return more && yield(layout.Accounts+e.id(), e.encoded()) })
	}
}

// intact refuses a damaged record, so that none is overwritten unawares.
func (s *State) intact(key string) error {
	if s.damaged[key] == 0 {
		return nil
	}
	return tiers.Fail(tiers.ErrRefused, "the record %q in etcd is damaged or from a newer rlsd; delete it, then create it again or import it from an export", key)
}

// version is that of the record under an etcd key, or 0 if there is none.
func (s *State) version(key string) int64 {
	if id, ok := strings.CutPrefix(key, layout.Accounts); ok {
		return max(s.entry(id).version(), s.damaged[key])
	}
	raw, _ := s.records.Get(rawRecord{key: key})
	return raw.version
}

// set takes in a written key, or a deleted one if kv is nil. A record that
// cannot be read counts as absent, so that every replica agrees on it whenever
// it started.
func (s *State) set(key string, kv *mvccpb.KeyValue) (err error) {
	if id, ok := strings.CutPrefix(key, layout.Accounts); ok {
		err = s.setAccount(id, kv)
	} else {
		err = s.setRecord(key, kv)
	}
	delete(s.damaged, key)
	if err != nil && kv != nil {
		s.damaged[key] = kv.ModRevision
		return err
	}
	return nil
}

// setRecord treats a deleted key as an empty value, which no record is.
func (s *State) setRecord(key string, kv *mvccpb.KeyValue) error {
	next := rawRecord{key: key}
	old, _ := s.records.Delete(next)
	if kv != nil {
		next.value, next.version = string(kv.Value), kv.ModRevision
		s.records.ReplaceOrInsert(next)
	}
	kind, name, hasKind := strings.Cut(strings.TrimPrefix(key, layout.Tiers), "/")
	s.changes++
	s.changedAt[kind] = s.changes
	switch {
	case key == layout.Settings:
		return s.setSettings(next)
	case !hasKind:
		return nil
	case kind == string(plans):
		return s.setPlan(name, next)
	case kind == string(tokens):
		return s.setToken(name, next)
	case kind == string(revokedKeys):
		return s.setRevokedKey(old, next)
	}
	return record.Decode([]byte(next.value), &emptypb.Empty{})
}
