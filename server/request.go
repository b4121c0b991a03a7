package server

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
)

const (
	maxDescriptors  = 64
	maxRequestBytes = 64 << 10
	// maxNamedKeys and maxNamedKeyBytes bound the warning about a request with no account.
	maxNamedKeys     = 16
	maxNamedKeyBytes = 64
	// unmetered stands in exchange.descriptors for one that names no account.
	unmetered = -1
)

// exchange is one ShouldRateLimit call, from its bytes to its answer. It is reused.
type exchange struct {
	accountKey string

	refusal     string
	descriptors []int // each one's place in charges
	charges     []charge
	requestID   []byte
	otherKeys   []string // only where no account is named
	writer
}

// charge is all that one call asks of one account.
type charge struct {
	meter.Request
	grant    tiers.Grant
	decision meter.Decision
}

// decode reads an envoy.service.ratelimit.v3.RateLimitRequest.
func (x *exchange) decode(data []byte) (err error) {
	x.refusal, x.descriptors, x.charges, x.requestID, x.otherKeys = "", x.descriptors[:0], x.charges[:0], x.requestID[:0], nil
	if len(data) > maxRequestBytes {
		x.refusal = fmt.Sprintf("the request has %d bytes, and the limit is 64 KiB", len(data))
		return nil
	}
	var hasDomain bool
	var descriptors int
	var hits uint32
	for r := read(data, &err); r.next(); {
		switch {
		case r.isBytes(1):
			hasDomain = len(r.bytes) > 0
		case r.isBytes(2):
			descriptors++
		case r.isNumber(3):
			hits = uint32(r.value)
		}
	}
	switch {
	case !hasDomain:
		x.refusal = "the request has no domain; any name will do"
	case descriptors == 0:
		x.refusal = fmt.Sprintf("the request has no descriptors; send one with the entry %q", x.accountKey)
	case descriptors > maxDescriptors:
		x.refusal = fmt.Sprintf("the request has %d descriptors, and the limit is %d", descriptors, maxDescriptors)
	default:
		for r := read(data, &err); r.next(); {
			if r.isBytes(2) {
				x.decodeDescriptor(r.nested(), uint64(max(hits, 1)))
			}
		}
		if len(x.charges) == 0 {
			x.otherKeys = entryKeys(data)
		}
	}
	return err
}

func (x *exchange) decodeDescriptor(r reader, hits uint64) {
	var account []byte
	var named, overridden, negative bool
	for r.next() {
		switch {
		case r.isBytes(1):
			key, value := r.pair(false)
			if string(key) == x.accountKey && !named {
				account, named = value, true
			} else if string(key) == "request_id" && len(x.requestID) == 0 {
				x.requestID = append(x.requestID, value...)
			}
		case r.isBytes(3):
			if !overridden {
				hits, overridden = 0, true
			}
			for wrapper := r.nested(); wrapper.next(); {
				if wrapper.isNumber(1) {
					hits = wrapper.value
				}
			}
		case r.isNumber(4):
			negative = r.value != 0
		}
	}
	if !named {
		x.descriptors = append(x.descriptors, unmetered)
		return
	}

	request := meter.Request{Key: meter.AccountKey(""), Kind: meter.Charge, Cost: int64(min(hits, meter.Everything))}
	if len(account) > 0 && len(account) <= meter.MaxAccountBytes && utf8.Valid(account) {
		request.Key = string(account)
	}
	if hits == 0 {
		request.Kind, request.Cost = meter.Look, 1
	} else if negative {
		request.Kind = meter.Refund
	}
	x.descriptors = append(x.descriptors, x.merge(request))
}

// merge keeps one request for each account, and returns its place.
func (x *exchange) merge(request meter.Request) int {
	for i := range x.charges {
		if c := &x.charges[i]; c.Key == request.Key {
			if outweighs(request, c.Request) {
				c.Request = request
			}
			return i
		}
	}
	x.charges = append(x.charges, charge{Request: request})
	return len(x.charges) - 1
}

// outweighs puts a charge before a refund before a look, and then the larger first.
func outweighs(a, b meter.Request) bool {
	if a.Kind == b.Kind {
		return a.Cost > b.Cost
	}
	return a.Kind == meter.Charge || b.Kind == meter.Look
}

// entryKeys lists the distinct entry keys of a request, cut short.
func entryKeys(data []byte) (keys []string) {
	var err error
	for r := read(data, &err); r.next(); {
		for descriptor := r.nested(); r.isBytes(2) && descriptor.next(); {
			if descriptor.isBytes(1) && len(keys) < maxNamedKeys {
				key, _ := descriptor.pair(false)
				if name := string(key[:min(len(key), maxNamedKeyBytes)]); !slices.Contains(keys, name) {
					keys = append(keys, name)
				}
			}
		}
	}
	return keys
}
