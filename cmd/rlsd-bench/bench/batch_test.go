package bench

import (
	"bytes"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
)

func TestEachDecisionOfABatchHasItsOwnAccountAndOutcome(t *testing.T) {
	single, err := ShouldRateLimit("bench", []string{"account", "address", "global=all"})
	require.NoError(t, err)
	batch, err := single.Batch(3)
	require.NoError(t, err)

	request := bytes.Clone(batch.request)
	batch.fill(request, newDeck(3))
	var accounts []string
	for encoded := range fields(request[messagePrefix:], 1) {
		var one rlsv3.RateLimitRequest
		require.NoError(t, proto.Unmarshal(encoded, &one))
		value := func(descriptor int) string { return one.Descriptors[descriptor].Entries[0].Value }
		require.Equal(t, value(0), value(1))
		require.Equal(t, "all", value(2))
		accounts = append(accounts, value(0))
	}
	require.ElementsMatch(t, []string{"bench-0000001", "bench-0000002", "bench-0000003"}, accounts)

	// The third answer is missing.
	var response []byte
	for _, code := range []rlsv3.RateLimitResponse_Code{rlsv3.RateLimitResponse_OK, rlsv3.RateLimitResponse_OVER_LIMIT} {
		response = appendBytes(response, 1, appendVarint(nil, 1, uint64(code)))
	}
	require.Equal(t, counts{admitted: 1, denied: 1, failed: 1}, batch.count(response))
}
