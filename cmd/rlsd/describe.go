package main

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func formatTime(moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return tiers.FormatTime(moment.AsTime())
}

// limitCells are the minute, hour and day, as adjacent cells of a row.
func limitCells(limits *adminv1.Limits) cells {
	return cells{tiers.FormatLimit(limits.GetPerMinute()), tiers.FormatLimit(limits.GetPerHour()), tiers.FormatLimit(limits.GetPerDay())}
}

func countCells(counts *adminv1.Counts) cells {
	return cells{counts.GetMinute(), counts.GetHour(), counts.GetDay()}
}

func describeLimits(limits *adminv1.Limits) string {
	return fmt.Sprintf("%s a minute, %s an hour, %s a day", limitCells(limits)...)
}

// describeSource answers "why this limit?" in a few words.
func describeSource(inForce *adminv1.InForce) string {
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

func describeInForce(inForce *adminv1.InForce) string {
	return describeLimits(inForce.GetLimits()) + " (" + describeSource(inForce) + ")"
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

// printWrite prints the result of a write, marked if it was only a dry run.
func (o *output) printWrite(write writeFlags, result proto.Message, asTable func(*table)) error {
	if write.dryRun {
		o.remark("Dry run: nothing was changed. This is what would happen.")
	}
	return o.print(result, asTable)
}

// showSecret leaves a new secret alone on standard output. A dry run has none.
func (o *output) showSecret(t *table, what, secret string) {
	o.remark("Created %s. It is shown only this once.", what)
	if secret != "" {
		t.line("%s", secret)
	}
}

type accountWrite interface {
	proto.Message
	GetChange() *adminv1.AccountChange
}

// printChange says what a write did to an account, and which limits follow.
func (o *output) printChange(write writeFlags, result accountWrite, format string, args ...any) error {
	return o.printWrite(write, result, func(t *table) {
		change := result.GetChange()
		after := change.GetAfter()
		if change.GetCreated() {
			t.line("Created account %s.", after.GetAccount().GetId())
		}
		if change.GetChanged() {
			t.line(format, args...)
		} else {
			t.line("Nothing to change: account %s is already as asked.", after.GetAccount().GetId())
		}
		t.row("In force:", describeInForce(after.GetInForce()))
		outlookRows(t, after)
	})
}

// outlookRows add what else a reader of an account's limits should know.
func outlookRows(t *table, view *adminv1.AccountView) {
	if next := view.GetNextChange(); next != nil {
		t.row("Next change:", formatTime(next.GetAt())+", to "+describeInForce(next))
	}
	if view.GetInForce().GetEnterpriseWithoutContract() {
		t.row("Warning:", "on the enterprise plan with no contract in force, so its fallback limits apply; see 'rlsd contract add'")
	}
	if view.GetInForce().GetShadow() {
		t.row("Shadow mode:", "on; requests over the limit pass")
	}
}
