package peer

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdhealth"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/vtcodec"
)

var clockStart = time.Unix(someSecond, 0)

// fullGroup has every field set that travels, and each to a value of its own.
func fullGroup() Group {
	request := counters.Request{
		Key: counters.MeterKey("acme", "key", "tokens"), Periods: &quota.Periods{},
		Kind: counters.Settle, Mode: counters.AnyOf, Windows: counters.WindowsOf(quota.Month), Cost: 11,
		Receipt: counters.Receipt{
			Second: 12, Amount: 13, Month: counters.Billing{Included: 60, Overage: 61, Epoch: 62}, Year: counters.Billing{Included: 63, Overage: 64, Epoch: 65},
		},
		Once: counters.Once{ID: 1<<63 + 16, Until: 17},
	}
	decision := counters.Decision{
		Allowed: true, Charged: true, Blocked: true, Repeated: true, Binding: 3, Wait: 21,
		Receipt: counters.Receipt{
			Second: 22, Amount: 23, Month: counters.Billing{Included: 70, Overage: 71, Epoch: 72}, Year: counters.Billing{Included: 73, Overage: 74, Epoch: 75},
		},
	}
	for i := range int64(counters.MaxLimits) {
		request.Limits = append(request.Limits, quota.Limit{Meter: "tokens", Window: quota.Month, Amount: 30 + i, Overage: quota.Unlimited})
		decision.Usage[i] = counters.Usage{Used: 40 + i, Reset: 50 + i}
	}
	return Group{
		Requests: []counters.Request{request}, Decisions: []counters.Decision{decision},
		Partial: true, Hops: 2, Expiry: clockStart.Add(time.Hour), WaitUntil: clockStart.Add(time.Minute),
	}
}

// requireAllSet fails when a field is added to a type that travels, until the test sets it too.
func requireAllSet(t *testing.T, value reflect.Value, path string, except ...string) {
	switch {
	case slices.Contains(except, path):
	case value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[time.Time]():
		for field, element := range value.Fields() {
			requireAllSet(t, element, path+"."+field.Name, except...)
		}
	case value.Kind() == reflect.Array, value.Kind() == reflect.Slice && value.Len() > 0:
		for i := range value.Len() {
			requireAllSet(t, value.Index(i), path, except...)
		}
	default:
		require.False(t, value.IsZero(), "%s is not set", path)
	}
}

// overTheWire also adds a field that only a later release knows.
func overTheWire[M proto.Message](t testing.TB, message M) M {
	codec := vtcodec.New()
	data, err := codec.Marshal(message)
	require.NoError(t, err)
	unknown := protowire.AppendVarint(protowire.AppendTag(nil, 1000, protowire.VarintType), 1)
	arrived := message.ProtoReflect().New().Interface().(M)
	require.NoError(t, codec.Unmarshal(append(data, mem.SliceBuffer(unknown)), arrived))
	return arrived
}

func batchOf(groups ...Group) *peerv1.ForwardRequest {
	batch := &peerv1.ForwardRequest{}
	writer := newBatchWriter(batch, clockStart)
	for i := range groups {
		writer.add(int64(i+1), &groups[i])
	}
	return batch
}

// requireRoundTrip sends groups to an owner, which answers with the decisions that they hold.
func requireRoundTrip(t *testing.T, groups ...Group) {
	arrived, err := readGroups(overTheWire(t, batchOf(groups...)), clockStart)
	require.NoError(t, err)
	require.Len(t, arrived, len(groups))
	response := &peerv1.ForwardResponse{}
	for i, g := range groups {
		copy(arrived[i].Decisions, g.Decisions)
		require.Equal(t, received{Group: g, id: int64(i + 1)}, arrived[i])
		// Between the answers are others that the caller no longer waits for.
		addAnswer(response, &received{Group: fullGroup(), id: 99})
		addAnswer(response, &arrived[i])
	}

	reader := answerReader{response: overTheWire(t, response)}
	for _, g := range groups {
		reader.skip()
		answer := Group{Requests: g.Requests, Decisions: make([]counters.Decision, len(g.Requests))}
		result, err := reader.read(&answer)
		require.NoError(t, err)
		require.Equal(t, Decided, result)
		require.Equal(t, g.Decisions, answer.Decisions)
	}
}

func TestEveryFieldOfAGroupSurvivesTheRoundTrip(t *testing.T) {
	full := fullGroup()
	requireAllSet(t, reflect.ValueOf(full), "Group", "Group.Undecided")
	plain := Group{Requests: []counters.Request{request(counters.Charge, 0)}, Decisions: make([]counters.Decision, 1), Hops: 1, Expiry: clockStart}
	// The plain groups leave most columns short, before and after the rows that fill them.
	requireRoundTrip(t, plain, full, plain, full, plain)
}

func TestEveryFieldOfAHeartbeatSurvivesTheRoundTrip(t *testing.T) {
	heartbeat := ownership.Heartbeat{
		Role: ownership.Standby, Claims: 1, AwaitsClaim: true, HandedOff: true, ClockError: -2 * time.Hour, ClockLead: 3 * time.Hour,
		Etcd: etcdhealth.Health{Silence: 4 * time.Second, Steady: 5 * time.Second, Staleness: 6 * time.Second},
	}
	requireAllSet(t, reflect.ValueOf(heartbeat), "Heartbeat")
	message := heartbeatMessage(heartbeat, &peerv1.Ping{UnixMillis: clockStart.UnixMilli()}, clockStart.Add(heartbeat.ClockLead))
	require.Equal(t, heartbeat, heartbeatFrom(overTheWire(t, message), clockStart))
}

// FuzzBatches checks that whatever is accepted as a batch can be decided, and survives the wire both ways.
func FuzzBatches(f *testing.F) {
	groups, response := []Group{fullGroup()}, &peerv1.ForwardResponse{}
	for kind := range counters.Kinds {
		groups = append(groups, Group{Requests: []counters.Request{request(kind, 2), request(kind, 0)}, Hops: 1, Expiry: clockStart})
	}
	addAnswer(response, &received{Group: fullGroup(), id: 1})
	for _, seed := range []proto.Message{batchOf(groups...), response} {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var response peerv1.ForwardResponse
		if response.UnmarshalVT(data) == nil {
			reader, g := answerReader{response: &response}, fullGroup()
			for range response.GetAnswers().GetId() {
				_, _ = reader.read(&g) // an error ends the stream
				require.Less(t, g.Decisions[0].Binding, counters.MaxLimits)
			}
		}
		var batch peerv1.ForwardRequest
		if batch.UnmarshalVT(data) != nil {
			return
		}
		groups, _ := readGroups(&batch, clockStart)
		table := counters.NewTable(counters.Config{})
		for _, g := range groups {
			if g.result != NotUnderstood && len(g.Requests) > 0 {
				table.DecideGroup(g.Requests, g.Decisions, someSecond, !g.Partial)
				g.Expiry, g.WaitUntil = clockStart, time.Time{} // times far from now lose precision
				requireRoundTrip(t, g.Group)
			}
		}
	})
}
