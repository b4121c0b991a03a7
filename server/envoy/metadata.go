package envoy

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// stageHeader is the gRPC metadata in which a gateway sends "%RESPONSE_CODE% %RESPONSE_FLAGS%".
// Nothing else tells Envoy's apply_on_stream_done call from its first.
const stageHeader = "x-rlsd-response"

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) > 0 {
		return values[0]
	}
	return ""
}

type stageKey struct{}

// WithStage gives a call's context what its metadata says of its stage. It is for the
// goroutine that has just read the metadata, since a handler would pay several times as much.
func WithStage(ctx context.Context, md metadata.MD) context.Context {
	if values := md[stageHeader]; len(values) > 0 && values[0] != "" {
		return context.WithValue(ctx, stageKey{}, parseStage(values[0]))
	}
	return ctx
}

func stageOf(ctx context.Context) limiter.Stage {
	if stage, stated := ctx.Value(stageKey{}).(limiter.Stage); stated {
		return stage
	}
	return limiter.Unstated
}

func parseStage(response string) limiter.Stage {
	code, flags, _ := strings.Cut(response, " ")
	stage := limiter.After
	if code == "0" || code == "-" {
		stage = limiter.Before
	}
	for flag := range strings.SplitSeq(flags, ",") {
		switch flag {
		case "", "-", "DI":
			// An injected delay is the one flag that a request has while it is still on its way.
		case "RL", "RLSE", "UAEX":
			return limiter.AfterDenial
		default:
			// A client that hung up has no response code, and its work is done all the same.
			stage = limiter.After
		}
	}
	return stage
}

// idempotencyKey trusts the request id only from a gateway that sends stageHeader, as the shipped
// configurations do. Any other gateway may pass on an id that the client chose.
func idempotencyKey(ctx context.Context, stage limiter.Stage) string {
	if key := header(ctx, answer.IdempotencyHeader); key != "" || stage == limiter.Unstated {
		return key
	}
	return header(ctx, answer.RequestIDHeader)
}

// fromEnvoy tells Envoy from other gRPC clients by the metadata that it adds to every call.
func fromEnvoy(ctx context.Context) bool {
	return header(ctx, "x-envoy-internal") != "" || header(ctx, "x-envoy-expected-rq-timeout-ms") != ""
}
