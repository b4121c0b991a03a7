package kit

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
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

// LimitColumns are the windows that a table of limits shows.
type LimitColumns []quota.Window

// ColumnsFor has the minute, the hour and the day, and any other window that some row limits.
func ColumnsFor[Row any](rows []Row, limitsOf func(Row) *adminv1.Limits) (columns LimitColumns) {
	for _, window := range adminmsg.UsualWindows() {
		limited := func(row Row) bool { return adminmsg.LimitIn(limitsOf(row), window) != nil }
		if window >= quota.Minute && window <= quota.Day || slices.ContainsFunc(rows, limited) {
			columns = append(columns, window)
		}
	}
	return columns
}

// Headings names the columns.
func (c LimitColumns) Headings() Cells {
	return adminmsg.Each(c, func(window quota.Window) any { return strings.ToUpper(window.String()) })
}

// Cells is one row's limits.
func (c LimitColumns) Cells(limits *adminv1.Limits) Cells {
	return adminmsg.Each(c, func(window quota.Window) any { return adminmsg.FormatLimit(adminmsg.LimitIn(limits, window)) })
}

// DescribeLimits names the limits that are given, as in "10 a minute, 600 an hour".
func DescribeLimits(limits *adminv1.Limits) string {
	var parts []string
	for _, window := range adminmsg.UsualWindows() {
		if limit := adminmsg.LimitIn(limits, window); limit != nil {
			parts = append(parts, adminmsg.FormatLimit(limit)+" "+window.Per())
		}
	}
	return strings.Join(parts, ", ")
}

// DescribeSource answers "why this limit?" in a few words.
func DescribeSource(inForce *adminv1.InForce) string {
	source := describeBase(inForce)
	for _, boost := range inForce.GetBoosts() {
		source += ", raised by boost " + boost.GetId()
	}
	if inForce.GetSuspended() {
		return "suspended; once resumed, " + source
	}
	return source
}

func describeBase(inForce *adminv1.InForce) string {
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
		NoticeRows(t, change.GetNotices())
	})
}

// NoticeRows tell the author of a write what it may not have meant.
func NoticeRows(t *Table, notices []*adminv1.Notice) {
	for _, notice := range notices {
		t.Row("Notice:", notice.GetMessage())
	}
}

// OutlookRows add what else a reader of an account's limits should know.
func OutlookRows(t *Table, view *adminv1.AccountView) {
	if next := view.GetNextChange(); next != nil {
		t.Row("Next change:", FormatTime(next.GetAt())+", to "+DescribeInForce(next))
	}
	if view.GetInForce().GetEnterpriseWithoutContract() {
		t.Row("Warning:", "on the enterprise plan with no contract in force, so its fallback limits apply; see 'rlsd contract add'")
	}
	if view.GetInForce().GetSuspended() {
		t.Row("Suspended:", "every request is refused; see 'rlsd account resume'")
	} else if view.GetInForce().GetShadow() {
		t.Row("Shadow mode:", "on; requests over the limit pass")
	}
}
