package importer

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const (
	keyKind = "key"
	// maxRevokedBytes is how much of an account's revoked keys is written together with it.
	maxRevokedBytes = 128 << 10
)

type keyRow struct {
	key   *tiersv1.Key
	line  int32
	field string
}

// readKey leaves the hash nil if it is at fault. No message repeats the secret.
func (f *file) readKey(c *tiers.Checker, given *adminv1.Key) keyRow {
	key := &tiersv1.Key{
		Id: given.GetId(), Suffix: given.GetSuffix(), Note: c.Text("note", given.GetNote()), Created: adminmsg.ReadSecond(c, "created", given.GetCreated()),
		Until: adminmsg.ReadSecond(c, "until", given.GetUntil()), Revoked: adminmsg.ReadSecond(c, "revoked", given.GetRevoked()),
	}
	row := keyRow{key, c.Line, "secret"}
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
		f.once(c, row.field, identity{kind: keyKind, name: string(key.Sha256)})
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
		p.revocations = append(p.revocations, revocationPatch{p.id, row})
	}
}

func (p *accountPatch) mergeKeys(tx *store.Tx, account *tiersv1.Account, check *tiers.Checker) {
	for _, row := range p.keys {
		check.Line = row.line
		if old := keyWithHash(account, row.key.Sha256); old != nil {
			old.Note, old.Suffix = cmp.Or(row.key.Note, old.Note), cmp.Or(old.Suffix, row.key.Suffix)
			old.Until, old.Revoked = cmp.Or(row.key.Until, old.Until), cmp.Or(old.Revoked, row.key.Revoked)
			continue
		}
		if tx.KeyRevoked(row.key.Sha256) {
			continue
		}
		if owner, _ := tx.KeyByHash(row.key.Sha256); owner != "" && owner != p.id {
			check.Fault(row.field, "this key belongs to account %q: a key can have only one", owner)
		}
		if tiers.Find(account.Keys, row.key.Id) != nil {
			check.Fault("id", "the account has another key with the id %q: leave the id out, or change it", row.key.Id)
		}
		account.Keys = append(account.Keys, row.newKey(p.id, tx.Now))
		// Any write in between could give the same key to another account.
		tx.Exclusive()
	}
}

func (row keyRow) newKey(account string, now int64) *tiersv1.Key {
	key := proto.CloneOf(row.key)
	if key.Id == "" {
		key.Id, key.Created = tiers.KeyID.New(account, ""), cmp.Or(key.Created, now)
	}
	return key
}

func keyWithHash(account *tiersv1.Account, hash []byte) *tiersv1.Key {
	if i := slices.IndexFunc(account.GetKeys(), func(key *tiersv1.Key) bool { return bytes.Equal(key.Sha256, hash) }); i >= 0 {
		return account.Keys[i]
	}
	return nil
}

// revokedKeys checks the revoked keys of the accounts that an export no longer had.
func (r *review) revokedKeys(f *file) (patches []patch) {
	for _, given := range r.request.GetState().GetRevokedKeys() {
		if r.stopped() {
			break
		}
		r.check.Line = given.GetKey().GetLine()
		r.check.AccountID(given.GetAccount())
		if row := f.readKey(&r.check, given.GetKey()); row.key.Revoked == 0 {
			r.check.Fault("revoked", "give the time at which the key was revoked")
		} else if row.key.Sha256 != nil {
			patches = append(patches, revocationPatch{given.GetAccount(), row})
		}
	}
	return patches
}

// revocationPatch revokes a key whether or not its account exists.
type revocationPatch struct {
	account string
	keyRow
}

func (p revocationPatch) record(*store.State) record { return record{kind: keyKind, name: p.key.Id} }

func (p revocationPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line, check.Account = p.line, p.account
	if tx.KeyRevoked(p.key.Sha256) {
		return effect{}
	}
	tx.Exclusive()
	if owner, _ := tx.KeyByHash(p.key.Sha256); owner != "" {
		account, _ := tx.Account(owner)
		if held := keyWithHash(account, p.key.Sha256); held != nil {
			held.Revoked = p.key.Revoked
			tx.PutAccount(owner, account)
			return effect{endsBatch: true}
		}
	}
	key := p.newKey(p.account, tx.Now)
	tx.PutRevokedKey(p.account, key)
	tx.Audit(&auditv1.Entry{Account: p.account, After: audit.Key(key)})
	return effect{}
}
