package store

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/etcd/record"
)

// BenchmarkIndexAgainstMap gives the figures that keep the index in place of two Go maps.
func BenchmarkIndexAgainstMap(b *testing.B) {
	const accounts = 1_000_000
	entries := make([]entry, accounts)
	for i := range entries {
		id, account := Customer(i)
		encoded, err := record.Encode(account)
		require.NoError(b, err)
		entries[i] = newEntry(id, 1, account, encoded)
	}
	collect := func() (heap float64, took time.Duration) {
		runtime.GC()
		start := time.Now()
		runtime.GC()
		took = time.Since(start)
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc), took
	}
	measure := func(name string, build func() (find func(id string) entry)) {
		b.Run(name, func(b *testing.B) {
			heapBefore, tookBefore := collect()
			start := time.Now()
			find := build()
			building := time.Since(start)
			heap, took := collect()
			for i := 0; b.Loop(); i++ {
				if want := entries[i*7919%accounts]; find(want.id()) != want {
					b.Fatal("an entry was not found")
				}
			}
			b.ReportMetric((heap-heapBefore)/1e6, "MB")
			b.ReportMetric(building.Seconds(), "build-s")
			b.ReportMetric(float64((took - tookBefore).Milliseconds()), "collection-ms")
		})
	}
	measure("index", func() func(string) entry {
		lookup := newLookup(nil)
		for _, e := range entries {
			lookup.replace("", e)
		}
		return func(id string) entry {
			found, _ := lookup.account(id)
			return found
		}
	})
	measure("maps", func() func(string) entry {
		byID, byKeyHash := map[string]entry{}, map[string]entry{}
		for _, e := range entries {
			byID[e.id()] = e
			for key := range e.keys {
				byKeyHash[key.hash()] = e
			}
		}
		return func(id string) entry {
			runtime.KeepAlive(byKeyHash)
			return byID[id]
		}
	})
}
