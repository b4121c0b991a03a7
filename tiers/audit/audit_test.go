package audit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/change"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const (
	readSize = 64
)

func TestAudit(t *testing.T) {
	f := Start(t)
	id := f.Sign("acme", 500, nil, nil)
	f.PutOn("acme2", "listings", "growth")
	f.Advance(time.Hour)
	edit := Must(f.EditContract(As(t, "bo", tiers.Editor), &adminv1.EditContractRequest{
		Account: "acme", Id: id, Limits: Limits(800), Note: new("a\nb"), Reason: "renewal",
	}))
	batch := Must(f.Etcd.Get(f.Ctx, layout.AuditLog, clientv3.WithFirstKey()...)).Kvs[0]
	require.Equal(t, edit.Change.After.Account.Version, batch.ModRevision, "one transaction holds the change and its entry")
	f.Advance(time.Hour)
	f.ImportAccounts(bulk("bulk%d", 150)...)
	Must(f.Etcd.Put(f.Ctx, fmt.Sprintf("%s%010x", layout.AuditLog, tiers.Never-f.Now().Unix()), "edited by hand"))
	Must(f.Etcd.Compact(f.Ctx, f.EtcdRevision()))

	entries := f.Entries(&adminv1.ListAuditRequest{Account: "acme", PageSize: 1})
	require.Equal(t, []string{"contract.edit", "contract.add"}, adminmsg.Each(entries, (*adminv1.AuditEntry).GetAction))
	require.Equal(t, []string{"bo", "renewal"}, []string{entries[0].Actor, entries[0].Reason})
	RequireSame(t, f.In(-time.Hour), entries[0].Time)
	RequireSame(t, entries[1].After, entries[0].Before)
	require.Equal(t, []string{"~ contract " + id + `: per_minute 500 -> 800, note none -> "a\nb"`}, entries[0].Changes)

	for _, filter := range []struct {
		request *adminv1.ListAuditRequest
		want    int
	}{
		{&adminv1.ListAuditRequest{PageSize: 7}, 4 + 3 + 150},
		{&adminv1.ListAuditRequest{Actor: "bo"}, 1},
		{&adminv1.ListAuditRequest{Action: "contract"}, 2},
		{&adminv1.ListAuditRequest{Action: "contract.add"}, 1},
		{&adminv1.ListAuditRequest{Account: "bulk1"}, 1},
		{&adminv1.ListAuditRequest{Account: "nobody"}, 0},
		{&adminv1.ListAuditRequest{From: f.In(-time.Hour), Until: f.In(0)}, 1},
	} {
		require.Len(t, f.Entries(filter.request), filter.want, "%v", filter.request)
	}
}

func TestAuditKeepsOrderAcrossReads(t *testing.T) {
	f := Start(t)
	const writes = readSize + 6
	for i := range int64(writes) {
		Must(f.Write(f.Ctx, store.Intent{Action: "usage.reset", Reason: fmt.Sprint(i)}, func(tx *store.Tx) error {
			tx.Audit(audit.Lines("acme"))
			return nil
		}))
	}
	for _, account := range []string{"", "acme"} {
		entries := f.Entries(&adminv1.ListAuditRequest{Account: account, Action: "usage"})
		require.Len(t, entries, writes)
		for i, entry := range entries {
			require.Equal(t, fmt.Sprint(writes-1-i), entry.Reason)
		}
	}
}

func TestPruneAudit(t *testing.T) {
	f := Start(t)
	f.ImportAccounts(bulk("bulk%d", 200)...)
	for range readSize {
		Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
	}
	const old = 4 + 200 + readSize
	f.Advance(time.Second)
	f.PutOn("bulk1", "listings", "growth")
	prune := func(dryRun bool) int64 {
		return Must(f.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(0), DryRun: dryRun})).Entries
	}

	RequireFails(t, ErrOf(f.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(time.Second)})), tiers.ErrInvalid, "has passed")
	require.EqualValues(t, old, prune(true))
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{}), old+1)
	require.EqualValues(t, old, prune(false))
	require.Equal(t, []string{"audit.prune", "account.subscribe"}, adminmsg.Each(f.Entries(&adminv1.ListAuditRequest{}), (*adminv1.AuditEntry).GetAction))
	require.EqualValues(t, 1, countKeys(f, layout.AuditAccounts))
	require.Zero(t, prune(false))
}

func bulk(format string, count int) (rows []*adminv1.Account) {
	for i := range count {
		rows = append(rows, &adminv1.Account{Id: fmt.Sprintf(format, i)})
	}
	return rows
}

func countKeys(f *Fixture, prefix string) int64 {
	return Must(f.Etcd.Get(f.Ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count
}

func TestEntryHoldsOnlyWhatChanged(t *testing.T) {
	f := Start(t)
	var id string
	for range 50 {
		id = Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "acme", Limits: Limits(5), Note: strings.Repeat("n", 100)})).Contract.Id
	}
	Must(f.EditContract(f.Ctx, &adminv1.EditContractRequest{Account: "acme", Id: id, Until: f.In(Day)}))
	require.Less(t, len(Must(f.Etcd.Get(f.Ctx, layout.AuditLog, clientv3.WithFirstKey()...)).Kvs[0].Value), 500)
	details := Must(f.ListAudit(f.Ctx, &adminv1.ListAuditRequest{PageSize: 1})).Entries[0].Details
	require.Len(t, details, 1)
	RequireSame(t, &adminv1.Change{Kind: "contract", Id: id, Type: change.Edited, Fields: []*adminv1.FieldChange{
		{Field: "until", After: &adminv1.FieldValue{Kind: &adminv1.FieldValue_End{End: f.In(Day)}}},
	}}, details[0])
}

func TestTheTrailHoldsNoHashOfASecret(t *testing.T) {
	f := Start(t)
	key := Must(f.CreateKey(f.Ctx, &adminv1.CreateKeyRequest{Account: "acme"}))
	token := Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: "bo", Role: adminv1.Role_ROLE_VIEWER}))
	Must(f.RevokeKey(f.Ctx, &adminv1.RevokeKeyRequest{Id: key.Key.Id}))
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "bo"}))
	batches := Must(f.Etcd.Get(f.Ctx, layout.AuditLog, clientv3.WithPrefix())).Kvs
	require.Len(t, batches, 1+4)
	for _, batch := range batches {
		for _, secret := range []string{key.Secret, token.Secret} {
			hash := tiers.HashSecret(secret)
			require.NotContains(t, string(batch.Value), string(hash[:]))
		}
	}
}

func TestImportIsOneEntryThatOpens(t *testing.T) {
	f := Start(t)
	f.PutOn("bulk1", "listings", "growth")
	rows := bulk("bulk%d", 150)
	rows[1].Shadow = new(true)
	id := Must(f.Import(As(t, "bo", tiers.Editor), &adminv1.ImportRequest{State: &adminv1.State{Accounts: rows}, Source: "crm", FileName: "q1.csv"})).ImportId
	f.PutOn("bulk1", "listings", "launch")

	folded := f.Entries(&adminv1.ListAuditRequest{FoldImports: true, PageSize: 1})
	require.Equal(t, []string{"account.subscribe", "import", "account.subscribe"}, adminmsg.Each(folded[:3], (*adminv1.AuditEntry).GetAction))
	RequireSame(t, &adminv1.AuditEntry{
		Time: f.In(0), Actor: "bo", Action: "import", ImportId: id, Import: &adminv1.ImportSummary{Created: 149, Updated: 1, Source: "crm", FileName: "q1.csv"},
	}, folded[1])
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{ImportId: id, FoldImports: true, PageSize: 40}), 150)
	require.Len(t, f.Entries(&adminv1.ListAuditRequest{Actor: "ada"}), 2)
	own := f.Entries(&adminv1.ListAuditRequest{Account: "bulk1", FoldImports: true})
	require.Equal(t, []string{"", id, ""}, adminmsg.Each(own, (*adminv1.AuditEntry).GetImportId))

	theirs := Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: bulk("other%d", 1)}, Part: &adminv1.ImportPart{ImportId: id}}))
	require.NotEqual(t, id, theirs.ImportId, "nobody can add to another person's import")
}

func TestLargeImportIsIndexedByBatch(t *testing.T) {
	f := Start(t)
	const count = 2500
	rows := bulk("bulk%d", count)
	f.ImportAccounts(rows...)
	require.Less(t, countKeys(f, "/rlsd/audit/"), int64(count/10))
	f.PutOn("bulk7", "listings", "growth")
	f.Advance(time.Second)
	for _, row := range rows {
		row.Shadow = new(true)
	}
	f.ImportAccounts(rows...)

	actions := func(account string) []string {
		return adminmsg.Each(f.Entries(&adminv1.ListAuditRequest{Account: account, PageSize: 1}), (*adminv1.AuditEntry).GetAction)
	}
	require.Equal(t, []string{"import", "account.subscribe", "import"}, actions("bulk7"))
	for _, account := range []string{"bulk0", "bulk1052", "bulk1053", "bulk999"} {
		require.Equal(t, []string{"import", "import"}, actions(account), account)
	}
	for _, account := range []string{"a", "bulk1x", "z"} {
		require.Empty(t, actions(account), account)
	}

	Must(f.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(0)}))
	require.Equal(t, []string{"import"}, actions("bulk7"))
	f.Advance(time.Second)
	Must(f.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(0)}))
	require.EqualValues(t, 1, countKeys(f, "/rlsd/audit/"), "only the entry of the pruning is left")
}
