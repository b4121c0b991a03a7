package importer_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

func restore(f *Fixture, backup *adminv1.State) [3]int32 {
	response := Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: backup}))
	if len(response.Problems) > 0 {
		panic(response.Problems[0].Message)
	}
	return tally(response)
}

func TestOldBackupLeavesTokensRevoked(t *testing.T) {
	f := Start(t)
	create := func(name string) string {
		return Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: name, Role: adminv1.Role_ROLE_ADMIN})).Secret
	}
	left, leaked := create("left"), create("billing")
	old := f.Exported()
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "left"}))
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "billing"}))
	rotated := create("billing")
	recent := f.Exported()

	for _, backups := range [][]*adminv1.State{{recent}, {recent, old}, {old, recent}} {
		restored := StartOn(t, etcdtest.Start(t))
		for _, backup := range backups {
			restore(restored, backup)
		}
		RequireSame(t, recent, restored.Exported())
		require.Equal(t, [3]int32{0, 0, 8}, restore(restored, recent))
	}
	require.Equal(t, [3]int32{0, 0, 7}, restore(f, old))
	for secret, want := range map[string]bool{left: false, leaked: false, rotated: true} {
		require.Equal(t, want, f.Token(secret) != nil)
	}
	require.Len(t, Must(f.ListTokens(f.Ctx, &adminv1.ListTokensRequest{})).Tokens, 1)
	require.Equal(t, []string{"~ token billing: revoked none -> 2027-03-01T12:00:00Z"},
		f.Entries(&adminv1.ListAuditRequest{Action: "token.revoke"})[0].Changes)

	hash := tiers.HashSecret(left)
	Must(f.Etcd.Txn(f.Ctx).Then(clientv3.OpPut("/rlsd/tiers/revoked-tokens/"+hex.EncodeToString(hash[:]), "edited by hand"), f.Mirror().Touch()).Commit())
	require.Equal(t, [3]int32{0, 0, 7}, restore(f, old), "a damaged record of a revocation still counts")
}

func TestOldBackupDoesNotMakeACustomerADayPass(t *testing.T) {
	f := Start(t)
	account := Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{})).Account
	old := f.Exported()
	f.Sign(account, 500, nil, nil)
	f.Advance(2 * Day)
	restore(f, old)
	require.NoError(t, f.RemoveEndedPasses(f.Ctx))
	require.EqualValues(t, 500, f.PerMinute(account))
}

func TestNoImportRevivesAKeyOrLiftsASuspension(t *testing.T) {
	f := Start(t)
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	f.PutOn("globex", "listings", "growth")
	old := f.Exported()
	old.Accounts[1].Suspended = new(false)
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "globex", Suspended: new(true)}))
	recent := f.Exported()

	restore(f, old)
	services := []*Fixture{f}
	for _, backups := range [][]*adminv1.State{{recent, old}, {old, recent}} {
		restored := StartOn(t, etcdtest.Start(t))
		for _, backup := range backups {
			restore(restored, backup)
		}
		services = append(services, restored)
	}
	for i, service := range services {
		_, works := service.Authenticate(key.Secret, f.Now())
		require.False(t, works, i)
		require.True(t, service.Grant("globex", f.Now()).Suspended, i)
	}
}

func TestExportOfManyRotatedKeysImportsWhole(t *testing.T) {
	f := Start(t)
	account := &adminv1.Account{Id: "acme"}
	for i := range 3 * tiers.MaxKeys {
		account.Keys = append(account.Keys, &adminv1.Key{Id: fmt.Sprint("k", i), Sha256: new(fmt.Sprintf("%064x", i)), Revoked: f.In(-Day)})
	}
	restore(f, &adminv1.State{Accounts: []*adminv1.Account{account}})
	RequireSame(t, account, f.Exported().Accounts[0])
}

func TestExportHoldsSettingsRulesAndRows(t *testing.T) {
	f := Start(t)
	Must(f.SetSettings(f.Ctx, &adminv1.SetSettingsRequest{Message: new("Slow down."), DefaultPlan: new("growth")}))
	const rules = "domain: edge\ndescriptors:\n  - key: path\n    value: 'a: \"b\"'\n    rate_limit: {unit: minute, requests_per_unit: 5}\n"
	Must(f.ApplyRules(f.Ctx, &adminv1.ApplyRulesRequest{Files: map[string][]byte{"edge.yaml": []byte(rules)}}))
	const rows = "acme,enterprise,500,,2027-12-31,\nglobex,,5,2027-01-01,,\n"
	sheet(f, rows, source("git"))
	Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: contracts(f, "acme")[0].Id}))

	for _, format := range []fileformat.Format{fileformat.YAML, fileformat.JSON} {
		backup := exported(f, format)
		restored := StartOn(t, etcdtest.Start(t))
		restored.Advance(Day)
		Must(importText(restored, backup, format))
		require.Equal(t, backup, exported(restored, format))
		require.Equal(t, "Slow down.", restored.Settings().Message)
		require.Len(t, Must(restored.ListRuleDomains(f.Ctx, &adminv1.ListRuleDomainsRequest{})).Domains, 1)
		require.Equal(t, [3]int32{0, 0, 2}, tally(sheet(restored, rows, source("git"))), "the sheet is as unchanged as it was")
		sheet(restored, "", source("git"), prune)
		require.EqualValues(t, 50, restored.PerMinute("globex"))
	}
	changed := f.Exported()
	changed.Rules[0].Yaml += "# changed\n"
	RequireFails(t, ErrOf(f.Import(As(t, "bo", tiers.Editor), &adminv1.ImportRequest{State: changed})), tiers.ErrForbidden, "admin role")
}

// format1Export has the shape of an export of the first release.
const format1Export = `settings:
  shadow: false
plans:
  - {name: sandbox, limits: {per_minute: 10, per_hour: 100, per_day: 500}, rank: 10}
  - {name: launch, limits: {per_minute: 10, per_hour: 600, per_day: 7200}, rank: 20}
  - {name: growth, limits: {per_minute: 50, per_hour: 3000, per_day: 36000}, rank: 30}
  - {name: enterprise, limits: {per_minute: 50, per_hour: 3000, per_day: 36000}, rank: 40}
accounts:
  - id: acme
    subscriptions:
      - {product: listings, plan: growth, until: "2028-01-01T00:00:00Z"}
      - {product: listings, plan: launch, from: "2028-01-01T00:00:00Z"}
  - id: globex
    contracts:
      - {id: c-1, limits: {per_minute: 500, per_hour: 100000, per_day: unlimited}, from: "2027-02-01T09:30:00Z", until: "2028-01-01T00:00:00Z", note: kept}
`

func TestFormat1TermsAreAdoptedByTheirRows(t *testing.T) {
	f := Start(t)
	Must(importText(f, format1Export, fileformat.YAML))
	require.EqualValues(t, 50, perMinuteAt(f, "acme", "2020-01-01"), "a subscription with no start had always applied")
	require.EqualValues(t, 10, perMinuteAt(f, "acme", "2028-01-01"))
	require.Empty(t, Must(importText(f, format1Export, fileformat.YAML)).Differences)

	require.Equal(t, [3]int32{0, 0, 1}, tally(sheet(f, "globex,,500,,2027-12-31,\n")))
	require.Equal(t, [3]int32{0, 0, 1}, tally(sheet(f, "acme,growth,,,2027-12-31,\n")), "format 1 exported a move's start as an end")
	sheet(f, "globex,,500,,2027-06-30,\nacme,growth,,,,\n")
	require.Len(t, contracts(f, "globex"), 1)
	require.Equal(t, "kept", contracts(f, "globex")[0].Note)
	require.EqualValues(t, 10, perMinuteAt(f, "globex", "2027-07-01"))
	require.Len(t, f.Show("acme").Account.Subscriptions, 2)
	require.EqualValues(t, 10, perMinuteAt(f, "acme", "2028-01-01"), "the scheduled move stays")
}

func TestFormat1SheetMayHoldContractsOfOneSecond(t *testing.T) {
	f := Start(t)
	const text = "account,product,plan,per_minute,per_hour,per_day,from,until,note\nacme,,,5,60,70,2027-02-01T09:30:00Z,,\nacme,,,6,60,70,2027-02-01T09:30:00Z,,\n"
	Must(importText(f, text, fileformat.CSV))
	require.EqualValues(t, 6, f.PerMinute("acme"))
	require.Empty(t, Must(importText(f, text, fileformat.CSV)).Differences)
}

// The files in testdata were exported by the releases of those formats.
func TestFormat2ExportsImportWhole(t *testing.T) {
	f := Start(t)
	read := func(format fileformat.Format) string {
		return string(Must(os.ReadFile("testdata/format-2." + string(format))))
	}
	importYAML(f, read(fileformat.YAML))
	newSettings := regexp.MustCompile(`(?m)^  (time_zone|slot_lifetime_seconds|ipv6_prefix): .*\n`)
	require.Equal(t, read(fileformat.YAML), newSettings.ReplaceAllString(exported(f, fileformat.YAML), ""))
	require.Equal(t, read(fileformat.CSV), exported(f, fileformat.CSV))
	for _, format := range []fileformat.Format{fileformat.YAML, fileformat.JSON, fileformat.CSV} {
		require.Empty(t, Must(importText(f, read(format), format)).Differences, format)
	}
}

func TestFormat1ExportsImportWhole(t *testing.T) {
	f := Start(t)
	for i, format := range []fileformat.Format{fileformat.YAML, fileformat.YAML, fileformat.JSON, fileformat.CSV} {
		result := Must(importText(f, string(Must(os.ReadFile("testdata/format-1."+string(format)))), format))
		require.Equal(t, i == 0, len(result.Differences) > 0, "%s: %v", format, result.Differences)
	}
	require.Equal(t, []int64{500, 50, 50, 10, 100}, []int64{
		f.PerMinute("acme"), perMinuteAt(f, "acme", "2028-01-01"), f.PerMinute("globex"), perMinuteAt(f, "globex", "2028-01-01"), f.PerMinute("initech"),
	})
	require.Equal(t, "scale", f.Grant("initech", day("2027-06-01").AsTime()).Plan)
	state := f.Exported()
	require.Equal(t, "support", state.Tokens[0].Name)
	require.NotNil(t, state.Accounts[0].Keys[0].Revoked)
	require.Equal(t, "ci", state.Accounts[2].Keys[0].Note)
}
