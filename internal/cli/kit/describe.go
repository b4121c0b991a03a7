package kit

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/tiers"
)

func FormatTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
}

// LimitCells are the minute, hour and day, as adjacent cells of a row.
func LimitCells(limits *adminv1.Limits) Cells {
	return Cells{adminmsg.FormatLimit(limits.GetPerMinute()), adminmsg.FormatLimit(limits.GetPerHour()), adminmsg.FormatLimit(limits.GetPerDay())}
}

func CountCells(counts *adminv1.Counts) Cells {
	return Cells{counts.GetMinute(), counts.GetHour(), counts.GetDay()}
}

func DescribeLimits(limits *adminv1.Limits) string {
	return fmt.Sprintf("%s a minute, %s an hour, %s a day", LimitCells(limits)...)
}

// DescribeSource answers "why this limit?" in a few words.
func DescribeSource(inForce *adminv1.InForce) string {
	switch inForce.GetSource() {
	case adminv1.Source_SOURCE_CONTRACT:
		return "contract " + inForce.GetContract().GetId()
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
	}
	return o.Print(result, asTable)
}

// ShowSecret leaves a new secret alone on standard output. A dry run has none.
func (o *Output) ShowSecret(t *Table, what, secret string) {
	o.Remark("Created %s. It is shown only this once.", what)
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
		after := change.GetAfter()
		if change.GetCreated() {
			t.Line("Created account %s.", after.GetAccount().GetId())
		}
		if change.GetChanged() {
			t.Line(format, args...)
		} else {
			t.Line("Nothing to change: account %s is already as asked.", after.GetAccount().GetId())
		}
		t.Row("In force:", DescribeInForce(after.GetInForce()))
		OutlookRows(t, after)
	})
}

// OutlookRows add what else a reader of an account's limits should know.
func OutlookRows(t *Table, view *adminv1.AccountView) {
	if next := view.GetNextChange(); next != nil {
		t.Row("Next change:", FormatTime(next.GetAt())+", to "+DescribeInForce(next))
	}
	if view.GetInForce().GetEnterpriseWithoutContract() {
		t.Row("Warning:", "on the enterprise plan with no contract in force, so its fallback limits apply; see 'rlsd contract add'")
	}
	if view.GetInForce().GetShadow() {
		t.Row("Shadow mode:", "on; requests over the limit pass")
	}
}
