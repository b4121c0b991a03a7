package main

import (
	"context"
	"fmt"
	"time"

	"example.com/rlsd/examples/billing/adminapi"
)

// portal is where customers manage their keys and see their usage. Its token has the
// keys role, so not even a fault in the portal can change what a customer has paid for.
type portal struct{ api *adminapi.ClientWithResponses }

type apiKey struct{ id, secret string }

func newPortal(url, token string) (portal, error) {
	api, err := newClient(url, token)
	return portal{api}, err
}

func (p portal) createKey(ctx context.Context, account string) (apiKey, error) {
	answer, err := p.api.CreateKeyWithResponse(ctx, adminapi.CreateKeyRequest{Account: account})
	if err := check(answer, err); err != nil {
		return apiKey{}, err
	}
	return apiKey{*answer.JSON200.Key.Id, answer.JSON200.Secret}, nil
}

// rotateKey names the account as well as the key, so that a customer cannot rotate another's.
func (p portal) rotateKey(ctx context.Context, account, id string, grace time.Duration) (apiKey, error) {
	answer, err := p.api.RotateKeyWithResponse(ctx, adminapi.RotateKeyRequest{Account: &account, Id: id, GraceSeconds: fmt.Sprint(int64(grace.Seconds()))})
	if err := check(answer, err); err != nil {
		return apiKey{}, err
	}
	return apiKey{*answer.JSON200.Key.Id, answer.JSON200.Secret}, nil
}

func (p portal) monthsUsage(ctx context.Context, account string) (string, error) {
	answer, err := p.api.GetUsageWithResponse(ctx, adminapi.GetUsageRequest{Account: account})
	if err := check(answer, err); err != nil {
		return "", err
	}
	for _, window := range answer.JSON200.Usage.Windows {
		if window.Meter == "requests" && window.Window == "month" {
			// An amount is a number, or the word "unlimited".
			included, err := window.Included.MarshalJSON()
			return fmt.Sprintf("%s of %s used this month", window.Used, included), err
		}
	}
	return "nothing used this month", nil
}
