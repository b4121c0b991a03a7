package store_test

import (
	"encoding/hex"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/server/admin/adminmsg"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func liveHeap() (bytes, objects float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first only moves pooled buffers aside.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), float64(stats.HeapObjects)
}

func customers(count int) *adminv1.ImportRequest {
	request := &adminv1.ImportRequest{State: &adminv1.State{}}
	for i := range count {
		id, account := store.Customer(i)
		row := adminmsg.Account(id, account)
		row.Keys[0].Sha256 = new(hex.EncodeToString(account.Keys[0].Sha256))
		request.State.Accounts = append(request.State.Accounts, row)
	}
	return request
}

// Run with -benchtime 1x: each import needs an empty etcd.
func BenchmarkTransfer100k(b *testing.B) {
	request := customers(100_000)
	for b.Loop() {
		f := StartOn(b, etcdtest.Start(b))
		timed := func(unit string, work func()) {
			start := time.Now()
			work()
			b.ReportMetric(time.Since(start).Seconds(), unit)
		}
		var importing atomic.Bool
		importing.Store(true)
		var deciding sync.WaitGroup
		var waits []time.Duration
		deciding.Go(func() {
			for ; importing.Load(); time.Sleep(time.Millisecond) {
				start := time.Now()
				f.PerMinute("customer-0000001")
				waits = append(waits, time.Since(start))
			}
		})
		timed("import-s", func() { require.EqualValues(b, 100_000, Must(f.Import(f.Ctx, request)).Created) })
		timed("export-s", func() { require.Len(b, f.Exported().Accounts, 100_000) })
		timed("reimport-s", func() { require.EqualValues(b, 100_000, Must(f.Import(f.Ctx, request)).Unchanged) })
		importing.Store(false)
		deciding.Wait()
		slices.Sort(waits)
		b.ReportMetric(float64(waits[len(waits)*999/1000].Microseconds()), "limits-p99.9-µs")
	}
}

func BenchmarkManyAccounts(b *testing.B) {
	const perTransaction = 125
	accounts := *store.AccountCount
	etcd := etcdtest.Start(b)
	for first := 0; first < accounts; first += perTransaction {
		var puts []clientv3.Op
		for i := range perTransaction {
			id, account := store.Customer(first + i)
			puts = append(puts, clientv3.OpPut("/rlsd/tiers/accounts/"+id, string(Must(record.Encode(account)))))
		}
		Must(etcd.Txn(b.Context()).Then(puts...).Commit())
	}
	bytesBefore, objectsBefore := liveHeap()
	start := time.Now()
	f := StartOn(b, etcd)
	loading := time.Since(start)
	bytesAfter, objectsAfter := liveHeap()
	require.Equal(b, accounts, f.Accounts())

	ids, secrets := make([]string, 1<<16), make([]string, 1<<16)
	for i := range ids {
		ids[i], _ = store.Customer(i * 7919 % accounts)
		secrets[i] = "secret-" + ids[i]
	}
	now := f.Now()
	run := func(name string, work func(i int)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				work(i % len(ids))
			}
		})
	}
	b.Run("ReadGrant", func(b *testing.B) {
		var grant tiers.Grant
		for i := 0; b.Loop(); i++ {
			f.ReadGrant(&grant, ids[i%len(ids)], now)
		}
		b.ReportMetric(loading.Seconds(), "load-s")
		b.ReportMetric((bytesAfter-bytesBefore)/float64(accounts), "bytes/account")
		b.ReportMetric((objectsAfter-objectsBefore)/float64(accounts), "objects/account")
	})
	run("Authenticate", func(i int) { f.Authenticate(secrets[i], now) })
	run("Show", func(i int) { f.Show(ids[i]) })
	run("ListPage", func(i int) {
		Must(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{PageToken: adminmsg.Cursor{Name: ids[i]}.Token()}))
	})
	run("SearchWithoutMatch", func(int) { Must(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{Search: "customer-x"})) })
	run("SearchDigits", func(int) { Must(f.ListAccounts(f.Ctx, &adminv1.ListAccountsRequest{Search: "0999999"})) })
	run("EndingSoon", func(int) {
		Must(f.ListContracts(f.Ctx, &adminv1.ListContractsRequest{EndingWithinSeconds: 30 * 86400}))
	})
	run("LastPageOfContracts", func(int) {
		Must(f.ListContracts(f.Ctx, &adminv1.ListContractsRequest{PageToken: adminmsg.Cursor{Second: tiers.MaxSecond}.Token()}))
	})
	run("Write", func(i int) { f.Sign(ids[i], 1, nil, nil) })
}
