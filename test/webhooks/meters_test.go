package webhooks_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

func TestAlertsNameTheirMeterAndNoCutOffIsSilent(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			alertOnMeters(t, replicas)
		})
	}
}

func alertOnMeters(t *testing.T, count int) {
	etcd := harness.StartEtcd(t, 1)
	var replicas []*harness.Rlsd
	for range count {
		r, _ := replicatest.Start(t, etcd, func() time.Time { return time.Date(2031, 3, 20, 12, 0, 0, 0, time.UTC) })
		replicas = append(replicas, r)
	}
	run := func(command string) string { return strings.TrimSpace(replicas[0].Run(t, strings.Fields(command)...)) }
	rec := addReceiver(t, replicas[0], answering(http.StatusOK), "--at", "50,100")
	run("contract add costly --limit 100/day --limit unlimited/minute")
	run("contract add llm --limit tokens=100/month --overage tokens=20/month")
	run("account set llm --billing-date 2031-01-17 --time-zone Asia/Tokyo")
	key := run("key create llm --limit 1/day")
	run("contract add last --limit 1/day")
	for _, r := range replicas {
		harness.WaitFor(t, "every replica to be current", func() bool {
			return r.Metric(t, "rlsd_cluster_owners") == float64(count) && r.Metric(t, "rlsd_registered_accounts") == 3
		})
	}
	calls := 0
	spend := func(entries string, costs ...int) {
		for _, cost := range costs {
			calls++
			run(fmt.Sprint("check api ", entries, " --cost ", cost, " --listen ", replicas[calls%count].Address))
		}
	}
	var want []string
	requireNew := func(events ...string) []delivery {
		t.Helper()
		want = append(want, events...)
		var got []string
		delivered := rec.events(t, len(want))
		for _, event := range delivered {
			d := event.Data
			got = append(got, fmt.Sprint(d["account"], " ", d["meter"], " ", d["window"], " ", d["percent"], "% ", d["used"], "/", d["limit"], " ", d["cut_off"]))
		}
		require.ElementsMatch(t, want, got)
		return delivered
	}

	spend("account=costly", 35, 35, 35, 35)
	events := requireNew("costly requests day 50% 70/100 false", "costly requests day 70% 70/100 true")
	require.Equal(t, "Account `costly` has had a call denied by its limit for the day (20 Mar 2031): 70 of 100 requests.", events[0].Text)

	// The shares are of what is included, and only the end of the overage is a cut-off.
	spend("account=llm rlsd.meter=tokens", 50, 50, 20, 1)
	events = requireNew("llm tokens month 50% 50/100 false", "llm tokens month 100% 100/100 false", "llm tokens month 120% 120/100 true")
	require.Equal(t, "Account `llm` has reached 100% of its limit for the month (1 Mar 2031 to 16 Apr 2031): 100 of 100 tokens. The overage allowed is 20.", events[3].Text)
	require.Subset(t, events[3].Data, map[string]any{"from": "2031-03-01T00:00:00Z", "resets": "2031-04-16T15:00:00Z"})

	for range 2 {
		run("usage reset llm --meter tokens --window month")
		spend("account=llm rlsd.meter=tokens", 60)
		requireNew("llm tokens month 50% 60/100 false")
	}

	// Being denied at a hard limit adds nothing to having reached it.
	spend("rlsd.key="+key, 1, 1)
	events = requireNew("llm requests day 50% 1/1 false", "llm requests day 100% 1/1 true")
	require.Regexp(t, "^Key `k-\\w+` of account `llm` has reached", events[len(events)-1].Text)
	rec.waitForStatus(t, replicas[0], "ok", 0)
	requireNew()
}
