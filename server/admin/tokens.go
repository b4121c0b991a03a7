package admin

import (
	"context"
	"maps"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func (m *methods) WhoAmI(ctx context.Context, _ *adminv1.WhoAmIRequest) (*adminv1.WhoAmIResponse, error) {
	caller := tiers.CallerOf(ctx)
	response := &adminv1.WhoAmIResponse{Name: caller.Name, Role: adminv1.Role(caller.Role)}
	if caller.Account != "" {
		response.Account = &caller.Account
	}
	return response, nil
}

func (m *methods) CreateToken(ctx context.Context, request *adminv1.CreateTokenRequest) (*adminv1.CreateTokenResponse, error) {
	secret := tiers.NewTokenSecret()
	hash := tiers.HashSecret(secret)
	token := &tiersv1.Token{Sha256: hash[:], Role: tiers.Role(request.Role)}
	_, err := m.store.Write(ctx, intent("token.create", request), func(tx *store.Tx) error {
		if tx.Tokens()[request.Name] != nil {
			return tiers.Fail(tiers.ErrExists, "there is already a token named %q; revoke it or choose another name", request.Name)
		}
		var check tiers.Checker
		token.Created, token.Until = tx.Now, adminmsg.ReadSecond(&check, "until", request.Until)
		token.Account = adminmsg.ReadConfinement(&check, request.Account)
		check.Token(request.Name, token, len(tx.Tokens()))
		if request.Until != nil && token.Until <= tx.Now {
			check.Fault("until", "that time has passed: give a later one")
		}
		tx.PutToken(request.Name, token)
		return check.Err()
	})
	return &adminv1.CreateTokenResponse{Token: adminmsg.Token(request.Name, token), Secret: unlessDryRun(request, secret)}, err
}

func (m *methods) ListTokens(context.Context, *adminv1.ListTokensRequest) (*adminv1.ListTokensResponse, error) {
	tokens := m.store.State().Tokens()
	message := func(name string) *adminv1.Token {
		token := adminmsg.Token(name, tokens[name])
		token.LastUsed = m.lastUse("", string(tokens[name].Sha256))
		return token
	}
	return &adminv1.ListTokensResponse{Tokens: adminmsg.Each(slices.Sorted(maps.Keys(tokens)), message)}, nil
}

func (m *methods) RevokeToken(ctx context.Context, request *adminv1.RevokeTokenRequest) (*adminv1.RevokeTokenResponse, error) {
	var token *tiersv1.Token
	urgent := intent("token.revoke", request)
	urgent.Urgent = true
	_, err := m.store.Write(ctx, urgent, func(tx *store.Tx) (err error) {
		token, err = tx.RevokeToken(request.Name)
		return err
	})
	return &adminv1.RevokeTokenResponse{Token: adminmsg.Token(request.Name, token)}, err
}
