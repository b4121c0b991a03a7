package importer

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxRevokedBytes is how much of an account's revoked keys is written together with it.
const maxRevokedBytes = 128 << 10

type keyRow struct {
	key  *tiersv1.Key
	line int32
	// field is the one that gave the key: secret or sha256.
	field                  string
	givesLimits, isUnnamed bool
}

// readKey leaves the hash nil if it is at fault. No message repeats the secret.
func (in *input) readKey(c *tiers.Checker, given *adminv1.Key) keyRow {
	key := &tiersv1.Key{
		Id: given.GetId(), Suffix: given.GetSuffix(), Note: given.GetNote(), Created: adminmsg.ReadSecond(c, "created", given.GetCreated()),
		Until: adminmsg.ReadSecond(c, "until", given.GetUntil()), Revoked: adminmsg.ReadSecond(c, "revoked", given.GetRevoked()),
	}
	tiers.SetKeyLimits(key, adminmsg.ReadLimitsOver(c, given.GetLimits(), nil))
	c.Key(key)
	key.Source = readSource(c, given.GetSource())
	if given.GetRotatedFrom() != "" {
		key.RotatedFrom = c.Name("rotated_from", given.GetRotatedFrom())
	}
	if until := adminmsg.ReadSecond(c, "until_before_rotation", given.GetUntilBeforeRotation()); until == tiers.MaxSecond {
		key.UntilBeforeRotation = new(int64(0))
	} else {
		key.UntilBeforeRotation = adminmsg.IfSet(until)
	}
	row := keyRow{key: key, line: c.Line, field: "secret", givesLimits: given.GetLimits() != nil}
	switch secret := given.GetSecret(); {
	case (secret == "") == (given.GetSha256() == ""):
		c.Fault("secret", "give either the key itself as secret, or its hash as sha256")
	case secret == "":
		key.Sha256, row.field = c.Hash(given.GetSha256()), "sha256"
	case len(secret) < tiers.MinSecretBytes || len(secret) > tiers.MaxSecretBytes || !isVisibleASCII(secret):
		c.Fault("secret", "a key must be %d to %d visible ASCII characters, with no space", tiers.MinSecretBytes, tiers.MaxSecretBytes)
	default:
		hash := tiers.HashSecret(secret)
		key.Sha256, key.Suffix = hash[:], tiers.KeySuffix(secret)
	}
	if len(key.Suffix) > tiers.MinSecretBytes || !isVisibleASCII(key.Suffix) {
		c.Fault("suffix", "give only the key's last few characters, or leave this out")
	}
	if key.Id != "" {
		c.Name("id", key.Id)
	}
	if key.Sha256 != nil {
		in.once(c, row.field, identity{kind: keyKind, name: string(key.Sha256)})
	}
	return row
}

func isVisibleASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

func (p *accountPatch) addKey(c *tiers.Checker, given *adminv1.Key) {
	row := p.readKey(c, given)
	switch {
	case row.key.Sha256 == nil:
	case row.key.Revoked == 0:
		p.keys = append(p.keys, row)
	case p.revokedKeys < tiers.MaxKeys && p.revokedBytes < maxRevokedBytes:
		p.keys, p.revokedKeys, p.revokedBytes = append(p.keys, row), p.revokedKeys+1, p.revokedBytes+proto.Size(row.key)
	default:
		p.revocations = append(p.revocations, newRevocation(p.id, row))
	}
}

func (p *accountPatch) applyKeys(tx *store.Tx, edit *tiers.Edit) {
	for _, row := range p.keys {
		edit.Check.Line = row.line
		if old := keyWithHash(edit.Account, row.key.Sha256); old != nil {
			p.changeKey(edit, old, row)
		} else if !tx.KeyRevoked(row.key.Sha256) {
			p.createKey(tx, edit, row)
		}
	}
	for _, key := range edit.Account.Keys {
		isListed := func(row keyRow) bool { return bytes.Equal(row.key.Sha256, key.Sha256) }
		if p.governs(key.Source) && !slices.ContainsFunc(p.keys, isListed) {
			key.Revoked = edit.Now
		}
	}
}

// changeKey keeps the fields that the row leaves out, unless an exact import governs the key.
func (p *accountPatch) changeKey(edit *tiers.Edit, key *tiersv1.Key, row keyRow) {
	key.Source = cmp.Or(p.takeOver(key.Source, row.key.GetSource()), key.Source)
	key.Suffix, key.Revoked = cmp.Or(key.Suffix, row.key.Suffix), cmp.Or(key.Revoked, row.key.Revoked)
	isGoverned := p.governs(key.Source)
	if row.key.Note != "" || isGoverned {
		key.Note = row.key.Note
	}
	// A key that has ended or was rotated may have leaked, so no file lengthens its life.
	isRetired := tiers.EndOf(key.Until) <= edit.Now || key.UntilBeforeRotation != nil
	if (row.key.Until != 0 || isGoverned) && (!isRetired || tiers.EndOf(row.key.Until) < tiers.EndOf(key.Until)) {
		key.Until = row.key.Until
	}
	key.UntilBeforeRotation = cmp.Or(key.UntilBeforeRotation, row.key.UntilBeforeRotation)
	if row.givesLimits || isGoverned {
		shareLimits(edit.Account, key, row.key.Limits)
	}
}

// shareLimits sets the limits of a key, and of all the others in its line of rotations.
func shareLimits(account *tiersv1.Account, key *tiersv1.Key, limits []*tiersv1.Limit) {
	for _, other := range account.Keys {
		if tiers.LineOf(other) == tiers.LineOf(key) && other.Revoked == 0 {
			other.Limits = limits
		}
	}
}

func (p *accountPatch) createKey(tx *store.Tx, edit *tiers.Edit, row keyRow) {
	if owner, _ := tx.KeyByHash(row.key.Sha256); owner != "" && owner != p.id {
		edit.Check.Fault(row.field, "this key belongs to account %q: a key can have only one", owner)
	}
	if tiers.Find(edit.Account.Keys, row.key.Id) != nil {
		edit.Check.Fault("id", "the account has another key with the id %q: leave the id out, or change it", row.key.Id)
	}
	key := row.newKey(edit.Now)
	key.Source = p.claim(key.GetSource())
	edit.Account.Keys = append(edit.Account.Keys, key)
	// Another writer could give the same key to another account meanwhile, so this transaction must fail if
	// anything else is written first.
	tx.Exclusive()
}

// nameKeys gives an id to each key that has none. It is done once, when the files are checked, so that
// the result shows the ids that are saved. No id follows from the hash, which would help to guess a short key.
func nameKeys(state *store.State, account string, rows []keyRow) {
	if !slices.ContainsFunc(rows, func(row keyRow) bool { return row.key.Id == "" }) {
		return
	}
	// An account that was deleted starts at version 0 again, and its revoked keys keep their ids.
	var revoked int
	for range state.RevokedKeys(account) {
		revoked++
	}
	for i := range rows {
		if key := rows[i].key; key.Id == "" {
			key.Id, rows[i].isUnnamed = tiers.KeyID.New(account, fmt.Sprintf("\x00import %d %d %d", state.AccountVersion(account), revoked, i)), true
		}
	}
}

func (row keyRow) newKey(now int64) *tiersv1.Key {
	key := proto.CloneOf(row.key)
	// A key that came with its id is from an export, where no time of creation means that none is known.
	if row.isUnnamed {
		key.Created = cmp.Or(key.Created, now)
	}
	return key
}

func keyWithHash(account *tiersv1.Account, hash []byte) *tiersv1.Key {
	if i := slices.IndexFunc(account.GetKeys(), func(key *tiersv1.Key) bool { return bytes.Equal(key.Sha256, hash) }); i >= 0 {
		return account.Keys[i]
	}
	return nil
}
