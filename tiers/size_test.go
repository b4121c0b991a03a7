package tiers

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
)

// BenchmarkEtcdSize reports what each kind of write adds to a compacted etcd.
// Run with -benchtime 1x.
func BenchmarkEtcdSize(b *testing.B) {
	const imported, single = 10_000, 1000
	for b.Loop() {
		etcd := etcdtest.Start(b)
		f := startOn(b, etcd)
		size := func() int64 {
			must(etcd.Compact(f.ctx, must(etcd.Put(f.ctx, "/measured", "")).Header.Revision, clientv3.WithCompactPhysical()))
			return must(etcd.Status(f.ctx, "")).DbSizeInUse
		}
		last := size()
		report := func(unit string, count float64) {
			now := size()
			b.ReportMetric(float64(now-last)/count, unit)
			last = now
		}
		request := customers(imported)
		request.Reason = "migration from the old gateway"
		must(f.Import(f.ctx, request))
		report("B/imported-account", imported)
		f.advance(day)
		must(f.PruneAudit(f.ctx, &adminv1.PruneAuditRequest{Before: f.in(0)}))
		report("B/pruned-import-entry", imported)

		for _, account := range request.State.Accounts[:single] {
			f.subscribe(account.Id, DefaultProduct, "launch")
		}
		report("B/change", single)
		for range single {
			must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{}))
		}
		f.advance(day)
		require.NoError(b, f.removeEndedPasses(f.ctx))
		report("B/ended-pass", single)
	}
}
