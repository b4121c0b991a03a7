package audit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	. "example.com/rlsd/internal/admintest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const (
	logPrefix   = "/rlsd/audit/log/"
	indexPrefix = "/rlsd/audit/accounts/"
	readSize    = 64
)

func TestAudit(t *testing.T) {
	f := Start(t)
	id := f.Sign("acme", 500, nil, nil)
	f.PutOn("acme2", "listings", "growth")
	f.Advance(time.Hour)
	edit := Must(f.EditContract(As(t, "bo", tiers.Editor), &adminv1.EditContractRequest{
		Account: "acme", Id: id, Limits: Limits(800), Note: new("a\nb"), Reason: "renewal",
	}))
	batch := Must(f.Etcd.Get(f.Ctx, logPrefix, clientv3.WithFirstKey()...)).Kvs[0]
	require.Equal(t, edit.Change.After.Account.Version, batch.ModRevision, "one transaction holds the change and its entry")
	f.Advance(time.Hour)
	var rows []*adminv1.Account
	for i := range 150 {
		rows = append(rows, &adminv1.Account{Id: fmt.Sprint("bulk", i)})
	}
	f.ImportAccounts(rows...)
	Must(f.Etcd.Put(f.Ctx, fmt.Sprintf("%s%010x", logPrefix, tiers.Never-f.Now().Unix()), "edited by hand"))
	Must(f.Etcd.Compact(f.Ctx, f.EtcdRevision()))

	entries := f.Entries(&adminv1.ListAuditRequest{Account: "acme", PageSize: 1})
	require.Equal(t, []string{"contract.edit", "contract.add"}, adminmsg.Each(entries, (*adminv1.AuditEntry).GetAction))
	require.Equal(t, []string{"bo", "renewal"}, []string{entries[0].Actor, entries[0].Reason})
	RequireSame(t, f.In(-time.Hour), entries[0].Time)
	RequireSame(t, entries[1].After, entries[0].Before)
	require.Equal(t, []string{"~ contract " + id + `: 500/minute 100000/hour unlimited/day from 2027-03-01T12:00:00Z` +
		` -> 800/minute 100000/hour unlimited/day from 2027-03-01T12:00:00Z "a\nb"`}, entries[0].Changes)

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
			tx.Audit(&adminv1.AuditEntry{Account: "acme"})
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
	var rows []*adminv1.Account
	for i := range 200 {
		rows = append(rows, &adminv1.Account{Id: fmt.Sprint("bulk", i)})
	}
	f.ImportAccounts(rows...)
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
	require.EqualValues(t, 1, Must(f.Etcd.Get(f.Ctx, indexPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count)
	require.Zero(t, prune(false))
}
