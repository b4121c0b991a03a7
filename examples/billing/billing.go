package main

import (
	"context"
	"time"

	"example.com/rlsd/examples/billing/adminapi"
)

// billingSystem tells rlsd what customers have paid for, with an editor's token. Each
// change carries the id of the payment provider's event, so that a repeat does nothing.
type billingSystem struct{ api *adminapi.ClientWithResponses }

func newBillingSystem(url, token string) (billingSystem, error) {
	api, err := newClient(url, token)
	return billingSystem{api}, err
}

// signUp starts the customer's months today, at midnight in their own zone.
func (b billingSystem) signUp(ctx context.Context, account, plan, zoneName, event string) error {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return err
	}
	today := time.Now().In(zone).Format(time.DateOnly)
	if err := check(b.api.SetAccountWithResponse(ctx, adminapi.SetAccountRequest{Account: account, BillingDate: &today, TimeZone: &zoneName})); err != nil {
		return err
	}
	return b.changePlan(ctx, account, plan, event)
}

func (b billingSystem) changePlan(ctx context.Context, account, plan, event string) error {
	return check(b.api.SubscribeWithResponse(ctx, adminapi.SubscribeRequest{Account: account, Plan: plan, RequestId: &event}))
}

// topUp adds requests to the present month alone.
func (b billingSystem) topUp(ctx context.Context, account string, requests int64, event string) error {
	var amount adminapi.Amount
	if err := amount.FromAmount0(requests); err != nil {
		return err
	}
	return check(b.api.TopUpWithResponse(ctx, adminapi.TopUpRequest{Account: account, Limits: adminapi.Limits{PerMonth: &amount}, RequestId: &event}))
}

// paymentFailed suspends the account after a grace period, unless paymentMade comes first.
func (b billingSystem) paymentFailed(ctx context.Context, account string, grace time.Duration) error {
	return check(b.api.SetAccountSuspendedWithResponse(ctx, adminapi.SetAccountSuspendedRequest{
		Account: account, Suspended: true, From: new(time.Now().Add(grace)), Reason: new("The last payment failed"),
	}))
}

func (b billingSystem) paymentMade(ctx context.Context, account string) error {
	return check(b.api.SetAccountSuspendedWithResponse(ctx, adminapi.SetAccountSuspendedRequest{Account: account, Suspended: false}))
}

// invoice is CSV, with a row for each meter and billing month of the last 30 days.
func (b billingSystem) invoice(ctx context.Context, account string) ([]byte, error) {
	answer, err := b.api.ExportUsageHistoryWithResponse(ctx, adminapi.ExportUsageHistoryRequest{Account: &account, By: new(adminapi.PERIODBILLING)})
	if err := check(answer, err); err != nil {
		return nil, err
	}
	return answer.Body, nil
}
