// Package adminmsg converts between the model and the admin API's messages, for
// the API's handlers and for its clients. No message gets a hash here: only an
// export adds them.
package adminmsg

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// Timestamp is nil for 0, which stands for no time.
func Timestamp(second int64) *timestamppb.Timestamp {
	if second == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: second}
}

// IfSet leaves an optional field out when it is zero.
func IfSet[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Each converts every item of a list.
func Each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func origin(stored tiersv1.Origin) adminv1.Origin {
	return cmp.Or(adminv1.Origin(stored), adminv1.Origin_ORIGIN_UNKNOWN)
}

// Subscription converts a subscription, or nil.
func Subscription(s *tiersv1.Subscription) *adminv1.Subscription {
	if s == nil {
		return nil
	}
	return &adminv1.Subscription{
		Id: s.Id, Product: s.Product, Plan: s.Plan, From: Timestamp(s.From), Until: Timestamp(s.Until), Trial: IfSet(s.Trial), Note: s.Note, Origin: origin(s.Origin),
	}
}

// Contract converts a contract or a boost, or nil.
func Contract(c *tiersv1.Contract) *adminv1.Contract {
	if c == nil {
		return nil
	}
	limits := ContractLimits(tiers.ContractLimits(c))
	if c.Boost {
		limits = NamedLimits(tiers.ContractLimits(c))
	}
	return &adminv1.Contract{Id: c.Id, Limits: limits, From: Timestamp(c.From), Until: Timestamp(c.Until), Note: c.Note, Boost: IfSet(c.Boost), Origin: origin(c.Origin)}
}

// Key converts a key.
func Key(k *tiersv1.Key) *adminv1.Key {
	key := &adminv1.Key{
		Id: k.Id, Note: k.Note, Created: Timestamp(k.Created), Until: Timestamp(k.Until), Revoked: Timestamp(k.Revoked),
		Suffix: IfSet(k.Suffix), RotatedFrom: IfSet(k.RotatedFrom),
	}
	if len(k.Limits) > 0 {
		key.Limits = NamedLimits(tiers.LimitsOf(k.Limits))
	}
	return key
}

// TopUp converts a top-up, or nil.
func TopUp(t *tiersv1.TopUp) *adminv1.TopUp {
	if t == nil {
		return nil
	}
	return &adminv1.TopUp{Id: t.Id, Limits: NamedLimits(tiers.LimitsOf(t.Limits)), From: Timestamp(t.From), Until: Timestamp(t.Until), Note: t.Note}
}

// BillingChange converts a change of billing date or zone, as an export gives it.
func BillingChange(c *tiersv1.BillingChange) *adminv1.BillingChange {
	return &adminv1.BillingChange{From: Timestamp(c.From), BillingDate: IfSet(c.BillingDate), TimeZone: IfSet(c.TimeZone)}
}

// Account converts an account, which is nil if it is not registered.
func Account(id string, account *tiersv1.Account) *adminv1.Account {
	billing := tiers.Billing(account.GetBillingChanges())
	return &adminv1.Account{
		Id:               id,
		Subscriptions:    Each(account.GetSubscriptions(), Subscription),
		Contracts:        Each(account.GetContracts(), Contract),
		Keys:             Each(account.GetKeys(), Key),
		Expires:          Timestamp(account.GetExpires()),
		Shadow:           IfSet(account.GetShadow()),
		Suspended:        IfSet(account.GetSuspended()),
		SuspendAt:        Timestamp(account.GetSuspendAt()),
		SuspensionReason: IfSet(account.GetSuspensionReason()),
		TopUps:           Each(account.GetTopUps(), TopUp),
		BillingDate:      IfSet(billing.GetBillingDate()),
		TimeZone:         IfSet(billing.GetTimeZone()),
	}
}

// Plan converts a plan, or nil.
func Plan(p *tiers.Plan) *adminv1.Plan {
	if p == nil {
		return nil
	}
	return &adminv1.Plan{Name: p.Name, Limits: Limits(p.Limits), Rank: new(p.Rank), Version: p.Version}
}

// Token converts a token.
func Token(name string, t *tiersv1.Token) *adminv1.Token {
	token := &adminv1.Token{
		Name: name, Role: adminv1.Role(t.GetRole()), Created: Timestamp(t.GetCreated()), Until: Timestamp(t.GetUntil()), Revoked: Timestamp(t.GetRevoked()),
	}
	if t.GetAccount() != "" {
		token.Account = new(t.Account)
	}
	return token
}

// ReadConfinement reads the account that a token is confined to. An empty id is
// refused, since a script's unset variable must not make a token for every account.
func ReadConfinement(check *tiers.Checker, account *string) string {
	if account == nil {
		return ""
	}
	check.AccountID(*account)
	return *account
}

// Settings converts the settings, with every one given.
func Settings(s *tiers.Settings) *adminv1.Settings {
	return &adminv1.Settings{
		Shadow: new(s.Shadow), DefaultPlan: new(s.DefaultPlan), DefaultProduct: new(s.DefaultProduct), Message: new(s.Message), DocUrl: new(s.DocURL),
		TimeZone: new(s.TimeZone), SlotLifetimeSeconds: new(int32(s.SlotLifetime.Seconds())), Ipv6Prefix: new(int32(s.IPv6Prefix)),
	}
}

// Notices converts the notices of a write.
func Notices(notices []tiers.Notice) []*adminv1.Notice {
	return Each(notices, func(n tiers.Notice) *adminv1.Notice {
		return &adminv1.Notice{Kind: adminv1.NoticeKind(n.Kind), Message: n.Message, From: Timestamp(n.From), Until: Timestamp(n.Until)}
	})
}

// AccountSubject is an account, or nil, as one side of an audit entry.
func AccountSubject(id string, account *tiersv1.Account) *adminv1.Subject {
	if account == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Account{Account: Account(id, account)}}
}

// PlanSubject is AccountSubject for a plan.
func PlanSubject(p *tiers.Plan) *adminv1.Subject {
	if p == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Plan{Plan: Plan(p)}}
}

// TokenSubject is AccountSubject for a token.
func TokenSubject(name string, t *tiersv1.Token) *adminv1.Subject {
	if t == nil {
		return nil
	}
	return &adminv1.Subject{Kind: &adminv1.Subject_Token{Token: Token(name, t)}}
}

// SettingsSubject is AccountSubject for the settings.
func SettingsSubject(s *tiers.Settings) *adminv1.Subject {
	return &adminv1.Subject{Kind: &adminv1.Subject_Settings{Settings: Settings(s)}}
}
