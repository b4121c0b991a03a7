package limiter

import (
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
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
	// Statuses has one element for each descriptor.
	Statuses []Status

	// KeyOwner is the account whose API key the call had.
	KeyOwner string
	// Account and Plan are those of the account with the least room, if the call had any.
	Account, Plan string

	// Windows are what the client should hear about: those of the rule that
	// denied, else the account's. Binding is the one with the longest wait on a
	// denial, else the one with the least remaining.
	Windows []Window
	Binding Window

	// Spent is the window that denied, or would have but for shadow mode. Its
	// Reset is the wait until the same request would pass.
	Spent Window
	// Rule names the rule that Spent belongs to. It is empty for an account's quota.
	Rule string

	// Metadata is that of the rules that had room, or nil. It is read-only.
	Metadata *structpb.Struct
	// Settings word the errors.
	Settings *tiers.Settings
	// Now is the Unix second from which resets count.
	Now int64
}

// Window is the state of one limit.
type Window struct {
	Span meter.Span
	// Limit and Remaining may be meter.Unlimited.
	Limit, Used, Remaining int64
	// Reset is the seconds until the window frees quota.
	Reset int64
}

// Limited reports whether the window can ever deny.
func (w *Window) Limited() bool { return w.Limit != meter.Unlimited }

// Status is what became of one descriptor.
type Status struct {
	// Over is set if the descriptor did not fit, and shadow mode did not excuse that.
	Over bool
	// Exempt is set if the descriptor matched an unlimited rule and names no account.
	Exempt bool
	// Metered is set if a limit applies. Window is then the one that binds, and
	// Name is the rule's name for it, or the unit of an account's window.
	Metered bool
	Window  Window
	Name    string
}
