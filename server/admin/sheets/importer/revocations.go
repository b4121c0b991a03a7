package importer

import (
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

// revokedKeys checks the revoked keys of the accounts that an export no longer had.
func (r *review) revokedKeys(in *input) (patches []patch) {
	for _, given := range r.request.GetState().GetRevokedKeys() {
		if r.stopped() {
			break
		}
		r.check.Line = given.GetKey().GetLine()
		r.check.AccountID(given.GetAccount())
		if row := in.readKey(&r.check, given.GetKey()); row.key.Revoked == 0 {
			r.check.Fault("revoked", "give the time at which the key was revoked")
		} else if row.key.Sha256 != nil {
			patches = append(patches, newRevocation(given.GetAccount(), row))
		}
	}
	return patches
}

// revocationPatch revokes a key whether or not its account exists.
type revocationPatch struct {
	account string
	keyRow
}

func newRevocation(account string, row keyRow) revocationPatch {
	if row.key.Id == "" {
		row.key.Id, row.isUnnamed = tiers.KeyID.New(account, ""), true
	}
	return revocationPatch{account, row}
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
	key := p.newKey(tx.Now)
	tx.PutRevokedKey(p.account, key)
	tx.Audit(&auditv1.Entry{Account: p.account, After: audit.Key(key)})
	return effect{}
}
