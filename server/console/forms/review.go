package forms

import (
	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/server/console/view"
)

// Outcome is what a form's call did, or would do. Each form sets its own parts.
type Outcome struct {
	Change  *adminv1.AccountChange
	Cleared *view.Usage
	Pass    *adminv1.InForce
	Account string
	Key     *adminv1.Key
	Secret  string
}

func changed(response interface{ GetChange() *adminv1.AccountChange }, err error) (Outcome, error) {
	return Outcome{Change: response.GetChange()}, err
}

// Review sets a dry run's before and after side by side.
type Review struct {
	Outcome
	Limits         []limitChange
	Removed, Added []view.Term
	// Edited has only the fields that differ.
	Edited []*adminv1.Change
}

type limitChange struct {
	Window        quota.Window
	Before, After *structpb.Value
	// Direction is "raised", "lowered" or empty.
	Direction string
}

func NewReview(result Outcome) *Review {
	r := &Review{Outcome: result}
	if result.Change == nil || result.Key != nil {
		return r
	}
	before, after := result.Change.Before, result.Change.After
	r.Limits = limitChanges(before.InForce.Limits, after.InForce.Limits)
	for _, c := range change.OfAccount(before.Account, after.Account) {
		switch c.Type {
		case change.Added:
			r.Added = append(r.Added, view.FindTerm(after, c.Id))
		case change.Removed:
			r.Removed = append(r.Removed, view.FindTerm(before, c.Id))
		default:
			r.Edited = append(r.Edited, c)
		}
	}
	return r
}

func limitChanges(before, after *adminv1.Limits) (changes []limitChange) {
	for _, window := range adminmsg.UsualWindows() {
		c := limitChange{Window: window, Before: adminmsg.LimitIn(before, window), After: adminmsg.LimitIn(after, window)}
		switch was, will := view.Size(c.Before), view.Size(c.After); {
		case will > was:
			c.Direction = "raised"
		case will < was:
			c.Direction = "lowered"
		case will == quota.Unlimited && view.Optional(window):
			continue
		}
		changes = append(changes, c)
	}
	return changes
}
