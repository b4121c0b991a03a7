// Package cluster_test shows what holds when things fail, with real rlsd, etcd
// and Envoy processes. docs/failures.md states the promises.
package cluster_test

import (
	"flag"
	"os"
	"testing"
	"time"
)

var (
	etcdProgram = flag.String("etcd", "", "test against this etcd program, not the version in go.mod")
	measure     = flag.Bool("measure", false, "run the measurements, which need an idle machine")
	seed        = flag.Uint64("seed", 1, "seed of the random fault test")
	rounds      = flag.Int("rounds", 0, "faults in the random fault test (default: one of each kind)")
	journalLag  = flag.Duration("lag", time.Hour, "hold the random fault test to this journal lag; 250ms on an idle machine")
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
