package bench

import (
	"bytes"
	"errors"
	"fmt"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protowire"
)

const batchPath = "/rlsd.batch.v1.BatchService/ShouldRateLimit"

// Batch returns a protocol that makes size decisions, for as many accounts, in each call.
func (p Protocol) Batch(size int) (Protocol, error) {
	if size < 1 || size*len(p.request) > initialWindow {
		return Protocol{}, fmt.Errorf("a batch of these calls must have 1 to %d of them, not %d", initialWindow/len(p.request), size)
	}
	message := p.request[messagePrefix:]
	var batch Protocol
	switch p.path {
	case rlsv3.RateLimitService_ShouldRateLimit_FullMethodName:
		batch = newProtocol(batchPath, bytes.Repeat(appendBytes(nil, 1, message), size), p.judge)
		batch.split = func(response []byte) (first, rest []byte) {
			field, rest := cutFields(response, 1)
			for value := range fields(field, 1) {
				first = value
			}
			return first, rest
		}
	case gubernatorPath:
		batch = newProtocol(p.path, bytes.Repeat(message, size), p.judge)
		batch.split = func(response []byte) (first, rest []byte) { return cutFields(response, len(p.accountAt)) }
	default:
		return Protocol{}, errors.New("this API has no batches")
	}
	batch.decisions = size
	return batch, nil
}

// cutFields splits a message after its first n fields.
func cutFields(message []byte, n int) (first, rest []byte) {
	end := 0
	for range n {
		_, _, length := protowire.ConsumeField(message[end:])
		end += max(length, 0)
	}
	return message[:end], message[end:]
}
