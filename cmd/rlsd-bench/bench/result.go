package bench

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"
)

// Result is what a run measured. The server figures are 0 without its process ids.
// Each decision in a batch counts as a call, and the latencies are those of whole batches.
type Result struct {
	Seconds        float64 `json:"seconds"`
	CallsPerSecond float64 `json:"calls_per_second"` // admitted or denied; errors do not count
	Admitted       int64   `json:"admitted"`
	Denied         int64   `json:"denied"`
	Errors         int64   `json:"errors"`

	P50Micros  int64 `json:"p50_us"`
	P99Micros  int64 `json:"p99_us"`
	P999Micros int64 `json:"p999_us"`
	MaxMicros  int64 `json:"max_us"`

	ServerCPUMicros     float64 `json:"server_cpu_us_per_call"`
	GeneratorCPUMicros  float64 `json:"generator_cpu_us_per_call"`
	ServerResidentBytes int64   `json:"server_resident_bytes"`
}

func newResult(t tally, elapsed time.Duration, before, after usage) Result {
	decisions := t.counts[admitted] + t.counts[denied] + t.counts[failed]
	perCall := func(cpu time.Duration) float64 { return cpu.Seconds() * 1e6 / float64(max(decisions, 1)) }
	return Result{
		Seconds:             elapsed.Seconds(),
		CallsPerSecond:      float64(t.counts[admitted]+t.counts[denied]) / elapsed.Seconds(),
		Admitted:            t.counts[admitted],
		Denied:              t.counts[denied],
		Errors:              t.counts[failed],
		P50Micros:           t.micros.ValueAtPercentile(50),
		P99Micros:           t.micros.ValueAtPercentile(99),
		P999Micros:          t.micros.ValueAtPercentile(99.9),
		MaxMicros:           t.micros.Max(),
		ServerCPUMicros:     perCall(after.serverCPU - before.serverCPU),
		GeneratorCPUMicros:  perCall(after.generatorCPU - before.generatorCPU),
		ServerResidentBytes: after.serverResident,
	}
}

// WriteTable writes the result for a person to read.
func (r Result) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Calls a second\t%.0f\n", r.CallsPerSecond)
	fmt.Fprintf(table, "Admitted\t%d\nDenied\t%d\nErrors\t%d\n", r.Admitted, r.Denied, r.Errors)
	fmt.Fprintf(table, "p50\t%d µs\np99\t%d µs\np99.9\t%d µs\nSlowest\t%d µs\n", r.P50Micros, r.P99Micros, r.P999Micros, r.MaxMicros)
	fmt.Fprintf(table, "Generator CPU per call\t%.1f µs\n", r.GeneratorCPUMicros)
	if r.ServerResidentBytes > 0 {
		fmt.Fprintf(table, "Server CPU per call\t%.1f µs\n", r.ServerCPUMicros)
		fmt.Fprintf(table, "Server resident memory\t%d MB\n", r.ServerResidentBytes/1e6)
	}
	return table.Flush()
}

// tally counts the calls that have ended.
type tally struct {
	counts counts
	micros *hdrhistogram.Histogram
}

func newTally() tally { return tally{micros: hdrhistogram.New(1, time.Hour.Microseconds(), 3)} }

func (t *tally) calls() int64 { return t.micros.TotalCount() }

func (c *counts) add(other counts) {
	for result, count := range other {
		c[result] += count
	}
}

func (t *tally) add(decisions counts, latency time.Duration) {
	t.counts.add(decisions)
	_ = t.micros.RecordValue(min(latency, time.Hour).Microseconds()) // fails only out of range
}

func (t *tally) merge(other tally) {
	t.counts.add(other.counts)
	t.micros.Merge(other.micros)
}
