package tiers

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestAudit(t *testing.T) {
	f := newFixture(t)
	id := f.addContract("acme", 500, nil, nil)
	f.subscribe("acme2", "listings", "growth")
	f.advance(time.Hour)
	edit := must(f.EditContract(as(t, "bo", adminv1.Role_ROLE_EDITOR), &adminv1.EditContractRequest{
		Account: "acme", Id: id, Limits: limits(800), Note: new("a\nb"), Reason: "renewal",
	}))
	batch := must(f.etcd.Get(f.ctx, auditLogPrefix, clientv3.WithFirstKey()...)).Kvs[0]
	require.Equal(t, edit.Change.After.Account.Version, batch.ModRevision, "one transaction holds the change and its entry")
	f.advance(time.Hour)
	var rows []*adminv1.Account
	for i := range 150 {
		rows = append(rows, &adminv1.Account{Id: fmt.Sprint("bulk", i)})
	}
	f.importAccounts(rows...)
	must(f.etcd.Put(f.ctx, auditLogPrefix+auditTime(f.now().Unix()), "edited by hand"))
	must(f.etcd.Compact(f.ctx, f.etcdRevision()))

	entries := f.audit(&adminv1.ListAuditRequest{Account: "acme", PageSize: 1})
	require.Equal(t, []string{"contract.edit", "contract.add"}, mapSlice(entries, (*adminv1.AuditEntry).GetAction))
	require.Equal(t, []string{"bo", "renewal"}, []string{entries[0].Actor, entries[0].Reason})
	requireSame(t, f.in(-time.Hour), entries[0].Time)
	requireSame(t, entries[1].After, entries[0].Before)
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
		{&adminv1.ListAuditRequest{From: f.in(-time.Hour), Until: f.in(0)}, 1},
	} {
		require.Len(t, f.audit(filter.request), filter.want, "%v", filter.request)
	}
}

func TestAuditKeepsOrderAcrossReads(t *testing.T) {
	f := newFixture(t)
	const writes = auditReadSize + 6
	for i := range int64(writes) {
		require.NoError(t, f.RecordReset(f.ctx, &adminv1.ResetUsageRequest{Account: "acme", Reason: fmt.Sprint(i)}, nil))
	}
	for _, account := range []string{"", "acme"} {
		entries := f.audit(&adminv1.ListAuditRequest{Account: account, Action: "usage"})
		require.Len(t, entries, writes)
		for i, entry := range entries {
			require.Equal(t, fmt.Sprint(writes-1-i), entry.Reason)
		}
	}
}

func TestPruneAudit(t *testing.T) {
	f := newFixture(t)
	var rows []*adminv1.Account
	for i := range 200 {
		rows = append(rows, &adminv1.Account{Id: fmt.Sprint("bulk", i)})
	}
	f.importAccounts(rows...)
	for range auditReadSize {
		must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{}))
	}
	const old = 4 + 200 + auditReadSize
	f.advance(time.Second)
	f.subscribe("bulk1", "listings", "growth")
	prune := func(dryRun bool) int64 {
		return must(f.PruneAudit(f.ctx, &adminv1.PruneAuditRequest{Before: f.in(0), DryRun: dryRun})).Entries
	}

	requireFails(t, errOf(f.PruneAudit(f.ctx, &adminv1.PruneAuditRequest{Before: f.in(time.Second)})), ErrInvalid, "has passed")
	require.EqualValues(t, old, prune(true))
	require.Len(t, f.audit(&adminv1.ListAuditRequest{}), old+1)
	require.EqualValues(t, old, prune(false))
	require.Equal(t, []string{"audit.prune", "account.subscribe"}, mapSlice(f.audit(&adminv1.ListAuditRequest{}), (*adminv1.AuditEntry).GetAction))
	require.EqualValues(t, 1, must(f.etcd.Get(f.ctx, auditIndexPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Count)
	require.Zero(t, prune(false))
}
