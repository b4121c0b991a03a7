package flatmap

import (
	"fmt"
	"hash/maphash"
	"runtime"
	"testing"
)

// BenchmarkCollection times a garbage collection beside a million entries of a counter's size.
func BenchmarkCollection(b *testing.B) {
	type counter [4]int64
	measure := func(b *testing.B, insert func(key string)) {
		for i := range 1_000_000 {
			insert(fmt.Sprintf("account-%07d", i))
		}
		for b.Loop() {
			runtime.GC()
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB")
		runtime.KeepAlive(insert)
	}
	b.Run("flatmap", func(b *testing.B) {
		m, seed := &Map[counter]{}, maphash.MakeSeed()
		measure(b, func(key string) { m.Insert(key, uint32(maphash.String(seed, key)), counter{}) })
	})
	b.Run("Go map", func(b *testing.B) {
		m := map[string]counter{}
		measure(b, func(key string) { m[key] = counter{} })
	})
}
