package envoy

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/code"

	"example.com/rlsd/server/limiter"
)

// MaxBatch is the most requests that one batch may have.
const MaxBatch = 1000

// The one field of rlsd.batch.v1.ShouldRateLimitRequest, and of its response.
const batchField = 1

// Batch answers an rlsd.batch.v1.ShouldRateLimitRequest. A request that has no
// verdict gets the code UNKNOWN and the cause as metadata, and spoils no other.
func (a *Adapter) Batch(ctx context.Context, request, response []byte) ([]byte, error) {
	b := a.batches.Get().(*batch)
	defer a.giveBackBatch(b)
	if err := b.decode(request); err != nil {
		return nil, err
	}
	if key := idempotencyKey(ctx, limiter.Unstated); key != "" {
		for i, call := range b.calls {
			call.IdempotencyKey = func(context.Context, limiter.Stage) string { return key + "/" + strconv.Itoa(i) }
		}
	}
	a.limiter.DecideBatch(ctx, b.calls)

	b.out = b.out[:0]
	for _, call := range b.calls {
		item := b.open(batchField)
		if call.Err == nil {
			b.respond(ctx, call, a.style)
		} else {
			b.failure(call.Err)
		}
		b.close(item)
	}
	return append(response, b.out...), nil
}

// batch is the working memory of one batch.
type batch struct {
	// Past its length, calls holds those of earlier batches for reuse.
	calls []*limiter.Call
	// unusual is set once a request has been far larger than most.
	unusual bool
	exchange
}

// giveBackBatch returns a batch to the pool, unless it held an unusually large request. Otherwise each
// of a pooled batch's calls would keep the memory of the largest request that it ever held.
func (a *Adapter) giveBackBatch(b *batch) {
	if !b.unusual {
		a.batches.Put(b)
	}
}

func (b *batch) decode(data []byte) (err error) {
	b.calls = b.calls[:0]
	for r := read(data, &err); r.next(); {
		if !r.isBytes(batchField) {
			continue
		}
		if len(b.calls) == MaxBatch {
			return fmt.Errorf("%w: a batch may have at most %d requests", limiter.ErrInvalid, MaxBatch)
		}
		last := len(b.calls)
		b.calls = slices.Grow(b.calls, 1)[:last+1]
		if b.calls[last] == nil {
			b.calls[last] = &limiter.Call{}
		}
		b.calls[last].Reset()
		err = decodeRequest(r.bytes, b.calls[last])
		b.unusual = b.unusual || len(r.bytes) > 1024 || len(b.calls[last].Descriptors) > 16
	}
	if err != nil {
		return malformed(err)
	}
	return nil
}

func (w *writer) failure(err error) {
	metadata := w.open(dynamicMetadataField)
	w.structField("code", code.Code(FailureCode(err)).String())
	w.structField("message", err.Error())
	w.close(metadata)
}
