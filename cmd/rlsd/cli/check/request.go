package check

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	commonv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

type (
	descriptor = commonv3.RateLimitDescriptor
	entry      = commonv3.RateLimitDescriptor_Entry
)

// parse makes the call that the arguments describe, and an empty report for it.
func (o *options) parse(args []string) (*ratelimitv3.RateLimitRequest, *report, error) {
	switch {
	case o.calls < 1 || o.calls > maxCalls:
		return nil, nil, fmt.Errorf("-n must be 1 to %d", maxCalls)
	case o.cost == 0 || o.cost > quota.MaxAmount:
		return nil, nil, fmt.Errorf("--cost must be at least 1, and at most %d", quota.MaxAmount)
	case len(args) == 0 || args[0] == "":
		return nil, nil, errors.New("ACCOUNT is missing")
	case len(args) > 1 && strings.Contains(args[0], "="):
		return nil, nil, errors.New("DOMAIN is missing: it comes before the entries")
	}

	request, result := &ratelimitv3.RateLimitRequest{Domain: args[0]}, &report{Domain: args[0]}
	entries := args[1:]
	if len(entries) == 0 {
		request.Domain, result, entries = "rlsd-check", &report{Account: args[0]}, []string{o.accountKey + "=" + args[0]}
		if o.endpoint != "" {
			request.Domain = rules.GatewayDomain
		}
	}
	var err error
	if request.Descriptors, err = parseDescriptors(entries); err != nil {
		return nil, nil, err
	}
	o.setCost(request)
	if o.endpoint != "" {
		err = o.addEndpoint(request.Descriptors[0])
	}
	return request, result, err
}

// setCost gives the cost to each descriptor only if it is too large for the call's own field.
func (o *options) setCost(request *ratelimitv3.RateLimitRequest) {
	if o.cost <= math.MaxUint32 {
		request.HitsAddend = uint32(o.cost)
		return
	}
	for _, d := range request.Descriptors {
		d.HitsAddend = wrapperspb.UInt64(o.cost)
	}
}

// addEndpoint makes a descriptor into the facts of a request. With no account and no key, that is one to a public route.
func (o *options) addEndpoint(d *descriptor) error {
	method, path, err := rules.SplitEndpoint(o.endpoint)
	if !slices.ContainsFunc(d.Entries, func(e *entry) bool { return e.Key == o.accountKey || e.Key == limiter.KeyEntry }) {
		d.Entries = append(d.Entries, &entry{Key: limiter.PublicEntry, Value: "true"})
	}
	d.Entries = append(d.Entries, &entry{Key: limiter.MethodEntry, Value: method}, &entry{Key: limiter.PathEntry, Value: path})
	return err
}

func parseDescriptors(args []string) ([]*descriptor, error) {
	descriptors := []*descriptor{{}}
	for i, arg := range args {
		last := descriptors[len(descriptors)-1]
		key, value, isEntry := strings.Cut(arg, "=")
		switch {
		case isEntry && key != "":
			last.Entries = append(last.Entries, &entry{Key: key, Value: value})
		case arg == "+" && len(last.Entries) > 0 && i < len(args)-1:
			descriptors = append(descriptors, &descriptor{})
		default:
			return nil, fmt.Errorf("unexpected argument %q: an entry is KEY=VALUE, and a + stands between two descriptors", arg)
		}
	}
	return descriptors, nil
}
