package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/packed"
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
)

// Where the fields of a key's row start. The key's hash and id are in the record, so
// the row holds just their offsets. The rest of it is empty for most keys, and
// otherwise holds the id of the key's line and its limits.
const (
	keyHashAt       = 0
	keyIDAt         = keyHashAt + offsetWidth
	keyUntilAt      = keyIDAt + offsetWidth
	keyRestLengthAt = keyUntilAt + packed.TimeWidth
	keyRestAt       = keyRestLengthAt + 2
)

const (
	shadowFlag = 1 << iota
	// notesFlag spares a search the records that have no note.
	notesFlag
	// openEndedFlag marks an account with a contract that never ends.
	openEndedFlag
)

func newEntry(id string, version int64, account *tiersv1.Account, encoded []byte) entry {
	buffer := append(make([]byte, headerWidth, 512), id...)
	setField := func(at, width int, value int64) { packed.AppendNumber(buffer[:at], value, width) }
	setField(idEndAt, offsetWidth, int64(len(buffer)))
	buffer = tiers.AppendTimeline(buffer, account)
	setField(timelineEndAt, offsetWidth, int64(len(buffer)))
	for _, key := range account.GetKeys() {
		buffer = appendKeyRow(buffer, key, encoded)
	}
	setField(keysEndAt, offsetWidth, int64(len(buffer)))
	setField(versionAt, flagsAt-versionAt, version)
	if account.GetShadow() {
		buffer[flagsAt] |= shadowFlag
	}
	if anyNote(account, func(note string) bool { return note != "" }) {
		buffer[flagsAt] |= notesFlag
	}
	if slices.ContainsFunc(account.GetContracts(), isOpenEnded) {
		buffer[flagsAt] |= openEndedFlag
	}
	return entry(append(buffer, encoded...))
}

func appendKeyRow(buffer []byte, key *tiersv1.Key, encoded []byte) []byte {
	var rest []byte
	if key.RotatedFrom != "" || len(key.Limits) > 0 {
		rest = packed.AppendLimits(packed.AppendText(nil, key.RotatedFrom), tiers.LimitsOf(key.Limits))
	}
	// Protobuf writes a short text after one byte for its length, just as packed does.
	id := packed.AppendText(make([]byte, 0, 1+tiers.MaxNameBytes), key.Id)
	buffer = packed.AppendNumber(buffer, int64(bytes.Index(encoded, key.Sha256)), offsetWidth)
	buffer = packed.AppendNumber(buffer, int64(bytes.Index(encoded, id)), offsetWidth)
	buffer = packed.AppendNumber(buffer, tiers.EndOf(key.Until), packed.TimeWidth)
	return append(packed.AppendNumber(buffer, int64(len(rest)), keyRestAt-keyRestLengthAt), rest...)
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
	return packed.Number(string(e[versionAt:flagsAt]))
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

func (e entry) readGrant(grant *tiers.Grant, catalog *tiers.Catalog, second int64) {
	e.timeline().Read(grant, catalog, second)
	grant.Registered, grant.Shadow = e != "", catalog.ShadowsAll() || e.has(shadowFlag)
}

func (e entry) grant(catalog *tiers.Catalog, second int64) (grant tiers.Grant) {
	e.readGrant(&grant, catalog, second)
	return grant
}

// keyRow is one key of an entry.
type keyRow struct {
	owner entry
	row   string
}

// keys is an iterator over the keys that are not revoked.
func (e entry) keys(yield func(keyRow) bool) {
	if e == "" {
		return
	}
	for rest := string(e[e.offset(timelineEndAt):e.offset(keysEndAt)]); rest != ""; {
		length := keyRestAt + packed.Number(rest[keyRestLengthAt:keyRestAt])
		if !yield(keyRow{e, rest[:length]}) {
			return
		}
		rest = rest[length:]
	}
}

func (k keyRow) hash() string {
	return k.owner.encoded()[packed.Number(k.row[keyHashAt:keyIDAt]):][:sha256.Size]
}

func (k keyRow) id() string {
	id, _ := packed.CutText(k.owner.encoded()[packed.Number(k.row[keyIDAt:keyUntilAt]):])
	return id
}

// until is the second at which the key stops working.
func (k keyRow) until() int64 { return packed.Number(k.row[keyUntilAt:keyRestLengthAt]) }

func (k keyRow) read(grant *tiers.KeyGrant) {
	id := k.id()
	*grant = tiers.KeyGrant{Account: k.owner.id(), ID: id, Line: id, Until: k.until(), Limits: grant.Limits[:0]}
	if rest := k.row[keyRestAt:]; rest != "" {
		rotatedFrom, limits := packed.CutText(rest)
		grant.Line = cmp.Or(rotatedFrom, id)
		for limit := range packed.Limits(limits) {
			grant.Limits = append(grant.Limits, limit)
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
		slices.ContainsFunc(account.GetTopUps(), func(t *tiersv1.TopUp) bool { return is(t.Note) }) ||
		slices.ContainsFunc(account.GetKeys(), func(k *tiersv1.Key) bool { return is(k.Note) })
}

// decodeAccount also refuses what an entry could not hold.
func decodeAccount(id string, encoded []byte) (*tiersv1.Account, error) {
	account := &tiersv1.Account{}
	if err := record.Decode(encoded, account); err != nil {
		return nil, err
	}
	badPlan := func(s *tiersv1.Subscription) bool { return s.Plan == "" || len(s.Plan) > tiers.MaxNameBytes }
	badKey := func(k *tiersv1.Key) bool {
		return len(k.Sha256) != sha256.Size || k.Id == "" || max(len(k.Id), len(k.RotatedFrom)) > tiers.MaxNameBytes
	}
	if tiers.CheckAccountID(id) != nil || slices.ContainsFunc(account.Subscriptions, badPlan) || slices.ContainsFunc(account.Keys, badKey) {
		return nil, fmt.Errorf("%w: it is not an account", record.ErrDamaged)
	}
	return account, nil
}
