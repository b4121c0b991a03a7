package tiers

import (
	"context"
	"crypto/subtle"
	"maps"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const tokenSecretPrefix = "rlt_"

// Identify finds the named token with this secret.
func (s *Store) Identify(secret string) (Caller, bool) {
	if len(secret) > maxSecretBytes {
		return Caller{}, false
	}
	state, hash := s.state(), hashSecret(secret)
	name, found := state.tokenWithHash(hash[:])
	return Caller{Name: name, Role: state.tokens[name].GetRole()}, found
}

func (c *catalog) tokenWithHash(hash []byte) (name string, found bool) {
	for name, token := range c.tokens {
		if subtle.ConstantTimeCompare(token.Sha256, hash) == 1 {
			return name, true
		}
	}
	return "", false
}

// CreateToken creates a named admin token, and shows it this once.
func (s *Store) CreateToken(ctx context.Context, request *adminv1.CreateTokenRequest) (*adminv1.CreateTokenResponse, error) {
	secret := newSecret(tokenSecretPrefix)
	hash := hashSecret(secret)
	stored := &tiersv1.Token{Sha256: hash[:], Role: request.Role}
	_, err := s.write(ctx, "token.create", intentOf(request), func(tx *transaction) error {
		if _, taken := tx.tokens[request.Name]; taken {
			return fail(ErrExists, "there is already a token named %q; revoke it or choose another name", request.Name)
		}
		var check checker
		check.token(request.Name, request.Role, tx.tokens)
		stored.Created = tx.now
		tx.putToken(request.Name, stored)
		return check.err()
	})
	if err != nil {
		return nil, err
	}
	return &adminv1.CreateTokenResponse{Token: tokenMessage(request.Name, stored), Secret: unlessDryRun(request, secret)}, nil
}

// ListTokens lists the named tokens in order of name.
func (s *Store) ListTokens(context.Context, *adminv1.ListTokensRequest) (*adminv1.ListTokensResponse, error) {
	tokens := s.state().tokens
	message := func(name string) *adminv1.Token { return tokenMessage(name, tokens[name].Token) }
	return &adminv1.ListTokensResponse{Tokens: mapSlice(slices.Sorted(maps.Keys(tokens)), message)}, nil
}

// RevokeToken revokes a named token, or deletes a damaged one.
func (s *Store) RevokeToken(ctx context.Context, request *adminv1.RevokeTokenRequest) (*adminv1.RevokeTokenResponse, error) {
	name, response := request.Name, &adminv1.RevokeTokenResponse{}
	_, err := s.write(ctx, "token.revoke", intentOf(request), func(tx *transaction) error {
		before, found := tx.tokens[name]
		switch {
		case found:
			revoked := &tiersv1.Token{Name: name, Sha256: before.Sha256, Role: before.Role, Created: before.Created, Revoked: tx.now}
			response.Token = tokenMessage(name, revoked)
			tx.revokeToken(revoked)
		case tx.intact(tokenPrefix+name) != nil:
			response.Token = tokenMessage(name, nil)
			tx.put(tokenPrefix+name, 0, nil, &adminv1.AuditEntry{})
		default:
			return fail(ErrNotFound, "no token has this name; list the tokens to see their names")
		}
		return nil
	})
	return response, err
}

func (c *checker) token(name string, role adminv1.Role, tokens map[string]token) {
	if c.name("name", name); strings.EqualFold(name, RootName) || strings.EqualFold(name, upkeepName) {
		c.fault("name", "%q is reserved: choose another name", name)
	}
	if role < adminv1.Role_ROLE_VIEWER || role > adminv1.Role_ROLE_ADMIN {
		c.fault("role", "choose viewer, editor or admin")
	}
	if _, exists := tokens[name]; !exists && len(tokens) >= maxTokens {
		c.fault("name", "there are already %d tokens, which is the most: revoke one", maxTokens)
	}
}

func (tx *transaction) putToken(name string, after *tiersv1.Token) {
	before := tx.tokens[name]
	tx.put(tokenPrefix+name, before.version, after, &adminv1.AuditEntry{Before: tokenSubject(name, before.Token), After: tokenSubject(name, after)})
}
