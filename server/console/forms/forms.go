// Package forms defines each change that the console offers: its fields, how
// they are read, the call that makes it, and its review. It knows no HTTP.
package forms

import (
	"context"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// Form is one kind of change.
type Form struct {
	// Name is the path.
	Name, Title, Intro, Save string
	// Drastic marks what takes something away.
	Drastic bool
	// Done is what the account's page says afterwards.
	Done  string
	About Topic
	// NewFields gives the fields with their first values.
	NewFields func(Subject) []Field
	// Prepare reads the fields. Its call is made only if they have no fault.
	Prepare func(*Input) Call
}

// API is the admin API, called as the user.
type API = adminv1connect.AdminServiceClient

// Call makes a form's change, or its dry run.
type Call func(context.Context, API) (Outcome, error)

// All lists the forms.
func All() []*Form {
	return []*Form{
		addContractForm(), boostForm(), editContractForm(), renewContractForm(), endContractForm(),
		subscribeForm(), editSubscriptionForm(), endSubscriptionForm(), unsubscribeForm(),
		suspendForm(), resumeForm(), resetForm(), createKeyForm(), revokeKeyForm(), dayPassForm(),
	}
}
