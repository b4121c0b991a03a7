package peer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
)

// FuzzBatches checks that whatever is accepted as a batch can be decided, and survives the wire both ways.
func FuzzBatches(f *testing.F) {
	batch := &peerv1.ForwardRequest{}
	for kind := range meter.Kinds {
		appendCall(batch, int64(kind), time.Second, &Group{Requests: []meter.Request{request(kind, 2), request(kind, 0)}, Hops: 1})
	}
	appendCall(batch, 9, time.Second, &Group{Once: 1 << 63, Hops: 2, Whole: true})
	for _, seed := range []proto.Message{batch, &peerv1.ForwardResponse{Answers: appendAnswer(nil, &call{Group: Group{Decisions: make([]meter.Decision, 1)}})}} {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var response peerv1.ForwardResponse
		if proto.Unmarshal(data, &response) == nil {
			decisions := make([]meter.Decision, 1)
			_ = eachAnswer(response.Answers, func(_ int64, _ Outcome, n []int64) error { return readDecisions(n, decisions) })
			require.Less(t, decisions[0].Binding, meter.Windows)
		}
		var batch peerv1.ForwardRequest
		if proto.Unmarshal(data, &batch) != nil {
			return
		}
		calls, _ := readCalls(&batch, time.Time{})
		table := meter.NewTable(meter.Room{})
		for _, c := range calls {
			var again peerv1.ForwardRequest
			appendCall(&again, c.id, 0, &c.Group)
			reread, err := readCalls(&again, c.Expiry)
			require.NoError(t, err)
			require.Equal(t, []call{c}, reread)

			table.DecideGroup(c.Requests, c.Decisions, someSecond, c.Whole)
			require.NoError(t, eachAnswer(appendAnswer(nil, &c), func(_ int64, _ Outcome, n []int64) error { return readDecisions(n, reread[0].Decisions) }))
			require.Equal(t, c.Decisions, reread[0].Decisions)
		}
	})
}
