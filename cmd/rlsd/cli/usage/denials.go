package usage

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

// denialLines says why an account's requests were denied lately.
func denialLines(t *kit.Table, usage *adminv1.Usage) {
	for _, cause := range usage.GetRecentDenials() {
		t.Line("%s", cause.GetExplanation())
	}
	silentLine(t, usage.GetSilentReplicas())
}

// throttledRows has a row for each account, with all its causes and the time at which the last of them ends.
func throttledRows(t *kit.Table, response *adminv1.TopUsageResponse) {
	t.Row("ACCOUNT", "PLAN", "DENIED IN 15 MIN", "UNTIL", "CAUSE")
	for _, ranked := range response.GetAccounts() {
		causes := ranked.GetRecentDenials()
		labels := adminmsg.Each(causes, (*adminv1.RecentDenials).GetLabel)
		t.Row(ranked.GetAccount(), ranked.GetPlan(), adminmsg.DenialCount(causes), endOf(causes), strings.Join(labels, "; "))
	}
	silentLine(t, response.GetSilentReplicas())
}

func endOf(causes []*adminv1.RecentDenials) string {
	var last int64
	for _, cause := range causes {
		if cause.GetOngoing() && cause.GetUntil() == nil {
			return "further notice"
		}
		last = max(last, cause.GetUntil().GetSeconds())
	}
	if last == 0 {
		return "ended"
	}
	return time.Unix(last, 0).UTC().Format(time.RFC3339)
}

func silentLine(t *kit.Table, silent int32) {
	if silent > 0 {
		t.Line("%s did not answer, so some recent denials may be missing.", english.Plural(int(silent), "replica", ""))
	}
}
