package kit

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// FormatTime is empty for no time.
func FormatTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
}

// DescribeSource answers "why this limit?" in a few words.
func DescribeSource(inForce *adminv1.InForce) string {
	source := describeBase(inForce)
	for _, boost := range inForce.GetBoosts() {
		source += ", raised by boost " + boost.GetId()
	}
	if slices.ContainsFunc(inForce.GetSources(), func(limit *adminv1.LimitInForce) bool { return limit.GetToppedUp() != nil }) {
		source += ", with top-ups"
	}
	if inForce.GetSuspended() {
		return "suspended; once resumed, " + source
	}
	return source
}

func describeBase(inForce *adminv1.InForce) string {
	switch inForce.GetSource() {
	case adminv1.Source_SOURCE_CONTRACT:
		return describeContracts(inForce)
	case adminv1.Source_SOURCE_SUBSCRIPTION:
		kind := "subscription"
		if inForce.GetSubscription().GetTrial() {
			kind = "trial"
		}
		return fmt.Sprintf("plan %s, by the %s %s", inForce.GetPlan(), inForce.GetSubscription().GetProduct(), kind)
	default:
		return "plan " + inForce.GetPlan() + ", the default"
	}
}

// describeContracts names each contract that gives a limit, and the plan if any is left to it.
func describeContracts(inForce *adminv1.InForce) string {
	origins := []string{"contract " + inForce.GetContract().GetId()}
	for _, limit := range inForce.GetSources() {
		if origin := DescribeOrigin(inForce, limit); !slices.Contains(origins, origin) {
			origins = append(origins, origin)
		}
	}
	return strings.Join(origins, " and ")
}

// DescribeOrigin names the contract or the plan that one limit comes from.
func DescribeOrigin(inForce *adminv1.InForce, limit *adminv1.LimitInForce) string {
	if limit.GetContract() != "" {
		return "contract " + limit.GetContract()
	}
	return "plan " + inForce.GetPlan()
}

// DescribeInForce gives the limits and their source.
func DescribeInForce(inForce *adminv1.InForce) string {
	return DescribeLimits(inForce.GetLimits()) + " (" + DescribeSource(inForce) + ")"
}

func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func OnOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// PrintWrite prints the result of a write, marked if it was only a dry run.
func (o *Output) PrintWrite(write WriteFlags, result proto.Message, asTable func(*Table)) error {
	if write.DryRun {
		o.Remark("Dry run: nothing was changed. This is what would happen.")
		if write.madeUpID {
			o.Remark("A new id follows from the request id. To get the one shown here, add --request-id %s.", write.requestID)
		}
	}
	return o.Print(result, asTable)
}

// ShowSecret leaves a new secret alone on standard output. A dry run has none.
func (o *Output) ShowSecret(t *Table, what, secret string) {
	o.Remark("Created %s. Its secret is shown only this once.", what)
	if secret != "" {
		t.Line("%s", secret)
	}
}

type accountWrite interface {
	proto.Message
	GetChange() *adminv1.AccountChange
}

// PrintChange says what a write did to an account, and which limits follow.
func (o *Output) PrintChange(write WriteFlags, result accountWrite, format string, args ...any) error {
	return o.PrintWrite(write, result, func(t *Table) {
		change := result.GetChange()
		ChangeHeading(t, change, format, args...)
		t.Row("In force:", DescribeInForce(change.GetAfter().GetInForce()))
		OutlookRows(t, change.GetAfter())
		NoticeRows(t, change.GetNotices())
	})
}

// ChangeHeading says what a write did, or that it found nothing to do.
func ChangeHeading(t *Table, change *adminv1.AccountChange, format string, args ...any) {
	account := change.GetAfter().GetAccount().GetId()
	if change.GetCreated() {
		t.Line("Created account %s.", account)
	}
	if change.GetChanged() {
		t.Line(format, args...)
	} else {
		t.Line("Nothing to change: account %s is already as asked.", account)
	}
}

// NoticeRows tell the author of a write what it may not have meant.
func NoticeRows(t *Table, notices []*adminv1.Notice) {
	for _, notice := range notices {
		t.Row("Notice:", notice.GetMessage())
	}
}

// describeNext keeps a line readable for an account with many meters, by naming only the limits that change.
func describeNext(present, next *adminv1.InForce) string {
	before, after := adminmsg.LimitsOf(present.GetLimits()), adminmsg.LimitsOf(next.GetLimits())
	var changed []string
	for _, limit := range before.With(after...) {
		was, _ := before.Find(limit.Meter, limit.Window)
		if is, _ := after.Find(limit.Meter, limit.Window); is != was {
			changed = append(changed, describeLimit(is))
		}
	}
	if len(changed) == 0 || len(present.GetLimits().GetList())+len(next.GetLimits().GetList()) == 0 {
		return DescribeInForce(next)
	}
	return strings.Join(changed, ", ") + " (" + DescribeSource(next) + ")"
}

// OutlookRows add what else a reader of an account's limits should know.
func OutlookRows(t *Table, view *adminv1.AccountView) {
	if next := view.GetNextChange(); next != nil {
		t.Row("Next change:", FormatTime(next.GetAt())+", to "+describeNext(view.GetInForce(), next))
	}
	if view.GetInForce().GetEnterpriseWithoutContract() {
		t.Row("Warning:", "on the enterprise plan with no contract in force, so its fallback limits apply; see 'rlsd contract add'")
	}
	account := view.GetAccount()
	if view.GetInForce().GetSuspended() {
		t.Row("Suspended:", "every request is refused; see 'rlsd account resume'")
	} else if account.GetSuspendAt() != nil {
		t.Row("Suspension:", "scheduled for "+FormatTime(account.GetSuspendAt())+"; 'rlsd account resume' cancels it")
	}
	if reason := account.GetSuspensionReason(); reason != "" {
		t.Row("Reason:", reason)
	}
	if view.GetInForce().GetShadow() && !view.GetInForce().GetSuspended() {
		t.Row("Shadow mode:", "on; requests over the limit pass")
	}
}
