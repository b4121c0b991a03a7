package envoy

import (
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

// decodeRequest reads an envoy.service.ratelimit.v3.RateLimitRequest. The call points into data.
func decodeRequest(data []byte, call *limiter.Call) error {
	const domain, descriptors, hitsAddend = 1, 2, 3
	// A local error would escape to the heap along with the bytes.
	for r := read(data, &call.Err); r.next(); {
		switch {
		case r.isBytes(domain):
			call.Domain = r.bytes
		case r.isBytes(descriptors):
			decodeDescriptor(r.nested(), call.AddDescriptor())
		case r.isNumber(hitsAddend):
			call.Cost = uint32(r.value)
		}
	}
	return call.Err
}

func decodeDescriptor(r reader, d *limiter.Descriptor) {
	const entries, limit, hitsAddend, isNegativeHits = 1, 2, 3, 4
	for r.next() {
		switch {
		case r.isBytes(entries):
			d.Add(r.pair(false))
		case r.isBytes(limit):
			decodeLimit(r.nested(), &d.Limit)
		case r.isBytes(hitsAddend):
			d.HasCost = true
			if cost, present := r.wrapped(); present {
				d.Cost = cost
			}
		case r.isNumber(isNegativeHits):
			d.Refund = r.value != 0
		}
	}
}

func decodeLimit(r reader, limit *rules.Limit) {
	const requestsPerUnit, unit, unitMultiplier = 1, 2, 3
	for r.next() {
		switch {
		case r.isNumber(requestsPerUnit):
			limit.Requests = uint32(r.value)
		case r.isNumber(unit):
			limit.Window = quota.WindowFromEnvoy(int32(r.value)).Times(limit.Window.Multiplier())
		case r.isBytes(unitMultiplier):
			if multiplier, present := r.wrapped(); present {
				limit.Window = limit.Window.Times(uint32(multiplier))
			}
		}
	}
}
