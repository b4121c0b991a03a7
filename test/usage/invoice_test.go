package usage_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func stamp(t *testing.T, text string) *timestamppb.Timestamp { return timestamppb.New(at(t, text)) }

func exported(t *testing.T, replica *harness.Rlsd, request *adminv1.ExportUsageHistoryRequest) string {
	stream, err := replica.Admin().ExportUsageHistory(t.Context(), request)
	require.NoError(t, err)
	defer stream.Close()
	var csv strings.Builder
	for stream.Receive() {
		csv.Write(stream.Msg().GetCsv())
	}
	require.NoError(t, stream.Err())
	return csv.String()
}

// run gives a command to the first replica, and waits until every replica knows of its change.
func (f *fleet) run(command string) string {
	printed := f.replicas[0].Run(f.t, strings.Fields(command)...)
	for _, r := range f.replicas[1:] {
		// The invoice first catches up with etcd.
		exported(f.t, r, &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING, Account: "nobody"})
	}
	return printed
}

// spend makes one call for each cost, at one replica after another.
func (f *fleet) spend(account, meter string, costs ...int) {
	for i, cost := range costs {
		r := f.replicas[i%len(f.replicas)]
		r.Run(f.t, "check", "api", "account="+account, "rlsd.meter="+meter, "--cost", fmt.Sprint(cost), "--listen", r.Address)
	}
}

// requireCSV waits until every replica's history is as given, after its first line.
func (f *fleet) requireCSV(request *adminv1.ExportUsageHistoryRequest, want ...string) {
	f.t.Helper()
	for _, r := range f.replicas {
		require.EventuallyWithT(f.t, func(t *assert.CollectT) {
			assert.Equal(t, want, strings.Fields(exported(f.t, r, request))[1:])
		}, time.Minute, 50*time.Millisecond)
	}
}

func (f *fleet) snapshots() (total float64) {
	for _, r := range f.replicas {
		total += r.Metric(f.t, "rlsd_snapshots_total")
	}
	return total
}

func TestTheInvoiceOutlivesEditsRestartsAndAWrongClock(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) { billTwoMonths(t, startFleet(t, replicas, "2031-01-10 12:00:00")) })
	}
}

func billTwoMonths(t *testing.T, f *fleet) {
	f.run("plan set pro --limit tokens=100/month --overage tokens=20/month")
	f.run("account subscribe acme api pro")
	f.run("account set acme --billing-date 2031-01-17 --time-zone America/Los_Angeles")
	f.run("contract add trying --limit 10/minute")
	f.run("shadow on trying")
	f.spend("trying", "requests", 4, 4, 4, 4, 4)
	f.requireCSV(&adminv1.ExportUsageHistoryRequest{Account: "trying"}, "2031-01-10,trying,8,0,12")

	// A top-up and a reset come after the overage, and do not take it back.
	f.spend("acme", "tokens", 60, 50, 30)
	f.run("contract top-up acme --limit tokens=50/month")
	require.Contains(t, f.run("usage reset acme --meter tokens --window month"), "tokens: 110 in the month\n")
	// In Los Angeles it is still the 16th.
	f.setClock("2031-01-17 07:00:00")
	f.spend("acme", "tokens", 5)
	invoice := &adminv1.ExportUsageHistoryRequest{Account: "acme", By: adminv1.Period_PERIOD_BILLING}
	const january = "acme,tokens,2031-01-01T00:00:00Z,2031-01-17T08:00:00Z,pro,150,115,10,0"
	f.requireCSV(invoice, january)
	// The period's own end chooses its last day, and not the date that it has in UTC.
	f.requireCSV(&adminv1.ExportUsageHistoryRequest{Account: "acme", Meter: "tokens", From: stamp(t, "2031-01-17 07:00:00"), Until: stamp(t, "2031-01-17 08:00:00")},
		"2031-01-16,acme,5,0,0,tokens,0,0")
	f.waitClosed("2031-01-10")

	for _, wrongBy := range []time.Duration{40 * 24 * time.Hour, 8 * time.Hour} {
		before := f.snapshots()
		f.spend("bystander", "requests", 1)
		f.clock.Jump(t, wrongBy)
		f.run("plan set other --limit 1/day --rank " + fmt.Sprint(int(wrongBy.Hours())))
		if wrongBy > 24*time.Hour {
			harness.WaitFor(t, "a snapshot under the wrong clock", func() bool { return f.snapshots() > before })
		}
		f.clock.Jump(t, 0)
		f.requireCSV(invoice, january)
	}

	// The month ends while no replica runs. The plan is edited at once, and the replica that did so is killed.
	for _, r := range f.replicas {
		r.Stop(t)
	}
	f.setClock("2031-01-17 08:00:05")
	f.replicas[0].Start(t)
	f.replicas[0].Run(t, "plan", "set", "pro", "--limit", "tokens=7/month")
	f.replicas[0].Kill()
	for _, r := range f.replicas {
		r.Start(t)
	}
	f.spend("acme", "tokens", 3, 3, 3)
	f.requireCSV(invoice, january, "acme,tokens,2031-01-17T08:00:00Z,2031-02-17T08:00:00Z,pro,7,9,2,0")
	f.requireCSV(&adminv1.ExportUsageHistoryRequest{Account: "acme", Meter: "tokens"},
		"2031-01-10,acme,110,1,0,tokens,10,0", "2031-01-16,acme,5,0,0,tokens,0,0", "2031-01-17,acme,9,0,0,tokens,2,0")

	var printed struct {
		Periods []struct{ Account, Admitted string }
	}
	require.NoError(t, json.Unmarshal([]byte(f.run("usage history --by period -o json")), &printed))
	require.Equal(t, "[{acme 115} {acme 9} {bystander 2} {trying 8}]", fmt.Sprint(printed.Periods))
}

func TestAnyReplicaGivesTheNextPageOfTheInvoice(t *testing.T) {
	f := startFleet(t, 3, "2031-01-10 12:00:00")
	var want []string
	// The second round of accounts falls between those that the replicas have already listed.
	for _, accounts := range [][]string{{"b", "d", "f"}, {"a", "c", "e", "g"}} {
		for _, account := range accounts {
			f.run("contract add " + account + " --limit tokens=9/minute")
			f.spend(account, "requests", 1)
			f.spend(account, "tokens", 2)
			want = append(want, account+" requests 1", account+" tokens 2")
		}
		slices.Sort(want)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			var listed []string
			request := &adminv1.GetUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING, PageSize: 3}
			for i := 0; i == 0 || request.PageToken != ""; i++ {
				page, err := f.replicas[i%len(f.replicas)].Admin().GetUsageHistory(t.Context(), request)
				require.NoError(c, err)
				for _, row := range page.GetPeriods() {
					listed = append(listed, fmt.Sprint(row.Account, " ", row.Meter, " ", row.Admitted))
				}
				request.PageToken = page.NextPageToken
			}
			assert.Equal(c, want, listed)
		}, time.Minute, 50*time.Millisecond)
	}
}
