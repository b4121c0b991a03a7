package tiers

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/record"
)

// entry is one account in memory. It is a single string, so that a million of
// them cost the collector little: a header, the id, the timeline, a table of
// the keys, and the record as etcd holds it. The zero entry is an account that
// nobody registered.
type entry string

// Where the header's fields start. The first three say where a section ends.
const (
	idEndAt       = 0
	timelineEndAt = idEndAt + offsetWidth
	keysEndAt     = timelineEndAt + offsetWidth
	versionAt     = keysEndAt + offsetWidth
	shadowAt      = versionAt + 6
	headerWidth   = shadowAt + 1

	offsetWidth = 3
	// A key's row is where its hash lies in the record, and when it stops working.
	keyRowWidth = offsetWidth + numberWidth
)

func newEntry(id string, version int64, account *tiersv1.Account, encoded []byte) entry {
	packed := append(make([]byte, headerWidth, 512), id...)
	setField := func(at, width int, value int64) { appendNumber(packed[:at], value, width) }
	setField(idEndAt, offsetWidth, int64(len(packed)))
	packed = appendTimeline(packed, account)
	setField(timelineEndAt, offsetWidth, int64(len(packed)))
	for _, key := range account.GetKeys() {
		end := endOf(key.Until)
		if key.Revoked != 0 {
			end = 0
		}
		packed = appendNumber(packed, int64(bytes.Index(encoded, key.Sha256)), offsetWidth)
		packed = appendNumber(packed, end, numberWidth)
	}
	setField(keysEndAt, offsetWidth, int64(len(packed)))
	setField(versionAt, shadowAt-versionAt, version)
	if account.GetShadow() {
		packed[shadowAt] = 1
	}
	return entry(append(packed, encoded...))
}

// probe is an entry good only for finding an id's place among the others.
func probe(id string) entry {
	return newEntry(id, 0, nil, nil)
}

func (e entry) offset(at int) int {
	return int(e[at])<<16 | int(e[at+1])<<8 | int(e[at+2])
}

func (e entry) id() string {
	return string(e[headerWidth:e.offset(idEndAt)])
}

func (e entry) version() int64 {
	if e == "" {
		return 0
	}
	return number(string(e[versionAt:shadowAt]))
}

func (e entry) shadow() bool {
	return e != "" && e[shadowAt] != 0
}

func (e entry) timeline() timeline {
	if e == "" {
		return ""
	}
	return timeline(e[e.offset(idEndAt):e.offset(timelineEndAt)])
}

func (e entry) encoded() string {
	return string(e[e.offset(keysEndAt):])
}

// keys is an iterator over each key's hash and the second when it stops working.
func (e entry) keys(yield func(hash string, end int64) bool) {
	if e == "" {
		return
	}
	for row := e.offset(timelineEndAt); row < e.offset(keysEndAt); row += keyRowWidth {
		if !yield(e.encoded()[e.offset(row):][:sha256.Size], number(string(e[row+offsetWidth:row+keyRowWidth]))) {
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

// decodeAccount also refuses what an entry could not hold.
func decodeAccount(id string, encoded []byte) (*tiersv1.Account, error) {
	account := &tiersv1.Account{}
	if err := record.Decode(encoded, account); err != nil {
		return nil, err
	}
	badPlan := func(s *tiersv1.Subscription) bool { return s.Plan == "" || len(s.Plan) > maxNameBytes }
	badHash := func(k *tiersv1.Key) bool { return len(k.Sha256) != sha256.Size }
	if CheckAccountID(id) != nil || slices.ContainsFunc(account.Subscriptions, badPlan) || slices.ContainsFunc(account.Keys, badHash) {
		return nil, fmt.Errorf("%w: it is not an account", record.ErrDamaged)
	}
	return account, nil
}
