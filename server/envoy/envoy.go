// Package envoy speaks Envoy's protocols: it turns the bytes of a rate-limit or
// ext_authz request into a call to the limiter, and the verdict into bytes.
//
// It reads and writes protobuf by hand. The generated code fails a call whose
// strings are not UTF-8, which an HTTP client can cause, and Envoy may let a
// failed call through. It also costs more than the decision. Fuzz tests hold
// this code to the generated code.
package envoy

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// maxPooledBytes is the largest request whose working memory is kept for the next.
const maxPooledBytes = 64 << 10

// Adapter answers Envoy's requests. Its methods append the answer to response, and keep neither slice.
type Adapter struct {
	limiter            *limiter.Limiter
	style              answer.HeaderStyle
	forgedHeaders      *regexp.Regexp
	exchanges, batches sync.Pool
}

// New returns an Adapter whose answers have quota headers in this style.
func New(l *limiter.Limiter, style answer.HeaderStyle) *Adapter {
	return &Adapter{
		limiter: l, style: style, forgedHeaders: regexp.MustCompile("^(" + strings.Join(answer.ForgedHeaders(), "|") + ")$"),
		exchanges: sync.Pool{New: func() any { return &exchange{} }},
		batches:   sync.Pool{New: func() any { return &batch{} }},
	}
}

// exchange is the working memory of one request, from its bytes to its answer's.
type exchange struct {
	call   limiter.Call
	answer answer.Answer
	writer
}

func (a *Adapter) borrow() *exchange {
	x := a.exchanges.Get().(*exchange)
	x.call.Reset()
	x.out = x.out[:0]
	return x
}

func (a *Adapter) giveBack(x *exchange, request []byte) {
	if len(request) <= maxPooledBytes {
		a.exchanges.Put(x)
	}
}

// ShouldRateLimit answers a RateLimitRequest with a RateLimitResponse. ctx must have been through WithStage.
func (a *Adapter) ShouldRateLimit(ctx context.Context, request, response []byte) ([]byte, error) {
	x := a.borrow()
	defer a.giveBack(x, request)
	if err := a.decide(ctx, x, request); err != nil {
		return nil, err
	}
	return append(response, x.out...), nil
}

// decide leaves the RateLimitResponse in x.out.
func (a *Adapter) decide(ctx context.Context, x *exchange, request []byte) error {
	if err := decodeRequest(request, &x.call); err != nil {
		return malformed(err)
	}
	x.call.Stage, x.call.IdempotencyKey = stageOf(ctx), idempotencyKey
	if err := a.limiter.Decide(ctx, &x.call); err != nil {
		return err
	}
	x.respond(ctx, &x.call, a.style)
	return nil
}

func malformed(err error) error { return fmt.Errorf("%w: %w", limiter.ErrInvalid, err) }
