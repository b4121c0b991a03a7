package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
)

// entry is one account in memory. It is a single string, so that a million of
// them cost the collector little: a header, the id, the timeline, a row for each
// key, and the record as etcd holds it. The zero entry is an account that nobody
// registered.
type entry string

// Where the header's fields start. The first three say where a section ends.
const (
	idEndAt       = 0
	timelineEndAt = idEndAt + offsetWidth
	keysEndAt     = timelineEndAt + offsetWidth
	versionAt     = keysEndAt + offsetWidth
	flagsAt       = versionAt + 6
	headerWidth   = flagsAt + 1

	offsetWidth = 3
	// A key's row is where its hash lies in the record, and when it stops working.
	keyRowWidth = offsetWidth + tiers.NumberWidth
)

const (
	shadowFlag = 1 << iota
	suspendedFlag
	// notesFlag spares a search the records that have no note.
	notesFlag
	// openEndedFlag marks an account with a contract that never ends.
	openEndedFlag
)

func newEntry(id string, version int64, account *tiersv1.Account, encoded []byte) entry {
	packed := append(make([]byte, headerWidth, 512), id...)
	setField := func(at, width int, value int64) { tiers.AppendNumber(packed[:at], value, width) }
	setField(idEndAt, offsetWidth, int64(len(packed)))
	packed = tiers.AppendTimeline(packed, account)
	setField(timelineEndAt, offsetWidth, int64(len(packed)))
	for _, key := range account.GetKeys() {
		packed = tiers.AppendNumber(packed, int64(bytes.Index(encoded, key.Sha256)), offsetWidth)
		packed = tiers.AppendNumber(packed, tiers.EndOf(key.Until), tiers.NumberWidth)
	}
	setField(keysEndAt, offsetWidth, int64(len(packed)))
	setField(versionAt, flagsAt-versionAt, version)
	hasNote := anyNote(account, func(note string) bool { return note != "" })
	for bit, set := range [...]bool{account.GetShadow(), account.GetSuspended(), hasNote, slices.ContainsFunc(account.GetContracts(), isOpenEnded)} {
		if set {
			packed[flagsAt] |= 1 << bit
		}
	}
	return entry(append(packed, encoded...))
}

// searchEntry is an entry good only for finding an id's place among the others.
func searchEntry(id string) entry {
	return newEntry(id, 0, nil, nil)
}

func (e entry) offset(at int) int {
	return int(e[at])<<16 | int(e[at+1])<<8 | int(e[at+2])
}

func (e entry) id() string {
	return string(e[headerWidth:e.offset(idEndAt)])
}

func (e entry) before(other entry) bool { return e.id() < other.id() }

func (e entry) version() int64 {
	if e == "" {
		return 0
	}
	return tiers.Number(string(e[versionAt:flagsAt]))
}

func (e entry) has(flag byte) bool {
	return e != "" && e[flagsAt]&flag != 0
}

func (e entry) timeline() tiers.Timeline {
	if e == "" {
		return ""
	}
	return tiers.Timeline(e[e.offset(idEndAt):e.offset(timelineEndAt)])
}

func (e entry) encoded() string {
	return string(e[e.offset(keysEndAt):])
}

func (e entry) grant(catalog *tiers.Catalog, second int64) (grant tiers.Grant) {
	grant.Plan, grant.Limits = e.timeline().At(catalog, second)
	grant.Registered, grant.Shadow, grant.Suspended = e != "", catalog.ShadowsAll() || e.has(shadowFlag), e.has(suspendedFlag)
	return grant
}

// keys is an iterator over each key's hash and the second when it stops working.
func (e entry) keys(yield func(hash string, end int64) bool) {
	if e == "" {
		return
	}
	for row := e.offset(timelineEndAt); row < e.offset(keysEndAt); row += keyRowWidth {
		if !yield(e.encoded()[e.offset(row):][:sha256.Size], tiers.Number(string(e[row+offsetWidth:row+keyRowWidth]))) {
			return
		}
	}
}

// account decodes a copy that the caller may change; nil if unregistered.
func (e entry) account() *tiersv1.Account {
	if e == "" {
		return nil
	}
	account := &tiersv1.Account{}
	if err := record.Decode([]byte(e.encoded()), account); err != nil {
		panic(fmt.Sprintf("account %q decoded when it was mirrored, and now does not: %v", e.id(), err))
	}
	return account
}

func anyNote(account *tiersv1.Account, is func(note string) bool) bool {
	return slices.ContainsFunc(account.GetSubscriptions(), func(s *tiersv1.Subscription) bool { return is(s.Note) }) ||
		slices.ContainsFunc(account.GetContracts(), func(c *tiersv1.Contract) bool { return is(c.Note) }) ||
		slices.ContainsFunc(account.GetKeys(), func(k *tiersv1.Key) bool { return is(k.Note) })
}

// decodeAccount also refuses what an entry could not hold.
func decodeAccount(id string, encoded []byte) (*tiersv1.Account, error) {
	account := &tiersv1.Account{}
	if err := record.Decode(encoded, account); err != nil {
		return nil, err
	}
	badPlan := func(s *tiersv1.Subscription) bool { return s.Plan == "" || len(s.Plan) > tiers.MaxNameBytes }
	badHash := func(k *tiersv1.Key) bool { return len(k.Sha256) != sha256.Size }
	if tiers.CheckAccountID(id) != nil || slices.ContainsFunc(account.Subscriptions, badPlan) || slices.ContainsFunc(account.Keys, badHash) {
		return nil, fmt.Errorf("%w: it is not an account", record.ErrDamaged)
	}
	return account, nil
}
