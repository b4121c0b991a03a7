package tiers

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
)

func contractRow(account string, perMinute int64, from, until *timestamppb.Timestamp) *adminv1.Account {
	return &adminv1.Account{Id: account, Contracts: []*adminv1.Contract{{Limits: limits(perMinute), From: from, Until: until}}}
}

func planRow(account, plan string) *adminv1.Account {
	return &adminv1.Account{Id: account, Subscriptions: []*adminv1.Subscription{{Plan: plan}}}
}

func tally(response *adminv1.ImportResponse) [3]int32 {
	return [3]int32{response.Created, response.Updated, response.Unchanged}
}

func TestBackupRestoresAnEqualState(t *testing.T) {
	f := newFixture(t)
	must(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "scale", Limits: limits(200)}))
	must(f.SetPlan(f.ctx, &adminv1.SetPlanRequest{Name: "launch", Limits: limits(11), Rank: new(int32(0))}))
	must(f.SetServiceShadow(f.ctx, &adminv1.SetServiceShadowRequest{Shadow: true}))
	must(f.SetAccountShadow(f.ctx, &adminv1.SetAccountShadowRequest{Account: "quiet", Shadow: true}))
	f.subscribe("acme", "listings", "scale")
	must(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "growth", Trial: true, From: f.in(day), Note: "=1+1"}))
	f.addContract("acme", 500, nil, nil)
	f.addContract("acme", 600, nil, nil)
	must(f.EndContract(f.ctx, &adminv1.EndContractRequest{Account: "acme", Id: f.addContract("acme", 700, nil, nil)}))
	key := must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme", Note: "ci"}))
	must(f.RevokeKey(f.ctx, &adminv1.RevokeKeyRequest{Id: must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"})).Key.Id}))
	must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{}))
	token := must(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_EDITOR}))
	backup := f.export()

	restored := startOn(t, etcdtest.Start(t))
	restored.advance(time.Hour)
	require.Empty(t, must(restored.Import(f.ctx, &adminv1.ImportRequest{State: backup})).Problems)
	requireSame(t, backup, restored.export())
	require.EqualValues(t, 600, restored.perMinute("acme"))
	account, _ := restored.Authenticate(key.Secret, restored.now())
	require.Equal(t, "acme", account)
	caller, _ := restored.Identify(token.Secret)
	require.Equal(t, Caller{"bo", adminv1.Role_ROLE_EDITOR}, caller)

	before := restored.etcdRevision()
	must(restored.Import(f.ctx, &adminv1.ImportRequest{State: backup}))
	// What a spreadsheet keeps of the same state changes nothing either.
	var rows []*adminv1.Account
	for _, account := range f.export().Accounts {
		for _, subscription := range account.Subscriptions {
			subscription.Trial = nil
			rows = append(rows, &adminv1.Account{Id: account.Id, Subscriptions: []*adminv1.Subscription{subscription}})
		}
		for _, contract := range account.Contracts {
			contract.Id = ""
			rows = append(rows, &adminv1.Account{Id: account.Id, Contracts: []*adminv1.Contract{contract}})
		}
	}
	require.Equal(t, [3]int32{0, 0, 2}, tally(restored.importAccounts(rows...)))
	require.Equal(t, before, restored.etcdRevision())

	must(f.RevokeKey(f.ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	must(f.Import(f.ctx, &adminv1.ImportRequest{State: backup}))
	_, works := f.Authenticate(key.Secret, f.now())
	require.False(t, works, "an old backup must not bring back a revoked key")
}

func TestImportMergesRows(t *testing.T) {
	f := newFixture(t)
	f.subscribe("acme", "social", "launch")
	rows := []*adminv1.Account{planRow("acme", "Growth"), contractRow("big", 500, nil, nil), {Id: "acme", Keys: []*adminv1.Key{{Secret: new("legacy-key-1")}}}}

	preview := must(f.Import(f.ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: rows}, DryRun: true, MaxDifferences: 1}))
	require.Equal(t, [3]int32{1, 1, 0}, tally(preview))
	require.Len(t, preview.Differences, 1)
	require.Equal(t, "+ subscription listings: growth", preview.Differences[0].Changes[0])
	require.Equal(t, 1, f.Accounts())

	require.Equal(t, [3]int32{1, 1, 0}, tally(f.importAccounts(rows...)))
	require.Len(t, f.show("acme").Account.Subscriptions, 2)
	account, _ := f.Authenticate("legacy-key-1", f.now())
	require.Equal(t, "acme", account)

	f.advance(day)
	require.Equal(t, [3]int32{0, 1, 0}, tally(f.importAccounts(contractRow("big", 800, nil, nil))))
	require.Len(t, f.show("big").Account.Contracts, 1)
	require.EqualValues(t, 800, f.perMinute("big"))

	for _, step := range []struct {
		mark *bool
		want bool
	}{{new(true), true}, {nil, true}, {new(false), false}} {
		row := planRow("tryer", "growth")
		row.Subscriptions[0].Trial = step.mark
		f.importAccounts(row)
		require.Equal(t, step.want, f.show("tryer").InForce.Subscription.GetTrial())
	}
}

func TestAnyImportIsRepeatable(t *testing.T) {
	f := newFixture(t)
	moment := func(days ...time.Duration) *rapid.Generator[*timestamppb.Timestamp] {
		return rapid.SampledFrom(append(mapSlice(days, func(n time.Duration) *timestamppb.Timestamp { return f.in(n * day) }), nil))
	}
	rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *adminv1.Account {
		from, until := moment(-3, -2, 2).Draw(t, "from"), moment(-1, 1, 5).Draw(t, "until")
		if rapid.IntRange(0, 2).Draw(t, "kind") > 0 {
			return contractRow("", rapid.Int64Range(1, 2).Draw(t, "limit"), from, until)
		}
		plan := rapid.SampledFrom([]string{"launch", "growth"}).Draw(t, "plan")
		return &adminv1.Account{Subscriptions: []*adminv1.Subscription{{Plan: plan, From: from, Until: until}}}
	}), 1, 5)
	// file leaves out the accounts that the draw made invalid.
	file := func(firstSeed int) (file []*adminv1.Account) {
		for i := range 300 {
			own := rows.Example(firstSeed + i)
			for _, row := range own {
				row.Id = strconv.Itoa(i)
			}
			var check checker
			if check.accountPatches(own, builtInPlans()); !check.failed() {
				file = append(file, own...)
			}
		}
		return file
	}
	for _, file := range [][]*adminv1.Account{file(0), file(1000), file(2000)} {
		first := f.importAccounts(file...)
		require.Greater(t, first.Created+first.Updated, int32(100))
		f.advance(time.Minute)
		require.Empty(t, f.importAccounts(file...).Differences)
		f.advance(day)
		require.Empty(t, f.importAccounts(file...).Differences)
	}
}

func TestImportReportsEveryProblem(t *testing.T) {
	f := newFixture(t)
	taken := must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "owner"})).Secret
	rows := []*adminv1.Account{
		planRow("good", "growth"),
		planRow("a", "gold"),
		contractRow("", -1, nil, nil),
		contractRow("b", 1, f.in(day), f.in(0)),
		planRow("good", "launch"),
		{Id: "c", Keys: []*adminv1.Key{{Secret: new(taken)}}},
		{Id: "d", Keys: []*adminv1.Key{{Secret: new("tiny")}, {Sha256: new("zz")}}},
	}
	for i, row := range rows {
		row.Line = new(int32(i + 1))
	}
	before := f.etcdRevision()
	problems := f.importAccounts(rows...).Problems
	require.Equal(t, []string{"2 plan", "3 account", "3 per_minute", "4 until", "5 product", "6 secret", "7 secret", "7 sha256"},
		mapSlice(problems, func(p *adminv1.Problem) string { return fmt.Sprint(p.Line, " ", p.Field) }))
	require.NotContains(t, fmt.Sprint(problems), taken)
	require.Equal(t, before, f.etcdRevision())
}

func TestInterruptedImportIsRepeated(t *testing.T) {
	f := newFixture(t)
	request := &adminv1.ImportRequest{State: &adminv1.State{}}
	for i := range 200 {
		request.State.Accounts = append(request.State.Accounts, contractRow(strconv.Itoa(i), 5, nil, nil))
	}
	f.loseAnswer(1)
	requireFails(t, errOf(f.Import(f.ctx, request)), ErrUnavailable, "after 62 of 200")
	var reports [][2]int
	response := must(f.ImportWithProgress(f.ctx, request, func(done, total int) error {
		reports = append(reports, [2]int{done, total})
		return nil
	}))
	require.Equal(t, [3]int32{76, 0, 124}, tally(response))
	require.Equal(t, [][2]int{{62, 76}, {76, 76}}, reports)
	require.Equal(t, 200, f.state().contracts.Len())
}

func TestLargestAccountsFitEtcd(t *testing.T) {
	f := newFixture(t)
	state := &adminv1.State{}
	for i := range batchCompares - 1 {
		state.Accounts = append(state.Accounts, &adminv1.Account{Id: fmt.Sprint("small", i)})
	}
	wide := &adminv1.Account{Id: "wide"}
	for i := range maxSubscriptions {
		name := fmt.Sprint("p", i)
		state.Plans = append(state.Plans, &adminv1.Plan{Name: name, Limits: limits(1)})
		wide.Subscriptions = append(wide.Subscriptions, &adminv1.Subscription{Product: name, Plan: name})
	}
	state.Accounts = append(state.Accounts, wide)
	for i := range 8 {
		contract := &adminv1.Contract{Limits: limits(1), Note: strings.Repeat("x", 200)}
		state.Accounts = append(state.Accounts, &adminv1.Account{Id: fmt.Sprint("heavy", i), Contracts: slices.Repeat([]*adminv1.Contract{contract}, maxContracts)})
	}
	request := &adminv1.ImportRequest{State: state, Reason: strings.Repeat("x", maxTextBytes)}
	require.Empty(t, must(f.Import(f.ctx, request)).Problems)
	require.Equal(t, len(state.Accounts), f.Accounts())
	requireFails(t, errOf(f.AddContract(f.ctx, &adminv1.AddContractRequest{Account: "heavy0", Limits: limits(1)})), ErrInvalid, "501 contracts")
}

func TestImportAndExportRespectRoles(t *testing.T) {
	f := newFixture(t)
	must(f.CreateKey(f.ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	must(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_EDITOR}))
	editor := as(t, "bo", adminv1.Role_ROLE_EDITOR)
	for _, state := range []*adminv1.State{
		{Tokens: []*adminv1.Token{{Name: "bo", Role: adminv1.Role_ROLE_ADMIN, Sha256: new(strings.Repeat("0", 64))}}},
		{Plans: []*adminv1.Plan{{Name: "launch", Limits: limits(1)}}},
		{Settings: &adminv1.Settings{Shadow: true}},
	} {
		requireFails(t, errOf(f.Import(editor, &adminv1.ImportRequest{State: state})), ErrForbidden, "admin role")
	}
	require.ErrorIs(t, errOf(f.Export(editor, &adminv1.ExportRequest{})), ErrForbidden)
	open := must(f.Export(editor, &adminv1.ExportRequest{WithoutSecrets: true})).State
	require.NotContains(t, open.String(), "sha256")
	require.Equal(t, [3]int32{0, 0, 6}, tally(must(f.Import(editor, &adminv1.ImportRequest{State: open}))))
}
