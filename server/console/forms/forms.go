// Package forms defines each change that the console offers: its fields, how
// they are read, the call that makes it, and its review. It knows no HTTP.
package forms

import (
	"context"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// Form is one kind of change.
type Form struct {
	// Name is the path.
	Name, Title, Intro, Save string
	// Drastic marks what takes something away.
	Drastic bool
	// Done is what the next page says once the change is saved.
	Done  string
	About Topic
	// NewFields gives the fields with their first values.
	NewFields func(Subject) []Field
	// Prepare reads the fields. The call that it returns is made only if they have no fault.
	Prepare func(*Input) Send
}

// API is the admin API, called as the user.
type API = adminv1connect.AdminServiceClient

// Send makes a form's change, or its dry run.
type Send func(context.Context, API) (Result, error)

// Role is the least that the admin API accepts the form's change from.
func (f *Form) Role() adminv1.Role {
	if f.About.IsOfService() {
		return adminv1.Role_ROLE_ADMIN
	}
	return adminv1.Role_ROLE_EDITOR
}

// All lists the forms.
func All() []*Form {
	return slices.Concat(accountForms(), contractForms(), subscriptionForms(), keyForms(), serviceForms(), webhookForms())
}

// DoneText is the Done of the form with this name, if there is one.
func DoneText(name string) string {
	for _, form := range All() {
		if form.Name == name {
			return form.Done
		}
	}
	return ""
}
