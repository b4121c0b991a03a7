package importer_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/importer"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

func contractRow(account string, perMinute int64, from, until *timestamppb.Timestamp) *adminv1.Account {
	return &adminv1.Account{Id: account, Contracts: []*adminv1.Contract{{Limits: Limits(perMinute), From: from, Until: until}}}
}

func planRow(account, plan string) *adminv1.Account {
	return &adminv1.Account{Id: account, Subscriptions: []*adminv1.Subscription{{Plan: plan}}}
}

func tally(response *adminv1.ImportResponse) [3]int32 {
	return [3]int32{response.Created, response.Updated, response.Unchanged}
}

func TestBackupRestoresAnEqualState(t *testing.T) {
	f := Start(t)
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: Limits(200)}))
	Must(f.SetPlan(f.Ctx, &adminv1.SetPlanRequest{Name: "launch", Limits: Limits(11), Rank: new(int32(0))}))
	Must(f.SetServiceShadow(f.Ctx, &adminv1.SetServiceShadowRequest{Shadow: new(true)}))
	Must(f.SetAccountShadow(f.Ctx, &adminv1.SetAccountShadowRequest{Account: "quiet", Shadow: new(true)}))
	f.PutOn("acme", "listings", "scale")
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "growth", Trial: true, From: f.In(Day), Note: "=1+1"}))
	f.Sign("acme", 500, nil, nil)
	f.Sign("acme", 600, nil, nil)
	Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "acme", Id: f.Sign("acme", 700, nil, nil)}))
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme", Note: "ci"}))
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"})).Key.Id}))
	Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
	token := Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_EDITOR}))
	backup := f.Exported()

	restored := StartOn(t, etcdtest.Start(t))
	restored.Advance(time.Hour)
	require.Empty(t, Must(restored.Import(f.Ctx, &adminv1.ImportRequest{State: backup})).Problems)
	RequireSame(t, backup, restored.Exported())
	require.EqualValues(t, 600, restored.PerMinute("acme"))
	account, _ := restored.Authenticate(key.Secret, restored.Now())
	require.Equal(t, "acme", account)
	require.Equal(t, tiers.Editor, restored.Token(token.Secret).GetRole())
	require.Contains(t, restored.State().Tokens(), "bo")

	before := restored.EtcdRevision()
	Must(restored.Import(f.Ctx, &adminv1.ImportRequest{State: backup}))
	require.Equal(t, before, restored.EtcdRevision())

	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: backup}))
	_, works := f.Authenticate(key.Secret, f.Now())
	require.False(t, works, "an old backup must not bring back a revoked key")
}

func TestImportMergesRows(t *testing.T) {
	f := Start(t)
	f.PutOn("acme", "social", "launch")
	rows := []*adminv1.Account{planRow("acme", "Growth"), contractRow("big", 500, nil, nil), {Id: "acme", Keys: []*adminv1.Key{{Secret: new("legacy-key-1")}}}}

	preview := Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: rows}, DryRun: true, MaxDifferences: 1}))
	require.Equal(t, [3]int32{1, 1, 0}, tally(preview))
	require.Len(t, preview.Differences, 1)
	require.Contains(t, preview.Differences[0].Changes[0], ": growth")
	require.Equal(t, 1, f.Accounts())

	require.Equal(t, [3]int32{1, 1, 0}, tally(f.ImportAccounts(rows...)))
	require.Len(t, f.Show("acme").Account.Subscriptions, 2)
	account, _ := f.Authenticate("legacy-key-1", f.Now())
	require.Equal(t, "acme", account)

	f.Advance(Day)
	require.Equal(t, [3]int32{0, 1, 0}, tally(f.ImportAccounts(contractRow("big", 800, nil, nil))))
	require.Len(t, f.Show("big").Account.Contracts, 1)
	require.EqualValues(t, 800, f.PerMinute("big"))
}

func TestImportReportsEveryProblem(t *testing.T) {
	f := Start(t)
	taken := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "owner"})).Secret
	rows := []*adminv1.Account{
		planRow("good", "growth"),
		planRow("a", "gold"),
		contractRow("", -1, nil, nil),
		contractRow("b", 1, f.In(Day), f.In(0)),
		planRow("good", "launch"),
		{Id: "c", Keys: []*adminv1.Key{{Secret: new(taken)}}},
		{Id: "d", Keys: []*adminv1.Key{{Secret: new("tiny")}, {Sha256: new("zz")}}},
	}
	for i, row := range rows {
		row.Line = new(int32(i + 1))
	}
	before := f.EtcdRevision()
	problems := f.ImportAccounts(rows...).Problems
	require.Equal(t, []string{"2 plan", "3 account", "4 until", "5 product", "6 secret", "7 secret", "7 sha256"},
		adminmsg.Each(problems, func(p *adminv1.Problem) string { return fmt.Sprint(p.Line, " ", p.Field) }))
	require.NotContains(t, fmt.Sprint(problems), taken)
	require.Equal(t, before, f.EtcdRevision())
}

func TestInterruptedImportIsRepeated(t *testing.T) {
	f := Start(t)
	request := &adminv1.ImportRequest{State: &adminv1.State{}}
	for i := range 200 {
		request.State.Accounts = append(request.State.Accounts, contractRow(strconv.Itoa(i), 5, nil, nil))
	}
	f.LoseAnswer(1)
	RequireFails(t, ErrOf(f.Import(f.Ctx, request)), tiers.ErrUnavailable, "after 62 of 200")
	var reports [][2]int
	response := Must(importer.Import(f.Ctx, f.Store, request, importer.Options{Progress: func(done, total int) error {
		reports = append(reports, [2]int{done, total})
		return nil
	}}))
	require.Equal(t, [3]int32{76, 0, 124}, tally(response))
	require.Equal(t, [][2]int{{62, 76}, {76, 76}}, reports)
	require.Equal(t, 200, f.Accounts())
}

func TestLargestAccountsFitEtcd(t *testing.T) {
	f := Start(t)
	state := &adminv1.State{}
	for i := range 61 {
		state.Accounts = append(state.Accounts, &adminv1.Account{Id: fmt.Sprint("small", i)})
	}
	wide := &adminv1.Account{Id: "wide"}
	for i := range tiers.MaxSubscriptions {
		name := fmt.Sprint("p", i)
		state.Plans = append(state.Plans, &adminv1.Plan{Name: name, Limits: Limits(1)})
		wide.Subscriptions = append(wide.Subscriptions, &adminv1.Subscription{Product: name, Plan: name})
	}
	state.Accounts = append(state.Accounts, wide)
	for i := range 8 {
		heavy := &adminv1.Account{Id: fmt.Sprint("heavy", i)}
		for day := range time.Duration(tiers.MaxContracts) {
			heavy.Contracts = append(heavy.Contracts, &adminv1.Contract{Limits: Limits(1), From: f.In(day * Day), Note: strings.Repeat("x", 190)})
		}
		state.Accounts = append(state.Accounts, heavy)
	}
	request := &adminv1.ImportRequest{State: state, Reason: strings.Repeat("x", tiers.MaxTextBytes)}
	require.Empty(t, Must(f.Import(f.Ctx, request)).Problems)
	require.Equal(t, len(state.Accounts), f.Accounts())
	RequireFails(t, ErrOf(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "heavy0", Limits: Limits(1)})), tiers.ErrInvalid, "501 contracts")
}

func TestImportAndExportRespectRoles(t *testing.T) {
	f := Start(t)
	Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_EDITOR}))
	editor := As(t, "bo", tiers.Editor)
	for _, state := range []*adminv1.State{
		{Tokens: []*adminv1.Token{{Name: "bo", Role: adminv1.Role_ROLE_ADMIN, Sha256: new(strings.Repeat("0", 64))}}},
		{Plans: []*adminv1.Plan{{Name: "launch", Limits: Limits(1)}}},
		{Settings: &adminv1.Settings{Shadow: new(true)}},
	} {
		RequireFails(t, ErrOf(f.Import(editor, &adminv1.ImportRequest{State: state})), tiers.ErrForbidden, "admin role")
	}
	require.ErrorIs(t, ErrOf(f.Export(editor, &adminv1.ExportRequest{})), tiers.ErrForbidden)
	open := Must(f.Export(editor, &adminv1.ExportRequest{WithoutSecrets: true})).State
	require.NotContains(t, open.String(), "sha256")
	require.Equal(t, [3]int32{0, 0, 6}, tally(Must(f.Import(editor, &adminv1.ImportRequest{State: open}))))
}

func TestADryRunShowsNewAccountsAsTheAuditTrailWill(t *testing.T) {
	f := Start(t)
	revoked := &adminv1.Key{Id: "k-1", Secret: new("legacy-key-1"), Revoked: f.In(-Day)}
	state := &adminv1.State{Accounts: []*adminv1.Account{{Id: "bare"}, contractRow("big", 500, nil, nil), {Id: "leaked", Keys: []*adminv1.Key{revoked}}}}
	preview := Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: state, DryRun: true}))
	require.Equal(t, [3]int32{3, 0, 0}, tally(preview))
	require.Zero(t, f.Accounts())

	Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: state, Reviewed: preview.Review}))
	require.Equal(t, 3, f.Accounts())
	for _, difference := range preview.Differences {
		entries := Must(f.ListAudit(f.Ctx, &adminv1.ListAuditRequest{Account: difference.Name})).Entries
		require.Len(t, entries, 1)
		require.Equal(t, entries[0].Changes, difference.Changes)
	}
}
