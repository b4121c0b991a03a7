package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

// BenchmarkEtcdSize reports what each kind of write adds to a compacted etcd.
// Run with -benchtime 1x.
func BenchmarkEtcdSize(b *testing.B) {
	const imported, single = 10_000, 1000
	for b.Loop() {
		etcd := etcdtest.Start(b)
		f := StartOn(b, etcd)
		size := func() int64 {
			Must(etcd.Compact(f.Ctx, Must(etcd.Put(f.Ctx, "/measured", "")).Header.Revision, clientv3.WithCompactPhysical()))
			return Must(etcd.Status(f.Ctx, "")).DbSizeInUse
		}
		last := size()
		report := func(unit string, count float64) {
			now := size()
			b.ReportMetric(float64(now-last)/count, unit)
			last = now
		}
		request := customers(imported)
		request.Reason = "migration from the old gateway"
		Must(f.Import(f.Ctx, request))
		report("B/imported-account", imported)
		f.Advance(Day)
		Must(f.PruneAudit(f.Ctx, &adminv1.PruneAuditRequest{Before: f.In(0)}))
		report("B/pruned-import-entry", imported)

		for _, account := range request.State.Accounts[:single] {
			f.PutOn(account.Id, tiers.DefaultProduct, "launch")
		}
		report("B/change", single)
		for range single {
			Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{}))
		}
		f.Advance(Day)
		require.NoError(b, f.RemoveEndedPasses(f.Ctx))
		report("B/ended-pass", single)
	}
}
