package envoy

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/test/limitertest"
)

const (
	ok        = rlsv3.RateLimitResponse_OK
	overLimit = rlsv3.RateLimitResponse_OVER_LIMIT
)

// service talks to an Adapter through the generated code, as Envoy would.
type service struct {
	*limitertest.Fixture
	*Adapter
	t   testing.TB
	ctx context.Context
}

func start(t testing.TB) service { return startWith(t, answer.IETF) }

func startWith(t testing.TB, style answer.HeaderStyle) service {
	fixture := limitertest.New(t)
	return service{fixture, New(fixture.Limiter, style), t, t.Context()}
}

// with adds gRPC metadata to the calls.
func (s service) with(namesAndValues ...string) service {
	md := metadata.Pairs(namesAndValues...)
	s.ctx = WithStage(metadata.NewIncomingContext(s.ctx, md), md)
	return s
}

func marshal(t testing.TB, message proto.Message) []byte {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return data
}

func (s service) exchange(method func(context.Context, []byte, []byte) ([]byte, error), request, response proto.Message) {
	data, err := method(s.ctx, marshal(s.t, request), nil)
	require.NoError(s.t, err)
	require.NoError(s.t, proto.Unmarshal(data, response))
}

func (s service) send(request proto.Message) *rlsv3.RateLimitResponse {
	var response rlsv3.RateLimitResponse
	s.exchange(s.ShouldRateLimit, request, &response)
	require.NoError(s.t, response.ValidateAll())
	return &response
}

func (s service) call(descriptors ...*descriptor) *rlsv3.RateLimitResponse {
	return s.send(request(descriptors...))
}

type descriptor = ratelimitv3.RateLimitDescriptor

func entries(keysAndValues ...string) *descriptor {
	d := &descriptor{}
	for i := 0; i < len(keysAndValues); i += 2 {
		d.Entries = append(d.Entries, &ratelimitv3.RateLimitDescriptor_Entry{Key: keysAndValues[i], Value: keysAndValues[i+1]})
	}
	return d
}

func account(id string) *descriptor { return entries("account", id) }

func costing(id string, hits uint64) *descriptor {
	d := account(id)
	d.HitsAddend = wrapperspb.UInt64(hits)
	return d
}

func refunding(id string, hits uint64) *descriptor {
	d := costing(id, hits)
	d.IsNegativeHits = true
	return d
}

func request(descriptors ...*descriptor) *rlsv3.RateLimitRequest {
	return &rlsv3.RateLimitRequest{Domain: "api", Descriptors: descriptors}
}

// withBytes stands in for a message with a string that the generated code would refuse to send.
func withBytes(t testing.TB, message proto.Message, placeholder, replacement string) proto.Message {
	raw := &emptypb.Empty{}
	raw.ProtoReflect().SetUnknown([]byte(strings.ReplaceAll(string(marshal(t, message)), placeholder, replacement)))
	return raw
}

func headers(response *rlsv3.RateLimitResponse) map[string]string {
	headers := map[string]string{}
	for _, header := range response.ResponseHeadersToAdd {
		headers[header.Key] += header.Value
	}
	return headers
}

func parseError(t testing.TB, body []byte) answer.Error {
	var envelope struct{ Error answer.Error }
	require.NoError(t, json.Unmarshal(body, &envelope))
	return envelope.Error
}
