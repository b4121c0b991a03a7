package throttling

import (
	"fmt"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/internal/quota"
)

// label is the cause in a few words.
func (f *finding) label() string {
	switch {
	case f.cause == adminv1.DenialCause_DENIAL_CAUSE_SUSPENSION:
		return "suspension"
	case f.key != "":
		return fmt.Sprintf("key %s: %s", f.key, f.Limit.Words())
	case f.rule != nil:
		return fmt.Sprintf("rule %s: %s", f.rule.Label(), f.Limit.Words())
	case f.ByRule():
		return "a former rule: " + f.Limit.Words()
	}
	return f.Limit.Words()
}

// explanation is for the customer. Its times are absolute, so that it is still true when it is read.
// It leaves out the reason for a suspension, which staff wrote for each other.
func (f *finding) explanation() string {
	denied := quota.AmountWords(f.Count) + " requests were"
	if f.Count == 1 {
		denied = "1 request was"
	}
	return fmt.Sprintf("In the last %d minutes, %s denied %s, most recently at %s. %s", denials.Minutes, denied, f.because(), timeWords(f.Last), f.outlook())
}

func (f *finding) because() string {
	switch {
	case f.cause == adminv1.DenialCause_DENIAL_CAUSE_SUSPENSION:
		return "because the account was suspended"
	case f.key != "":
		return fmt.Sprintf("by the limit of %s on the API key %s", f.Limit.Words(), f.key)
	case f.rule != nil:
		return fmt.Sprintf("by the limit of %s under the rule %s", f.Limit.Words(), f.rule.Label())
	case f.ByRule():
		return fmt.Sprintf("by the limit of %s under a rule that has been removed", f.Limit.Words())
	}
	return "by the account's limit of " + f.Limit.Words()
}

func (f *finding) outlook() string {
	switch {
	case !f.ongoing:
		return "That has ended."
	case f.cause == adminv1.DenialCause_DENIAL_CAUSE_SUSPENSION:
		return "That goes on until the account is resumed."
	case f.limitNow.Enforced() == 0:
		return "The limit is 0, so waiting does not help."
	case f.Cost > f.limitNow.Enforced():
		return fmt.Sprintf("The last one cost %s, which is more than the whole limit, so waiting does not help.", quota.AmountWords(f.Cost))
	case f.until == 0:
		return "That goes on until a request in flight ends."
	case f.remaining > 0:
		return fmt.Sprintf("The last one cost %s, with only %s left. That goes on until %s.", quota.AmountWords(f.Cost), quota.AmountWords(f.remaining), timeWords(f.until))
	}
	return "That goes on until " + timeWords(f.until) + "."
}

func timeWords(second int64) string {
	return time.Unix(second, 0).UTC().Format("15:04:05 UTC on 2 January 2006")
}
