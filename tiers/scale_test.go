package tiers

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/internal/record"
)

// customer is a typical account: a subscription and a key, and for one in ten a contract.
func customer(i int) (string, *tiersv1.Account) {
	id := fmt.Sprintf("customer-%07d", i)
	hash := hashSecret("secret-" + id)
	account := &tiersv1.Account{
		Subscriptions: []*tiersv1.Subscription{{Product: "listings", Plan: "growth"}},
		Keys:          []*tiersv1.Key{{Id: newID(keyIDPrefix, id, "key"), Sha256: hash[:], Created: epoch().Unix()}},
	}
	if i%10 == 0 {
		account.Contracts = []*tiersv1.Contract{{
			Id: newID(contractIDPrefix, id, "contract"), Limits: &tiersv1.Limits{Minute: 500, Hour: 30_000, Day: 360_000},
			From: epoch().Unix(), Until: epoch().Unix() + int64(1+i%365)*passSeconds,
		}}
	}
	return id, account
}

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
		id, account := customer(i)
		request.State.Accounts = append(request.State.Accounts, exportAccount(newEntry(id, 1, account, must(record.Encode(account))), false))
	}
	return request
}

// Run with -benchtime 1x: each import needs an empty etcd.
func BenchmarkTransfer100k(b *testing.B) {
	request := customers(100_000)
	for b.Loop() {
		f := startOn(b, etcdtest.Start(b))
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
				f.perMinute("customer-0000001")
				waits = append(waits, time.Since(start))
			}
		})
		timed("import-s", func() { require.EqualValues(b, 100_000, must(f.Import(f.ctx, request)).Created) })
		timed("export-s", func() { require.Len(b, f.export().Accounts, 100_000) })
		timed("reimport-s", func() { require.EqualValues(b, 100_000, must(f.Import(f.ctx, request)).Unchanged) })
		importing.Store(false)
		deciding.Wait()
		slices.Sort(waits)
		b.ReportMetric(float64(waits[len(waits)*999/1000].Microseconds()), "limits-p99.9-µs")
	}
}

func BenchmarkMillionAccounts(b *testing.B) {
	const accounts, perTransaction = 1_000_000, 125
	etcd := etcdtest.Start(b)
	for first := 0; first < accounts; first += perTransaction {
		var puts []clientv3.Op
		for i := range perTransaction {
			id, account := customer(first + i)
			puts = append(puts, clientv3.OpPut(accountPrefix+id, string(must(record.Encode(account)))))
		}
		must(etcd.Txn(b.Context()).Then(puts...).Commit())
	}
	bytesBefore, objectsBefore := liveHeap()
	start := time.Now()
	f := startOn(b, etcd)
	loading := time.Since(start)
	bytesAfter, objectsAfter := liveHeap()
	require.Equal(b, accounts, f.Accounts())

	ids, secrets := make([]string, 1<<16), make([]string, 1<<16)
	for i := range ids {
		ids[i], _ = customer(i * 7919 % accounts)
		secrets[i] = "secret-" + ids[i]
	}
	now := f.now()
	run := func(name string, work func(i int)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				work(i % len(ids))
			}
		})
	}
	b.Run("Limits", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f.Limits(ids[i%len(ids)], now)
		}
		b.ReportMetric(loading.Seconds(), "load-s")
		b.ReportMetric((bytesAfter-bytesBefore)/accounts, "bytes/account")
		b.ReportMetric((objectsAfter-objectsBefore)/accounts, "objects/account")
	})
	run("Authenticate", func(i int) { f.Authenticate(secrets[i], now) })
	run("Show", func(i int) { f.show(ids[i]) })
	run("ListPage", func(i int) {
		must(f.ListAccounts(f.ctx, &adminv1.ListAccountsRequest{PageToken: cursor{Name: ids[i]}.token()}))
	})
	run("SearchWithoutMatch", func(int) { must(f.ListAccounts(f.ctx, &adminv1.ListAccountsRequest{Search: "customer-x"})) })
	run("SearchDigits", func(int) { must(f.ListAccounts(f.ctx, &adminv1.ListAccountsRequest{Search: "0999999"})) })
	run("EndingSoon", func(int) {
		must(f.ListContracts(f.ctx, &adminv1.ListContractsRequest{EndingWithinSeconds: 30 * passSeconds}))
	})
	run("Write", func(i int) { f.addContract(ids[i], 1, nil, nil) })
}
