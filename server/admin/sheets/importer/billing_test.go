package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

func listed(meter, window string, amount int64) *adminv1.Limits {
	return &adminv1.Limits{List: []*adminv1.Limit{{Meter: meter, Window: window, Amount: Limits(amount).PerMinute}}}
}

func TestExportOfEverythingImportsWithNoDifference(t *testing.T) {
	f := Start(t)
	importYAML(f, `
settings: {time_zone: Europe/Berlin, slot_lifetime_seconds: 30, ipv6_prefix: 56}
plans:
  - {name: ai, limits: {list: [{meter: tokens, window: month, amount: 9007199254740991, overage: unlimited}, {window: concurrent, amount: 4}]}}
accounts:
  - id: acme
    billing_date: 2027-01-17
    subscriptions: [{plan: ai}]
    contracts:
      - limits: {per_minute: 5, per_hour: 50, per_day: 500, per_month: 5000, list: [{window: month, overage: 100}, {window: year, amount: 50000}]}
      - {limits: {list: [{window: minute, amount: 1}]}, until: 2027-03-20}
      - {limits: {list: [{meter: reports, window: day, amount: 7}]}, boost: true, until: 2027-03-20}
    keys: [{secret: legacy-key-1, limits: {per_day: 100}}]
`, source("git"))
	f.Advance(2 * Day)
	Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "acme", TimeZone: new("Asia/Tokyo")}))
	Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "bare", BillingDate: new("2027-01-31")}))
	Must(f.SetSettings(f.Ctx, &adminv1.SetSettingsRequest{TimeZone: new("UTC")}))
	Must(f.TopUp(f.Ctx, &adminv1.TopUpRequest{Account: "acme", Limits: listed("", "month", 1000), Note: "order 7"}))
	Must(f.RotateKey(f.Ctx, &adminv1.RotateKeyRequest{Id: f.Show("acme").Account.Keys[0].Id, GraceSeconds: new(int64(3600))}))
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: new(true), From: f.In(Day), Reason: "unpaid"}))

	for _, format := range []fileformat.Format{fileformat.YAML, fileformat.JSON, fileformat.CSV} {
		export := exported(f, format)
		restored := StartOn(t, etcdtest.Start(t))
		restored.Advance(4 * Day)
		if format == fileformat.CSV {
			importYAML(restored, "plans: [{name: ai, limits: {per_month: 1}}]")
		}
		Must(importText(restored, export, format))
		require.Equal(t, export, exported(restored, format))
		for _, service := range []*Fixture{f, restored} {
			require.Empty(t, Must(importText(service, export, format)).Differences, format)
		}
		if format != fileformat.CSV {
			f.Advance(restored.Now().Sub(f.Now()))
			want, got := f.Show("acme"), restored.Show("acme")
			got.Account.Version = want.Account.Version
			RequireSame(t, want, got)
		}
	}
	// An export is the usual first commit of a setup in git.
	export := exported(f, fileformat.YAML)
	require.Empty(t, importExactly(t, f, export))
	fresh := StartOn(t, etcdtest.Start(t))
	fresh.Advance(4 * Day)
	importExactly(t, fresh, export)
}

func TestOldExportMovesNoPeriodAndLengthensNoKey(t *testing.T) {
	f := Start(t)
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", Until: f.In(100 * Day)}))
	Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "acme", BillingDate: new("2027-01-05")}))
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: new(true), From: f.In(90 * Day)}))
	old := f.Exported()
	f.Advance(10 * Day)
	Must(f.SetAccount(f.Ctx, &adminv1.SetAccountRequest{Account: "acme", BillingDate: new("2027-01-20")}))
	f.Advance(15 * Day)
	Must(f.RotateKey(f.Ctx, &adminv1.RotateKeyRequest{Id: key.Key.Id, GraceSeconds: new(int64(60))}))
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: new(true), From: f.In(Day)}))

	restore(f, old)
	RequireSame(t, &adminv1.QuotaPeriod{Window: "month", From: day("2027-03-20"), Until: day("2027-04-05")}, f.Show("acme").Periods[1])
	_, works := f.Authenticate(key.Secret, f.Now().Add(time.Minute))
	require.False(t, works)
	require.True(t, f.Grant("acme", f.Now().Add(Day)).Suspended)
}

func TestSheetOfTopUpsAndBillingDates(t *testing.T) {
	f := Start(t)
	const text = "account,id,top_up,per_month,billing_date,time_zone\nacme,,,1000,2027-01-17,Asia/Tokyo\nacme,order-7,yes,50,,\nacme,order-8,yes,50,,\n"
	importCSV(f, text)
	require.Contains(t, acmeLimitsAt(f, "2027-03-02"), " 1100/month")
	f.Advance(30 * Day)
	require.Empty(t, importCSV(f, text).Differences)
	require.Contains(t, acmeLimitsAt(f, "2027-04-01"), " 1000/month", "a repeat adds nothing")
	for text, want := range map[string]string{
		"account,top_up,per_month\nacme,yes,50":              "a top-up needs an id",
		"account,time_zone\nacme,Asia/Tokio":                 `row 2, column 2 (time_zone), account "acme"`,
		"account,billing_date\nb,2027-01-17\nb,2027-01-18":   `row 3, column 2 (billing_date), account "b": the account has "2027-01-18" here`,
		"account,id,top_up,per_minute\nacme,order-9,yes,50":  "cannot be topped up",
		"account,limits,overage\nacme,5/minute,1/minute":     "only a month or a year",
		"account,limits\n" + oneMeterEach(tiers.MaxMeters+1): "one meter too many",
	} {
		require.ErrorContains(t, ErrOf(importText(f, text, fileformat.CSV)), want)
	}
	require.Equal(t, 1, f.Accounts())
}

func oneMeterEach(accounts int) string {
	var rows strings.Builder
	for i := range accounts {
		fmt.Fprintf(&rows, "a%d,m%[1]d=1/day\n", i)
	}
	return rows.String()
}
