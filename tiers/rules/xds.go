package rules

import (
	"cmp"
	"strings"

	xdsv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
)

// FromXDS converts one xDS resource, and leaves it to Build to check it.
func FromXDS(resource *xdsv3.RateLimitConfig) *Config {
	at := Position{File: cmp.Or(resource.GetName(), resource.GetDomain())}
	return &Config{Domain: resource.GetDomain(), Descriptors: descriptorsFromXDS(resource.GetDescriptors(), at), At: at}
}

func descriptorsFromXDS(messages []*xdsv3.RateLimitDescriptor, at Position) (descriptors []Descriptor) {
	for _, m := range messages {
		d := Descriptor{
			Key: m.GetKey(), Value: m.GetValue(), At: at,
			ShadowMode: m.GetShadowMode(), QuotaMode: m.GetQuotaMode(), DetailedMetric: m.GetDetailedMetric(),
			Descriptors: descriptorsFromXDS(m.GetDescriptors(), at),
		}
		if m.GetMetadata() != nil {
			d.Metadata = m.GetMetadata().AsMap()
		}
		if m.GetRateLimit() != nil {
			d.RateLimit = rateLimitFromXDS(m.GetRateLimit(), at)
		}
		descriptors = append(descriptors, d)
	}
	return descriptors
}

func rateLimitFromXDS(policy *xdsv3.RateLimitPolicy, at Position) *RateLimit {
	limit := &RateLimit{Name: policy.GetName(), Unlimited: policy.GetUnlimited(), At: at}
	if policy.GetUnit() != xdsv3.RateLimitUnit_UNKNOWN {
		limit.Unit, limit.RequestsPerUnit = strings.ToLower(policy.GetUnit().String()), new(policy.GetRequestsPerUnit())
	}
	for _, replaced := range policy.GetReplaces() {
		limit.Replaces = append(limit.Replaces, Replaced{Name: replaced.GetName(), At: at})
	}
	return limit
}
