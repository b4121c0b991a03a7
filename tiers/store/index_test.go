package store

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/etcd/record"
)

// AccountCount sizes the benchmarks of scale.
var AccountCount = flag.Int("accounts", 1_000_000, "how many accounts the benchmarks of scale hold")

func TestNamesWhoseHashesCollideAreAllFound(t *testing.T) {
	x := newIndex()
	var names []string
	for len(x.collided) < 3 {
		names = append(names, strconv.Itoa(len(names)))
		x.add(names[len(names)-1], position(len(names)-1))
	}
	found := func(name string) bool {
		_, found := x.find(name, func(at position) bool { return names[at] == name })
		return found
	}
	for name, at := range x.collided {
		first := x.byHash[x.hash(name)]
		require.True(t, found(name) && found(names[first]))
		x.remove(names[first], first)
		require.True(t, found(name) && !found(names[first]))
		x.remove(name, at)
		require.False(t, found(name))
	}
}

// BenchmarkIndexAgainstMap gives the figures that keep the index in place of two Go maps.
func BenchmarkIndexAgainstMap(b *testing.B) {
	accounts := *AccountCount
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
			lookup.replace(e.id(), e)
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
