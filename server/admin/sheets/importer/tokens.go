package importer

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func (r *review) tokens(in *input) []patch {
	var revocations, patches []patch
	c, tokens, listed := &r.check, maps.Clone(r.state.Tokens()), map[string]bool{}
	for _, given := range r.request.GetState().GetTokens() {
		if r.stopped() {
			break
		}
		c.Line = given.GetLine()
		next := tokenPatch{in, given.GetName(), c.Line, readToken(c, given)}
		if next.token.Sha256 != nil {
			listed[string(next.token.Sha256)] = true
			in.once(c, "sha256", identity{kind: "hash", name: hex.EncodeToString(next.token.Sha256)})
		}
		if next.token.Revoked != 0 {
			c.Token(next.name, next.token, 0)
			next.token.Name = next.name
			revocations = append(revocations, next)
			continue
		}
		delete(tokens, next.name)
		c.Token(next.name, next.token, len(tokens))
		in.once(c, "name", identity{kind: tokenKind, name: next.name})
		if name, taken := r.state.TokenWithHash(next.token.Sha256); taken && name != next.name {
			c.Fault("sha256", "the token %q has the same hash: give each its own", name)
		}
		tokens[next.name], patches = next.token, append(patches, next)
	}
	for _, name := range slices.Sorted(maps.Keys(r.state.Tokens())) {
		if stored := r.state.Tokens()[name]; in.governs(stored.Source) && !listed[string(stored.Sha256)] {
			revoked := proto.CloneOf(stored)
			revoked.Name, revoked.Revoked = name, r.now
			revocations = append(revocations, tokenPatch{input: in, name: name, token: revoked})
		}
	}
	// A revocation frees its name before a new token takes it.
	return append(revocations, patches...)
}

func readToken(c *tiers.Checker, given *adminv1.Token) *tiersv1.Token {
	return &tiersv1.Token{
		Sha256: c.Hash(given.GetSha256()), Role: tiers.Role(given.GetRole()), Source: readSource(c, given.GetSource()),
		Account: adminmsg.ReadConfinement(c, given.Account), Until: adminmsg.ReadSecond(c, "until", given.GetUntil()),
		Created: adminmsg.ReadSecond(c, "created", given.GetCreated()), Revoked: adminmsg.ReadSecond(c, "revoked", given.GetRevoked()),
	}
}

type tokenPatch struct {
	*input
	name  string
	line  int32
	token *tiersv1.Token
}

func (p tokenPatch) record(state *store.State) record {
	return record{tokenKind, p.name, state.TokenVersion(p.name)}
}

func (p tokenPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line = p.line
	stored := tx.Tokens()[p.name]
	next := p.over(stored, tx.Now)
	switch {
	case tx.TokenRevoked(p.token.Sha256):
	case p.token.Revoked != 0:
		tx.PutRevokedToken(p.token)
	case !proto.Equal(stored, next):
		tx.PutToken(p.name, next)
	}
	return effect{}
}

// over gives the token that replaces the stored one of the same name, which may be nil.
func (p tokenPatch) over(stored *tiersv1.Token, now int64) *tiersv1.Token {
	next := proto.CloneOf(p.token)
	if stored == nil || !bytes.Equal(stored.Sha256, next.Sha256) {
		next.Source = p.claim(p.token.GetSource())
		return next
	}
	next.Source, next.Created = cmp.Or(p.takeOver(stored.Source, p.token.GetSource()), stored.Source), cmp.Or(stored.Created, next.Created)
	if !p.governs(next.Source) {
		// A file that omits the account or the end must not widen the token by clearing them.
		next.Account, next.Until = cmp.Or(next.Account, stored.Account), cmp.Or(next.Until, stored.Until)
	}
	if tiers.EndOf(stored.Until) <= now {
		next.Until = stored.Until
	}
	return next
}
