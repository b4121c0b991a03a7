package envoy

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/server/limiter"
)

func TestHitsAddend(t *testing.T) {
	s := start(t)
	usedAfter := func(hits uint32, d *descriptor) int {
		r := request(d)
		r.HitsAddend = hits
		s.send(r)
		return s.Used("acme")
	}
	require.Equal(t, 1, usedAfter(0, account("acme")), "0 on the request means 1")
	require.Equal(t, 4, usedAfter(3, account("acme")))
	require.Equal(t, 6, usedAfter(3, costing("acme", 2)), "the descriptor overrides")
	require.Equal(t, 6, usedAfter(3, costing("acme", 0)), "a look is free")
	require.Equal(t, 6, usedAfter(math.MaxUint32, account("acme")))
	require.Equal(t, 6, usedAfter(0, costing("acme", math.MaxUint64)))
	require.Equal(t, 6, usedAfter(0, costing("acme", 1<<32+1)))
	require.Equal(t, 3, usedAfter(0, refunding("acme", 3)))
	require.Equal(t, 0, usedAfter(0, refunding("acme", math.MaxUint64)), "down to no usage")

	require.Equal(t, 10, usedAfter(10, account("acme")))
	require.Equal(t, overLimit, s.call(costing("acme", 0)).OverallCode, "a look answers for one request, and a refund leaves no credit")
}

func TestTextThatIsNotUTF8IsMeteredLikeAnyOther(t *testing.T) {
	s := start(t)
	notUTF8 := withBytes(t, request(entries("account", "???", "request_id", "???", "???", "x")), "???", "\xff\xfe\x00")
	for range 10 {
		require.Equal(t, ok, s.send(notUTF8).OverallCode)
	}
	response := s.send(notUTF8)
	require.Equal(t, overLimit, response.OverallCode)
	require.Len(t, parseError(t, response.RawBody).CorrelationID, 36)
}

func TestTheMarkTellsTheStage(t *testing.T) {
	s := start(t)
	for mark, want := range map[string]limiter.Stage{
		"": limiter.Unstated, "0 -": limiter.Before, "0 DI": limiter.Before, "0": limiter.Before,
		"200 -": limiter.After, "429 -": limiter.After, "0 DC": limiter.After, "503 UF,URX": limiter.After,
		"429 RL": limiter.AfterDenial, "401 DI,RL": limiter.AfterDenial, "503 RLSE": limiter.AfterDenial, "403 UAEX": limiter.AfterDenial,
	} {
		require.Equal(t, want, stageOf(s.with(stageHeader, mark).ctx), mark)
	}
}

func TestOnlyRefundsAndLateCostsWithATrustedIDAreIdempotent(t *testing.T) {
	s := start(t)
	var once bool
	s.BeforeDecide = func(call *counters.Call) error { once = call.Requests[0].Once.ID != 0; return nil }
	isIdempotent := func(d *descriptor, metadata ...string) bool {
		s.with(metadata...).call(d)
		return once
	}
	require.True(t, isIdempotent(account("acme"), stageHeader, "200 -", "x-request-id", "1"))
	require.True(t, isIdempotent(refunding("acme", 1), stageHeader, "0 -", "x-request-id", "1"))
	require.True(t, isIdempotent(refunding("acme", 1), "idempotency-key", "1"))
	require.False(t, isIdempotent(refunding("acme", 1), "x-request-id", "1"))
	require.False(t, isIdempotent(account("acme"), stageHeader, "0 -", "x-request-id", "1", "idempotency-key", "1"))
}
