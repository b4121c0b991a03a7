package wait

import "runtime/metrics"

// RunQueue is the number of goroutines that are waiting for a processor. Counting them takes a lock.
func RunQueue() int64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
