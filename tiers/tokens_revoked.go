package tiers

import (
	"encoding/hex"

	"go.etcd.io/etcd/api/v3/mvccpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/record"
)

// revokedToken is kept so that no import can bring the token back. It is stored
// by hash, since its name may go to a new token.
type revokedToken struct {
	key string
	*tiersv1.Token
}

func revokedKey(hash []byte) string {
	return revokedPrefix + hex.EncodeToString(hash)
}

func (s *snapshot) setRevoked(key string, kv *mvccpb.KeyValue) error {
	revoked := revokedToken{key, &tiersv1.Token{}}
	s.revoked.Delete(revoked)
	if kv == nil {
		return nil
	}
	if err := record.Decode(kv.Value, revoked.Token); err != nil {
		return err
	}
	s.revoked.ReplaceOrInsert(revoked)
	return nil
}

// isRevoked counts a damaged record too: its etcd key says enough.
func (s *snapshot) isRevoked(hash []byte) bool {
	key := revokedKey(hash)
	return s.revoked.Has(revokedToken{key: key}) || s.intact(key) != nil
}

// revokeToken stores the revoked token, and deletes the working one with its hash.
func (tx *transaction) revokeToken(revoked *tiersv1.Token) {
	entry := &adminv1.AuditEntry{After: tokenSubject(revoked.Name, revoked)}
	if name, works := tx.tokenWithHash(revoked.Sha256); works {
		entry.Before = tokenSubject(name, tx.tokens[name].Token)
		tx.putRecord(tokenPrefix+name, tx.tokens[name].version, nil)
		// An import may go on to write this name, and etcd takes a key once a transaction.
		tx.closed = true
	}
	if !tx.isRevoked(revoked.Sha256) {
		tx.putRecord(revokedKey(revoked.Sha256), 0, revoked)
	}
	tx.addAudit(entry)
}
