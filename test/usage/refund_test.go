package usage_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/test/harness"
)

func TestARefundLowersHistoryAndAResetDoesNot(t *testing.T) {
	f := startFleet(t, 1, "2031-03-10 12:00:00")
	r := f.replicas[0]
	r.Run(t, "plan", "set", "launch", "--minute", "100", "--hour", "100", "--day", "10")
	require.Equal(t, 10, f.hit("acme", 12))
	r.Run(t, "usage", "reset", "acme")
	require.Equal(t, 6, f.hit("acme", 6))
	f.requireHistory()

	refund := harness.Request("acme")
	refund.Descriptors[0].HitsAddend, refund.Descriptors[0].IsNegativeHits = wrapperspb.UInt64(4), true
	_, err := r.RateLimit().ShouldRateLimit(t.Context(), refund)
	require.NoError(t, err)
	f.seen["2031-03-10,acme"] = [2]int{10 + 6 - 4, 2}
	f.requireHistory()

	r.Stop(t)
	r.Start(t)
	f.setClock("2031-03-11 12:00:00")
	f.waitClosed("2031-03-10")
	f.requireHistory()
}
