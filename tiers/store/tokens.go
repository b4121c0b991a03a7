package store

import (
	"crypto/subtle"
	"iter"
	"maps"

	"google.golang.org/protobuf/proto"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
)

func (s *State) setToken(name string, raw rawRecord) error {
	s.tokens = maps.Clone(s.tokens)
	delete(s.tokens, name)
	stored, err := tokens.decode(raw)
	if err == nil {
		s.tokens[name] = stored.Value
	}
	return err
}

// Tokens are those that have not been revoked, by name. The caller must not change them.
func (s *State) Tokens() map[string]*tiersv1.Token { return s.tokens }

// TokenVersion is 0 unless a working token has this name.
func (s *State) TokenVersion(name string) int64 { return s.version(tokens.key(name)) }

// TokenWithHash names the working token that has this hash.
func (s *State) TokenWithHash(hash []byte) (name string, found bool) {
	for name, token := range s.tokens {
		if subtle.ConstantTimeCompare(token.Sha256, hash) == 1 {
			return name, true
		}
	}
	return "", false
}

// RevokedTokens yields the revoked tokens. Each holds the name that it had.
func (s *State) RevokedTokens() iter.Seq[Record[*tiersv1.Token]] { return revokedTokens.All(s) }

// TokenRevoked reports whether the token with this hash was revoked. A damaged record
// of a revocation counts too, because the hash is in the record's name.
func (s *State) TokenRevoked(hash []byte) bool {
	return s.version(revokedTokens.key(hashName(hash))) != 0
}

// PutToken creates or replaces a token.
func (tx *Tx) PutToken(name string, after *tiersv1.Token) {
	tokens.Put(tx, name, after)
	tx.Audit(&auditv1.Entry{Before: audit.Token(name, tx.tokens[name]), After: audit.Token(name, after)})
}

// RevokeToken revokes a named token, or deletes a damaged one and returns nil.
func (tx *Tx) RevokeToken(name string) (*tiersv1.Token, error) {
	if tokens.Damaged(tx.State, name) {
		tokens.Delete(tx, name)
		tx.auditRecord(tokens.key(name), &auditv1.Entry{})
		return nil, nil
	}
	if tx.tokens[name] == nil {
		return nil, tiers.Fail(tiers.ErrNotFound, "no token has this name; list the tokens to see their names")
	}
	revoked := proto.CloneOf(tx.tokens[name])
	revoked.Name, revoked.Revoked = name, tx.Now
	tx.PutRevokedToken(revoked)
	return revoked, nil
}

// PutRevokedToken records a revocation, and deletes the working token with its hash.
func (tx *Tx) PutRevokedToken(revoked *tiersv1.Token) {
	entry := &auditv1.Entry{After: audit.Token(revoked.Name, revoked)}
	if name, works := tx.TokenWithHash(revoked.Sha256); works {
		entry.Before = audit.Token(name, tx.tokens[name])
		tokens.Delete(tx, name)
		// An import may give this name to a new token next. etcd refuses to touch one key
		// twice in a transaction, so that write must go into the next batch.
		tx.closed = true
	}
	if !tx.TokenRevoked(revoked.Sha256) {
		revokedTokens.Put(tx, hashName(revoked.Sha256), revoked)
	}
	tx.Audit(entry)
}
