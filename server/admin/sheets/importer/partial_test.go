package importer_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat"
	. "example.com/rlsd/test/admintest"
)

// These tests show that a file changes only what it says.

const usualHead = "account,per_minute,per_hour,per_day"

// acmeLimitsAt lists the limits of acme on a day, as the commands take them.
func acmeLimitsAt(f *Fixture, date string) string {
	return strings.Join(adminmsg.Each(f.Grant("acme", day(date).AsTime()).Limits, func(limit quota.Limit) string {
		if limit.Overage != 0 {
			return limit.String() + "+" + quota.FormatAmount(limit.Overage)
		}
		return limit.String()
	}), " ")
}

func TestMissingDateColumnLeavesItsDate(t *testing.T) {
	f := Start(t)
	importCSV(f, usualHead+",from,until\nends,500,600,700,,2027-12-31\ndated,500,600,700,2027-01-01,2027-12-31\nfuture,500,600,700,2028-01-01,2028-12-31\n")
	importCSV(f, usualHead+",from\nends,501,600,700,\ndated,501,600,700,2027-01-01\n")
	importCSV(f, usualHead+",until\nfuture,501,600,700,2028-12-31\n")
	const undated = usualHead + "\nends,502,600,700\ndated,502,600,700\nfuture,502,600,700\n"
	require.Equal(t, [3]int32{0, 3, 0}, tally(importCSV(f, undated)))
	require.Equal(t, [3]int32{0, 0, 3}, tally(importCSV(f, undated)))
	for account, want := range map[string][2]int64{"ends": {502, 10}, "dated": {502, 10}, "future": {10, 502}} {
		require.Equal(t, want, [2]int64{f.PerMinute(account), perMinuteAt(f, account, "2028-01-01")}, account)
		require.Len(t, contracts(f, account), 1, account)
	}

	importCSV(f, "account,plan,until\nplan,launch,2027-12-31\n")
	importCSV(f, "account,plan\nplan,growth\n")
	require.Equal(t, [2]int64{50, 10}, [2]int64{f.PerMinute("plan"), perMinuteAt(f, "plan", "2028-01-01")})

	f.Advance(365 * Day)
	require.Equal(t, []string{"ends no effect"}, noticeKinds(importCSV(f, usualHead+"\nends,502,600,700\n")))
	importCSV(f, usualHead+"\nends,503,600,700\n")
	require.Equal(t, [2]int64{502, 503}, [2]int64{perMinuteAt(f, "ends", "2027-06-01"), f.PerMinute("ends")}, "a contract that is over is not rewritten")
}

func TestRowWithNoDatesMustMeanOneTerm(t *testing.T) {
	f := Start(t)
	importCSV(f, usualHead+",from,until\nacme,500,600,700,2027-01-01,2027-12-31\nacme,501,600,700,2028-01-01,2028-12-31\n")
	require.ErrorContains(t, ErrOf(importText(f, usualHead+"\nacme,502,600,700\n", fileformat.CSV)), "this row could mean the contract")
	importCSV(f, usualHead+"\nacme,500,600,700\nacme,502,600,700\n")
	require.Equal(t, [2]int64{500, 502}, [2]int64{f.PerMinute("acme"), perMinuteAt(f, "acme", "2028-01-01")})
}

func TestChangedLimitLeavesTheOthers(t *testing.T) {
	f := Start(t)
	importCSV(f, usualHead+",tokens_per_month,tokens_overage_per_month\nacme,500,6000,70000,900,90\n")
	id := contracts(f, "acme")[0].Id
	Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, Limits: &adminv1.Limits{PerMinute: Limits(999).PerMinute}}))
	for _, step := range [][2]string{
		{usualHead + "\nacme,500,6000,80000", "999/minute 6000/hour 80000/day tokens=900/month+90"},
		{"account,per_hour\nacme,7000", "999/minute 7000/hour 80000/day tokens=900/month+90"},
		{"account,tokens_per_month\nacme,1000", "999/minute 7000/hour 80000/day tokens=1000/month+90"},
		{"account,limits,overage\nacme,tokens=1000/month 4/concurrent,", "999/minute 7000/hour 80000/day 4/concurrent tokens=1000/month"},
		{usualHead + ",tokens_per_month\nacme,500,7000,80000,", "999/minute 7000/hour 80000/day 4/concurrent"},
	} {
		importCSV(f, step[0])
		require.Equal(t, step[1], acmeLimitsAt(f, "2027-06-01"), step[0])
	}
	require.Len(t, contracts(f, "acme"), 1)
}

func TestSheetForAnotherMeterAddsItsOwnContract(t *testing.T) {
	f := Start(t)
	importCSV(f, usualHead+",until\nacme,500,6000,70000,2027-12-31\n")
	require.Equal(t, []string{"acme new name"}, noticeKinds(importCSV(f, "account,tokens_per_month,until\nacme,900,2027-06-30\n"))[1:])
	require.Equal(t, "500/minute 6000/hour 70000/day tokens=900/month", acmeLimitsAt(f, "2027-06-30"))
	require.Equal(t, "500/minute 6000/hour 70000/day", acmeLimitsAt(f, "2027-07-01"))
	require.ErrorContains(t, ErrOf(importText(f, "account,overage\nglobex,5/month\n", fileformat.CSV)), "no limit to go past")
}

func TestCorrectedYearMovesItsContract(t *testing.T) {
	f := Start(t)
	sheet(f, "slip,,500,2028-01-01,2028-12-31,\nrenewed,,500,2027-01-01,2027-12-31,\nother,,500,2028-01-01,2028-12-31,\n")
	result := sheet(f, "slip,,500,2027-01-01,2027-12-31,\nrenewed,,500,2028-01-01,2028-12-31,\nother,,600,2027-01-01,2027-12-31,\n")
	require.Subset(t, noticeKinds(result), []string{"other left out", "renewed left out", "slip left out"})
	for account, want := range map[string][2]int64{"slip": {500, 10}, "renewed": {500, 500}, "other": {600, 500}} {
		require.Equal(t, want, [2]int64{f.PerMinute(account), perMinuteAt(f, account, "2028-06-01")}, account)
	}
}

func TestResultShowsTheIDsThatAreSaved(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "social", "launch")
	const text = "accounts: [{id: acme, subscriptions: [{plan: growth}], contracts: [{limits: {per_month: 5}}], keys: [{secret: legacy-key-1}]}]"
	ids := func(result *adminv1.ImportResponse) []string {
		return adminmsg.Each(result.Differences[0].Details, (*adminv1.Change).GetId)
	}
	review := importYAML(f, text, dryRun)
	f.BeforeNextCommit(func() { f.Replica().PutOn("acme", "maps", "launch") })
	result := importYAML(f, text)
	saved := f.Show("acme").Account
	require.Equal(t, []string{saved.Subscriptions[2].Id, saved.Contracts[0].Id, saved.Keys[0].Id}, ids(result))
	require.Equal(t, ids(result), ids(review))
}

func TestRowWithAnIDNeedsOnlyWhatItChanges(t *testing.T) {
	f := Start(t)
	contract := f.Sign("acme", 500, day("2027-06-01"), day("2028-01-01"))
	trial := Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "social", Plan: "launch", Trial: true, Until: day("2027-04-01"), Note: "kept"})).Subscription.Id
	text := "accounts: [{id: acme, contracts: [{id: " + contract + ", limits: {per_minute: 600, per_hour: 700, per_day: 800}}], subscriptions: [{id: " + trial + ", plan: growth}]}]"
	require.Equal(t, []string{"~ subscription social " + trial + ": plan launch -> growth"}, importYAML(f, text).Differences[0].Changes[:1])
	require.Empty(t, importYAML(f, text).Differences)
	limits := func() []int64 {
		return adminmsg.Each([]string{"2027-03-31", "2027-04-30", "2027-06-01", "2028-01-01"}, func(date string) int64 { return perMinuteAt(f, "acme", date) })
	}
	require.Equal(t, []int64{50, 10, 600, 10}, limits())

	importCSV(f, "account,id,until\nacme,"+contract+",2028-12-31\nacme,"+trial+",2027-04-30\n")
	require.Equal(t, []int64{50, 50, 600, 600}, limits())
	importCSV(f, "account,id,plan\nacme,"+contract+",launch\n")
	require.EqualValues(t, 600, perMinuteAt(f, "acme", "2027-06-01"), "a sheet with no limits says nothing of them")
}

func TestSettingThatIsLeftOutStays(t *testing.T) {
	f := Start(t)
	importYAML(f, "settings: {shadow: true, time_zone: Asia/Tokyo, slot_lifetime_seconds: 30, ipv6_prefix: 56}")
	want := f.Exported().Settings
	want.Message = new("Hello")
	importYAML(f, "settings: {message: Hello}")
	RequireSame(t, want, f.Exported().Settings)
	require.True(t, f.Settings().Shadow)
	importYAML(f, "settings: {shadow: false}")
	require.False(t, f.Settings().Shadow)
}
