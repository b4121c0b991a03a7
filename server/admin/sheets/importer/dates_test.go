package importer_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

func datesOf(contracts ...*adminv1.Contract) (dates []string) {
	for _, contract := range contracts {
		dates = append(dates, tiers.FormatTime(contract.From.AsTime()), tiers.FormatTime(contract.Until.AsTime()))
	}
	return dates
}

func TestADateInARequestIsADayInTheAccountsZone(t *testing.T) {
	f := Start(t)
	for _, c := range []struct{ zone, from, until, span, wantFrom, wantUntil string }{
		{"UTC", "2027-03-10", "2027-03-31", "", "2027-03-10T00:00:00Z", "2027-04-01T00:00:00Z"},
		{"Asia/Tokyo", "2027-03-10", "2027-03-31", "", "2027-03-09T15:00:00Z", "2027-03-31T15:00:00Z"},
		{"America/Los_Angeles", "2027-03-10", "2027-03-31", "", "2027-03-10T08:00:00Z", "2027-04-01T07:00:00Z"},
		// Havana has no midnight on 14 March.
		{"America/Havana", "2027-03-14", "9999-12-31", "", "2027-03-14T05:00:00Z", "9999-12-31T23:59:59Z"},
		// Today's date means now, and it is already 2 March in Auckland.
		{"Pacific/Auckland", "2027-03-02", "2027-03-02", "", "2027-03-01T12:00:00Z", "2027-03-02T11:00:00Z"},
		// A span follows the account's calendar too.
		{"Asia/Kolkata", "2027-05-01", "", "1 month", "2027-04-30T18:30:00Z", "2027-05-31T18:30:00Z"},
		{"Europe/Berlin", "2027-03-27", "", "2d", "2027-03-26T23:00:00Z", "2027-03-28T22:00:00Z"},
		{"Europe/Paris", "2027-03-27", "", "48h", "2027-03-26T23:00:00Z", "2027-03-28T23:00:00Z"},
	} {
		Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: c.zone, TimeZone: &c.zone}))
		added := Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: c.zone, Limits: Limits(5), FromDate: c.from, UntilDate: c.until, UntilSpan: c.span}))
		require.Equal(t, []string{c.wantFrom, c.wantUntil}, datesOf(added.Contract), c.zone)
	}
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "Asia/Tokyo", UntilDate: "2027-03-31"})).Key
	require.Equal(t, "2027-03-31T15:00:00Z", tiers.FormatTime(key.Until.AsTime()))
	RequireFails(t, ErrOf(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", UntilDate: "31.3."})), tiers.ErrInvalid, "is not a date")
}

func TestADateInAFileIsADayInTheAccountsZone(t *testing.T) {
	f := Start(t)
	importYAML(f, `
settings: {time_zone: Asia/Tokyo}
accounts:
  - {id: dated, contracts: [{limits: {list: [{window: day, amount: 5}]}, from: 2027-04-01, until: 2027-04-30}]}
  - {id: timed, contracts: [{limits: {list: [{window: day, amount: 5}]}, from: 2027-04-01T00:00:00Z, until: 2027-05-01T00:00:00Z}]}
`)
	require.Equal(t, []string{"2027-03-31T15:00:00Z", "2027-04-30T15:00:00Z"}, datesOf(contracts(f, "dated")...))
	require.Equal(t, []string{"2027-04-01T00:00:00Z", "2027-05-01T00:00:00Z"}, datesOf(contracts(f, "timed")...))

	// A later row gives the zone.
	const rows = "account,tokens_per_month,from,until,time_zone\nacme,5,2027-04-01,2027-04-30,\nacme,6,2027-05-01,2027-05-31,"
	importCSV(f, rows+"America/Los_Angeles\n")
	require.Equal(t, []string{"2027-04-01T07:00:00Z", "2027-05-01T07:00:00Z", "2027-05-01T07:00:00Z", "2027-06-01T07:00:00Z"}, datesOf(contracts(f, "acme")...))
	require.Empty(t, importCSV(f, rows+"\n").Differences)

	// A change of zone leaves the contracts and says so. The same rows then move them, and add none.
	notices := Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "acme", TimeZone: new("UTC")})).Change.Notices
	require.Len(t, notices, 2)
	require.Equal(t, adminv1.NoticeKind_NOTICE_KIND_OLD_ZONE, notices[0].Kind)
	importCSV(f, rows+"\n")
	require.Equal(t, []string{"2027-04-01T00:00:00Z", "2027-05-01T00:00:00Z", "2027-05-01T00:00:00Z", "2027-06-01T00:00:00Z"}, datesOf(contracts(f, "acme")...))
}
