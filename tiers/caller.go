package tiers

import (
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// No named token may take these names, so that the audit trail cannot mislead.
const (
	// RootName is the actor of the token that the service is started with.
	RootName   = "root"
	upkeepName = "rlsd"
)

// Caller is who makes a request.
type Caller struct {
	Name string
	Role adminv1.Role
}

type callerKey struct{}

// WithCaller names the actor of the writes made under the returned context.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns what WithCaller set, or a caller with no name and no role.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Need refuses a caller whose role is below the given one.
func (c Caller) Need(role adminv1.Role, purpose string) error {
	if c.Role >= role {
		return nil
	}
	return fail(ErrForbidden, "%s needs the %s role, and the token %q has the %s role", purpose, EnumWord(role), c.Name, EnumWord(c.Role))
}
