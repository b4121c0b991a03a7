package tiers

import (
	"context"
	"fmt"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// No named token may take these names, so that the audit trail cannot mislead.
const (
	// RootName is the actor of the token that the service is started with.
	RootName = "root"
	// UpkeepName is the actor of the writes that rlsd makes by itself.
	UpkeepName = "rlsd"
)

// Role is what a token may do.
type Role = tiersv1.Role

// Each of the first three roles includes those before it. Keys is a part of Editor.
const (
	Viewer = tiersv1.Role_ROLE_VIEWER
	Editor = tiersv1.Role_ROLE_EDITOR
	Admin  = tiersv1.Role_ROLE_ADMIN
	Keys   = tiersv1.Role_ROLE_KEYS
)

// MaxTokens is how many named tokens there may be.
const MaxTokens = 1000

// Caller is who makes a request.
type Caller struct {
	Name string
	Role Role
	// Account is the one account that the caller is confined to, if any.
	Account string
	// Person marks someone who signed in to the console with the company's login, and so has no token.
	Person bool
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

// Includes reports whether one role may do all that another may.
func Includes(role, other Role) bool {
	if role == Keys || other == Keys {
		return role == other || role == Editor || role == Admin
	}
	return role >= other
}

// Need refuses a caller whose role does not include the given one.
func (c Caller) Need(role Role, purpose string) error {
	if Includes(c.Role, role) {
		return nil
	}
	word := func(role Role) string { return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_")) }
	return Fail(ErrForbidden, "%s needs the %s role, and %s has the %s role", purpose, word(role), c, word(c.Role))
}

func (c Caller) String() string {
	if c.Person {
		return c.Name
	}
	return fmt.Sprintf("the token %q", c.Name)
}

// Token checks a token that would stand beside so many others.
func (c *Checker) Token(name string, token *tiersv1.Token, others int) {
	c.Name("name", name)
	if strings.EqualFold(name, RootName) || strings.EqualFold(name, UpkeepName) {
		c.Fault("name", "%q is reserved: choose another name", name)
	}
	if token.Role < Viewer || token.Role > Keys {
		c.Fault("role", "choose viewer, keys, editor or admin")
	}
	if token.Account != "" && token.Role != Viewer && token.Role != Keys {
		c.Fault("account", "only a token with the viewer or the keys role can be confined to an account")
	}
	if others >= MaxTokens {
		c.Fault("name", "there are already %d tokens, which is the most: revoke one", MaxTokens)
	}
}
