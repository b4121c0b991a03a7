package harness

import (
	"strings"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
)

// Describe makes a request from descriptors, each written as "key=value key=value".
func Describe(domain string, descriptors ...string) *rlsv3.RateLimitRequest {
	request := &rlsv3.RateLimitRequest{Domain: domain}
	for _, text := range descriptors {
		descriptor := &ratelimitv3.RateLimitDescriptor{}
		for _, field := range strings.Fields(text) {
			key, value, _ := strings.Cut(field, "=")
			descriptor.Entries = append(descriptor.Entries, &ratelimitv3.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		request.Descriptors = append(request.Descriptors, descriptor)
	}
	return request
}
