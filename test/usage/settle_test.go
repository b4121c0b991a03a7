package usage_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func (f *fleet) applyReservingRule() {
	rules := filepath.Join(f.t.TempDir(), "api.yaml")
	require.NoError(f.t, os.WriteFile(rules, []byte("{domain: api, descriptors: [{key: rlsd.endpoint, value: POST /chat, reserve: {tokens: 20}}]}"), 0o600))
	f.run("rules apply " + rules)
}

// reserve makes a request that reserves 20 tokens, and returns its ticket.
func (f *fleet) reserve(account string) string {
	var report struct{ Calls []struct{ Ticket string } }
	r := f.replicas[0]
	printed := r.Run(f.t, "check", "api", "account="+account, "--endpoint", "POST /chat", "--listen", r.Address, "-o", "json")
	require.NoError(f.t, json.Unmarshal([]byte(printed), &report))
	return report.Calls[0].Ticket
}

// settle reports a cost to every replica, so all reports but the first are repeats.
func (f *fleet) settle(ticket, cost string) {
	for _, r := range f.replicas {
		r.Run(f.t, "check", "api", "rlsd.ticket="+ticket, "rlsd.cost="+cost, "--listen", r.Address)
	}
}

func TestACostSettledAfterItsPeriodIsBilledByThatPeriodsLimits(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) { settleAfterNewYear(t, startFleet(t, replicas, "2030-12-31 23:00:00")) })
	}
}

func settleAfterNewYear(t *testing.T, f *fleet) {
	f.applyReservingRule()
	f.run("settings set --slot-lifetime 1h")
	const sold = " --limit tokens=100/month --overage tokens=50/month"
	f.run("plan set pro" + sold)
	f.run("account subscribe edited api pro")
	f.run("contract add more" + sold + " --limit tokens=110/year --overage tokens=50/year --until 2030-12-31")
	f.run("contract add less" + sold)
	// This account's plan is edited too, but not in the limit that the account tops up.
	f.run("plan set extras --limit cents=5/month --overage cents=5/month")
	f.run("account subscribe topped api extras")
	f.run("contract add topped" + sold)
	f.run("plan set capped" + sold)
	f.run("account subscribe lowered api capped")
	f.run("contract add unreserved --limit cents=5/month --overage cents=50/month")
	f.setClock("2030-12-31 23:40:00")
	for _, account := range []string{"edited", "more", "less", "topped"} {
		f.spend(account, "tokens", 50)
	}
	tickets := map[string]string{"more, again": f.reserve("more")}
	for _, account := range []string{"edited", "more", "less", "topped", "unreserved"} {
		tickets[account] = f.reserve(account)
	}
	f.spend("less", "tokens", 45)
	f.spend("unreserved", "cents", 3)
	f.run("contract top-up topped --limit tokens=10/month")

	// Estimates that were billed as overage are given back, though the overage no longer allows them.
	f.spend("lowered", "tokens", 100)
	first, second := f.reserve("lowered"), f.reserve("lowered")
	f.run("plan set capped --overage tokens=25/month")
	f.settle(first, "tokens=3")
	f.settle(second, "tokens=4")

	f.setClock("2031-01-01 00:05:00")
	f.run("plan set pro --limit tokens=7/month")
	f.run("plan set extras --limit cents=9/month --overage cents=9/month")
	f.spend("less", "tokens", 101)
	f.settle(tickets["more"], "tokens=35")

	// What the year had used must outlive both the snapshot that closes its last day, and a restart.
	f.waitClosed("2030-12-31")
	for _, r := range f.replicas {
		r.Stop(t)
	}
	for _, r := range f.replicas {
		r.Start(t)
	}
	f.settle(tickets["more, again"], "tokens=35")
	f.settle(tickets["less"], "tokens=10")
	f.settle(tickets["edited"], "tokens=60")
	f.settle(tickets["topped"], "tokens=65")
	f.settle(tickets["unreserved"], "cents=6")

	const (
		year     = ",2030-01-01T00:00:00Z,2031-01-01T00:00:00Z,"
		december = ",2030-12-01T00:00:00Z,2031-01-01T00:00:00Z,"
		january  = ",2031-01-01T00:00:00Z,2031-02-01T00:00:00Z,"
	)
	invoice := func(account, meter string) *adminv1.ExportUsageHistoryRequest {
		return &adminv1.ExportUsageHistoryRequest{Account: account, Meter: meter, By: adminv1.Period_PERIOD_BILLING}
	}
	f.requireCSV(invoice("more", "tokens"), "more,tokens"+year+"launch,110,120,10,0", "more,tokens"+december+"launch,100,120,20,0")
	f.requireCSV(invoice("less", "tokens"), "less,tokens"+december+"launch,100,105,5,0", "less,tokens"+january+"launch,100,101,1,0")
	f.requireCSV(invoice("edited", "tokens"), "edited,tokens"+december+"pro,100,110,10,0", "edited,tokens"+january+"pro,7,0,0,0")
	f.requireCSV(invoice("topped", "tokens"), "topped,tokens"+december+"extras,110,115,5,0", "topped,tokens"+january+"extras,100,0,0,0")
	f.requireCSV(invoice("lowered", "tokens"), "lowered,tokens"+december+"capped,100,107,7,0", "lowered,tokens"+january+"capped,100,0,0,0")
	f.requireCSV(invoice("unreserved", "cents"), "unreserved,cents"+december+"launch,5,9,4,0", "unreserved,cents"+january+"launch,5,0,0,0")
}

func TestACostSettledAfterAResetIsBilledByTheUsageBeforeIt(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			f := startFleet(t, replicas, "2030-12-10 12:00:00")
			f.applyReservingRule()
			f.run("contract add acme --limit tokens=100/month --overage tokens=50/month")
			f.spend("acme", "tokens", 80)
			ticket := f.reserve("acme")
			f.spend("acme", "tokens", 30)
			f.run("usage reset acme")
			f.spend("acme", "tokens", 60)
			f.settle(ticket, "tokens=5")
			f.spend("acme", "tokens", 42)

			// There were 115 tokens before the reset and 102 after it.
			f.requireCSV(&adminv1.ExportUsageHistoryRequest{Account: "acme", Meter: "tokens", By: adminv1.Period_PERIOD_BILLING},
				"acme,tokens,2030-12-01T00:00:00Z,2031-01-01T00:00:00Z,launch,100,217,17,0")
		})
	}
}
