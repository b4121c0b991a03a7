package httpapi

import (
	"fmt"
	"net/http"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// usualResponseBytes holds the response to a call that has one descriptor and passes.
const usualResponseBytes = 512

// JSON is ShouldRateLimit with both messages in protobuf's JSON form. It translates
// to and from the gRPC method's bytes, so that the two can never answer differently.
func (a *API) JSON(w http.ResponseWriter, r *http.Request, body []byte) error {
	var request rlsv3.RateLimitRequest
	if err := protojson.Unmarshal(body, &request); err != nil {
		return fmt.Errorf("%w: the body is not a RateLimitRequest in JSON: %w", limiter.ErrInvalid, err)
	}
	message, err := proto.Marshal(&request)
	if err != nil {
		return err
	}
	ctx := metadata.NewIncomingContext(r.Context(), metadata.MD{
		answer.RequestIDHeader: r.Header["X-Request-Id"], answer.IdempotencyHeader: r.Header["Idempotency-Key"],
	})
	text, status, err := a.envoy.ShouldRateLimitAsJSON(ctx, message, make([]byte, 0, usualResponseBytes))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // Nothing can be done for a client that has gone.
	return nil
}
