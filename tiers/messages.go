package tiers

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
)

// This file turns stored records into the admin API's messages. None gets a
// hash here: only an export adds them.

func timestamp(second int64) *timestamppb.Timestamp {
	if second == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: second}
}

func ifSet(mark bool) *bool {
	if !mark {
		return nil
	}
	return &mark
}

func formatSecond(second int64) string {
	return FormatTime(time.Unix(second, 0))
}

func meterLimits(stored *tiersv1.Limits) meter.Limits {
	return meter.Limits{stored.GetMinute(), stored.GetHour(), stored.GetDay()}
}

func mapSlice[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func subscriptionMessage(s *tiersv1.Subscription) *adminv1.Subscription {
	return &adminv1.Subscription{Product: s.Product, Plan: s.Plan, From: timestamp(s.From), Until: timestamp(s.Until), Trial: ifSet(s.Trial), Note: s.Note}
}

func contractMessage(c *tiersv1.Contract) *adminv1.Contract {
	return &adminv1.Contract{Id: c.Id, Limits: LimitsMessage(meterLimits(c.Limits)), From: timestamp(c.From), Until: timestamp(c.Until), Note: c.Note}
}

func keyMessage(k *tiersv1.Key) *adminv1.Key {
	return &adminv1.Key{Id: k.Id, Note: k.Note, Created: timestamp(k.Created), Until: timestamp(k.Until), Revoked: timestamp(k.Revoked)}
}

func accountMessage(id string, account *tiersv1.Account) *adminv1.Account {
	return &adminv1.Account{
		Id:            id,
		Subscriptions: mapSlice(account.GetSubscriptions(), subscriptionMessage),
		Contracts:     mapSlice(account.GetContracts(), contractMessage),
		Keys:          mapSlice(account.GetKeys(), keyMessage),
		Expires:       timestamp(account.GetExpires()),
		Shadow:        ifSet(account.GetShadow()),
	}
}

func (p *plan) message() *adminv1.Plan {
	if p == nil {
		return nil
	}
	return &adminv1.Plan{Name: p.name, Limits: LimitsMessage(p.limits), Rank: new(p.rank), Version: p.version}
}

func tokenMessage(name string, t *tiersv1.Token) *adminv1.Token {
	return &adminv1.Token{Name: name, Role: t.GetRole(), Created: timestamp(t.GetCreated()), Revoked: timestamp(t.GetRevoked())}
}

func accountSubject(id string, account *tiersv1.Account) *adminv1.Subject {
	if account == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Account{Account: accountMessage(id, account)}}
}

func planSubject(p *plan) *adminv1.Subject {
	if p == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Plan{Plan: p.message()}}
}

func tokenSubject(name string, t *tiersv1.Token) *adminv1.Subject {
	if t == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Token{Token: tokenMessage(name, t)}}
}

func settingsSubject(shadow bool) *adminv1.Subject {
	return &adminv1.Subject{Kind: &adminv1.Subject_Settings{Settings: &adminv1.Settings{Shadow: shadow}}}
}
