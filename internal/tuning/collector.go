package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// headroom is the garbage to gather before a collection. Go's default, as much
	// as is live, means hundreds of collections a second on a small heap.
	headroom = 192 << 20
	// minPercent keeps the cost of collecting a large heap in proportion.
	minPercent = 50
	// smallestHeap is what the runtime takes any smaller live heap for.
	smallestHeap = 4 << 20
)

// CollectLazily sets a soft limit of 90% of the container's memory, and paces collections
// below it. GOMEMLIMIT and GOGC, where set, are left to rule.
func CollectLazily() {
	_, _ = memlimit.Set() // outside a container there is no limit to find
	if os.Getenv("GOGC") == "" {
		paceCollector(struct{}{})
	}
}

// paceCollector runs again after every collection.
func paceCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(minPercent, int(100*headroom/max(live[0].Value.Uint64(), smallestHeap))))
	runtime.AddCleanup(new(*byte), paceCollector, struct{}{})
}
