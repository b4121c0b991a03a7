package importer_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

const (
	keptAccount = "accounts:\n  - {id: kept, subscriptions: [{plan: growth}]}\n"
	gitAccounts = keptAccount + `  - id: acme
    subscriptions: [{plan: pro, from: 2027-03-01}]
    contracts:
      - {limits: {per_minute: 500, per_hour: 600, per_day: 700}, until: 2027-12-31}
      - {limits: {per_minute: 501, per_hour: 600, per_day: 700}, from: 2028-01-01}
    top_ups: [{id: order-7, limits: {per_day: 5}}]
    keys: [{secret: key-from-git}]
`
	gitRules   = "rules: [{domain: edge, yaml: '{domain: edge, descriptors: [{key: a, rate_limit: {unit: minute, requests_per_unit: 5}}]}'}]\n"
	gitPlans   = "plans: [{name: pro, limits: {per_minute: 200, per_hour: 600, per_day: 700}}]\n"
	gitSecret  = "token-from-git"
	otherRules = "{domain: %s, descriptors: [{key: a, rate_limit: {unit: minute, requests_per_unit: 9}}]}"
)

func tokenWith(secret string) string {
	return fmt.Sprintf("tokens: [{name: ci, role: viewer, sha256: %x}]\n", tiers.HashSecret(secret))
}

func gitFiles() string { return gitPlans + gitRules + tokenWith(gitSecret) + gitAccounts }

func applyRules(f *Fixture, domain string) {
	Must(f.ApplyRules(f.Ctx, &adminv1.ApplyRulesRequest{Files: map[string][]byte{"a.yaml": fmt.Appendf(nil, otherRules, domain)}}))
}

// importExactly also checks that no difference is left, a day later too.
func importExactly(t *testing.T, f *Fixture, text string) (changed []string) {
	t.Helper()
	f.Advance(time.Minute)
	result := importYAML(f, text, exact)
	for _, wait := range []time.Duration{0, Day} {
		f.Advance(wait)
		require.Empty(t, importYAML(f, text, exact, dryRun).Differences)
	}
	return adminmsg.Each(result.Differences, func(d *adminv1.Difference) string { return d.Kind + " " + d.Name })
}

func TestExactImportUndoesEditsByHand(t *testing.T) {
	f := Start(t)
	importExactly(t, f, gitFiles())
	want, acme := f.Exported(), f.Show("acme").Account

	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "pro", Limits: Limits(1)}))
	applyRules(f, "edge")
	Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: acme.Contracts[0].Id, Limits: listed("tokens", "day", 1), ClearUntil: true, Note: new("by hand")}))
	Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: acme.Contracts[1].Id}))
	Must(f.Unsubscribe(f.Ctx, &adminv1.UnsubscribeRequest{Account: "acme", Product: "listings"}))
	Must(f.EditKey(f.Ctx, &adminv1.EditKeyRequest{Id: acme.Keys[0].Id, Limits: listed("", "day", 1), Until: f.In(9 * Day), Note: new("by hand")}))

	require.Len(t, importYAML(f, gitFiles(), source("git"), prune, dryRun).Differences, 2, "only plans and rules are replaced without --exact")
	require.Equal(t, []string{"plan pro", "rules edge", "account acme"}, importExactly(t, f, gitFiles()))
	RequireSame(t, want, f.Exported())
}

func TestExactImportRemovesOnlyWhatItsSourceMade(t *testing.T) {
	f := Start(t)
	const namedToo = "plans: [{name: growth, limits: {per_minute: 60, per_hour: 600, per_day: 700}}]\n---\n"
	importExactly(t, f, namedToo+gitFiles())
	importYAML(f, "plans: [{name: crm, limits: {per_month: 1}}]\naccounts: [{id: kept, contracts: [{limits: {per_minute: 77, per_hour: 600, per_day: 700}}]}]", source("crm"))
	applyRules(f, "hand")
	f.PutOn("acme", "social", "growth")
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})).Secret
	token := Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_VIEWER})).Secret

	require.Equal(t, []string{"token ci", "rules edge", "account acme", "plan pro"}, importExactly(t, f, keptAccount))
	require.Equal(t, []int64{60, 500, 60, 77}, []int64{f.PerMinute("acme"), perMinuteAt(f, "acme", "2027-03-02"), perMinuteAt(f, "acme", "2028-01-01"), f.PerMinute("kept")})
	require.Equal(t, []string{"hand"}, adminmsg.Each(f.Exported().Rules, (*adminv1.DomainRules).GetDomain))
	require.Len(t, f.Exported().Plans, len(tiers.BuiltInPlans())+1)
	works := func() (works []bool) {
		for _, secret := range []string{"key-from-git", key} {
			_, ok := f.Authenticate(secret, f.Now())
			works = append(works, ok)
		}
		for _, secret := range []string{gitSecret, token} {
			works = append(works, f.Token(secret) != nil)
		}
		return works
	}
	require.Equal(t, []bool{false, true, false, true}, works())

	importExactly(t, f, gitFiles())
	require.EqualValues(t, 500, f.PerMinute("acme"))
	require.Equal(t, []bool{false, true, false, true}, works(), "a revert brings back no key and no token")
	importExactly(t, f, "accounts: [{id: kept, contracts: [{limits: {per_minute: 88, per_hour: 600, per_day: 700}}]}]")
	require.Len(t, contracts(f, "kept"), 2, "a row does not take another source's term")
}

func TestExactImportLiftsNoSuspensionAndRevivesNoKey(t *testing.T) {
	f := Start(t)
	const text = "accounts: [{id: acme, suspended: false, keys: [{secret: revoked-key}, {secret: rotated-key}, {secret: shortened-key}]}]\n"
	importExactly(t, f, text+tokenWith(gitSecret))
	keys := f.Show("acme").Account.Keys
	Must(f.SetAccountSuspended(f.Ctx, &adminv1.SetAccountSuspendedRequest{Account: "acme", Suspended: new(true)}))
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: keys[0].Id}))
	Must(f.RotateKey(f.Ctx, &adminv1.RotateKeyRequest{Id: keys[1].Id, GraceSeconds: new(int64(3600))}))
	Must(f.EditKey(f.Ctx, &adminv1.EditKeyRequest{Id: keys[2].Id, Until: f.In(time.Second)}))
	require.Empty(t, importExactly(t, f, text+tokenWith(gitSecret)))

	importExactly(t, f, text+tokenWith("the next token"))
	importExactly(t, f, text+tokenWith(gitSecret))
	require.Nil(t, f.Token(gitSecret), "a token that was replaced is revoked")
}

func TestTokenThatHasEndedStaysEnded(t *testing.T) {
	f := Start(t)
	importExactly(t, f, strings.Replace(tokenWith(gitSecret), "role:", "until: 2027-03-01, role:", 1))
	require.Empty(t, importExactly(t, f, tokenWith(gitSecret)))
}

func TestSourceTakesOverWhatAnImportWithNoSourceMade(t *testing.T) {
	f := Start(t)
	importYAML(f, gitFiles())
	importExactly(t, f, gitFiles())
	require.Equal(t, []string{"token ci", "rules edge", "account acme", "plan pro"}, importExactly(t, f, keptAccount))
}

func TestExactImportRefusesEmptyInputAndAPlanInUse(t *testing.T) {
	f := Start(t)
	importExactly(t, f, gitFiles())
	// Each account is in a request of its own, as in a large import.
	inParts := func(text string) error {
		return ErrOf(importFile(f, Must(fileformat.Read(strings.NewReader(text), fileformat.Options{Format: fileformat.YAML, PartRecords: 1})), exact))
	}
	f.PutOn("zeta", "listings", "pro")
	revision := f.EtcdRevision()
	RequireFails(t, inParts("accounts: []\nsettings: {}"), tiers.ErrInvalid, "the input is empty")
	RequireFails(t, ErrOf(importText(f, "account,plan\n", fileformat.CSV, exact)), tiers.ErrInvalid, "the input is empty")
	require.ErrorContains(t, inParts(gitAccounts), `"pro", which is still in use by 1 account(s), such as "acme"`)
	const moved = keptAccount + "  - {id: acme, subscriptions: [{plan: growth, from: 2027-03-01}]}\n"
	require.ErrorContains(t, inParts(moved), `such as "zeta"`)
	require.ErrorContains(t, inParts("settings: {default_plan: pro}"), "which is the default plan")
	require.Equal(t, revision, f.EtcdRevision())

	f.PutOn("zeta", "listings", "growth")
	require.NoError(t, inParts(moved))
	require.Nil(t, f.State().Plans["pro"])
}

func TestViewerMayOnlyLookAndSeesNoSecret(t *testing.T) {
	f := Start(t)
	importExactly(t, f, gitFiles())
	f.Ctx = As(t, "ci", tiers.Viewer)
	require.Empty(t, importYAML(f, gitFiles(), exact, dryRun).Differences)
	review := importYAML(f, tokenWith("the next token")+"accounts: [{id: acme, keys: [{secret: another-key}]}]", exact, dryRun)
	require.EqualValues(t, 2, review.Removed)
	for _, secret := range []string{gitSecret, "the next token", "key-from-git", "another-key"} {
		require.NotContains(t, review.String(), secret)
		require.NotContains(t, review.String(), fmt.Sprintf("%.4x", tiers.HashSecret(secret)))
	}
	RequireFails(t, ErrOf(importText(f, keptAccount, fileformat.YAML)), tiers.ErrForbidden, "editor role")
	f.Ctx = As(t, "bo", tiers.Editor)
	RequireFails(t, ErrOf(importText(f, keptAccount, fileformat.YAML, exact)), tiers.ErrForbidden, "admin role")
}
