package console

import (
	"math"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

// outcome is what a form's call did, or would do. Each form sets its own parts.
type outcome struct {
	Change  *adminv1.AccountChange
	Cleared *usage
	Pass    *adminv1.InForce
	Account string
	Key     *adminv1.Key
	Secret  string
}

func changed(response interface{ GetChange() *adminv1.AccountChange }, err error) (outcome, error) {
	return outcome{Change: response.GetChange()}, err
}

// review sets a dry run's before and after side by side.
type review struct {
	outcome
	Limits         []limitChange
	Removed, Added []term
}

type limitChange struct {
	Window        meter.Window
	Before, After *structpb.Value
	// Direction is "raised", "lowered" or empty.
	Direction string
}

func newReview(result outcome) *review {
	r := &review{outcome: result}
	if result.Change == nil {
		return r
	}
	before, after := result.Change.Before, result.Change.After
	for window := meter.Minute; window <= meter.Day; window++ {
		change := limitChange{Window: window, Before: perWindow(before.InForce.Limits)[window-meter.Minute], After: perWindow(after.InForce.Limits)[window-meter.Minute]}
		if was, will := size(change.Before), size(change.After); will > was {
			change.Direction = "raised"
		} else if will < was {
			change.Direction = "lowered"
		}
		r.Limits = append(r.Limits, change)
	}
	r.Removed, r.Added = without(termsOf(before), termsOf(after)), without(termsOf(after), termsOf(before))
	return r
}

func size(limit *structpb.Value) int64 {
	if number, ok := finite(limit); ok {
		return number
	}
	return math.MaxInt64
}

func without(terms, others []term) []term {
	return slices.DeleteFunc(terms, func(t term) bool { return slices.ContainsFunc(others, t.equal) })
}
