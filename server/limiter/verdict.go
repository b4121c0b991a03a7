package limiter

import (
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

// Outcome is what the gateway should do with the client's request.
type Outcome uint8

const (
	// Allowed lets the request pass.
	Allowed Outcome = iota
	// RateLimited denies it for want of quota.
	RateLimited
	// Unauthorized denies it because its API key is missing or not in force.
	Unauthorized
	// Suspended denies it because its account is suspended.
	Suspended
)

// Verdict answers a Call.
type Verdict struct {
	Outcome Outcome
	// ShadowDenied is set where only shadow mode let the request pass.
	ShadowDenied bool
	// Cause is the limit that denied, or would have but for shadow mode.
	Cause Cause
	// Statuses has one element for each descriptor.
	Statuses []DescriptorStatus

	// KeyOwner is the account whose API key the call had, and KeyID is that key's id.
	KeyOwner, KeyID string
	// Account and Plan are those of the account with the least remaining, if the call named any.
	Account, Plan string

	// Limits are what the client should hear about: those of the rule that denied, else those
	// of the account and the key on the meters that the call uses. The tightest counter's come first.
	Limits []LimitState
	// Periods place the days, months and years of Limits.
	Periods *quota.Periods

	// Ticket is set if the request holds a reserved cost or a slot.
	Ticket string
	// Metadata is that of the rules that were not spent, or nil. It is read-only.
	Metadata *structpb.Struct
	// Settings word the errors.
	Settings *tiers.Settings
	// Now is the Unix second from which resets count.
	Now int64
}

// clearOutcome is for a request that is over, so that there is nothing left to deny or to approve.
func (v *Verdict) clearOutcome() {
	*v = Verdict{Statuses: v.Statuses, Limits: v.Limits, Settings: v.Settings, Now: v.Now}
}

// Cause is why a call was denied.
type Cause struct {
	Limit quota.Limit
	// Counter is the key of the counter that the call did not fit, and Cost is what the call needed of it.
	Counter string
	Cost    int64
	// Rule is set if the limit is a rule's, and KeyID if it is an API key's.
	Rule  *rules.Rule
	KeyID string
	// Wait is the seconds until the same call would pass.
	Wait int64
}

// LimitState is a limit with its usage. The meter of a rule's limit is quota.Requests.
type LimitState struct {
	quota.Limit
	// Remaining includes any overage, and may be quota.Unlimited.
	Used, Remaining int64
	// Reset is the seconds until the window frees quota.
	Reset int64
	// OfKey is set if the limit is the API key's own.
	OfKey bool
	// Binding marks one limit of each counter: that with the longest wait on a denial, else that with the least remaining.
	Binding bool
}

// Name is what clients know the limit by, such as "minute", "tokens/month" or "key:day".
func (s *LimitState) Name() string {
	name := s.Window.String()
	if s.Meter != quota.Requests {
		name = s.Meter + "/" + name
	}
	if s.OfKey {
		name = "key:" + name
	}
	return name
}

// DescriptorStatus is what became of one descriptor.
type DescriptorStatus struct {
	// Over is set if the descriptor did not fit, and shadow mode did not excuse that.
	Over bool
	// Exempt is set if the descriptor matched an unlimited rule and has no counter.
	Exempt bool
	// Metered is set if a limit applies. State is then that of the tightest limit,
	// and Name is the rule's name for it, or else State's.
	Metered bool
	State   LimitState
	Name    string
}
