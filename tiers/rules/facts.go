package rules

import (
	"fmt"
	"slices"
	"strings"
)

// The keys of the entries that rlsd makes from what a gateway knows about a request.
const (
	// AddressKey is Envoy's name for the client's address.
	AddressKey = "remote_address"
	// EndpointKey holds the request's method and path.
	EndpointKey = "rlsd.endpoint"
	// FailedAuthKey, with the value "failed", takes the account's place where the API key is bad.
	FailedAuthKey = "auth"
	// GatewayDomain is the domain that the shipped gateways use by default.
	GatewayDomain = "api"
)

// Fact is one thing that a gateway knows about a request.
type Fact uint8

const (
	// NoFact ends a descriptor that has one entry.
	NoFact Fact = iota
	// Identity is the request's account, or auth=failed.
	Identity
	// Address is the client's address.
	Address
	// Endpoint is the request's method and path.
	Endpoint
)

// Facts holds an entry for each Fact. The entry of one that is unknown has no key.
type Facts [Endpoint + 1]Entry

func factsByKey(accountKey string) map[string]Fact {
	return map[string]Fact{accountKey: Identity, FailedAuthKey: Identity, AddressKey: Address, EndpointKey: Endpoint}
}

// Shape lists the facts that are the entries of one descriptor.
type Shape [2]Fact

// Has reports whether one of the descriptor's entries is this fact.
func (s Shape) Has(fact Fact) bool { return s[0] == fact || s[1] == fact }

// Shapes are the descriptors that rlsd makes from the facts, for every gateway.
func Shapes() [6]Shape {
	return [...]Shape{{Identity}, {Identity, Address}, {Address}, {Endpoint}, {Endpoint, Identity}, {Endpoint, Address}}
}

// Append appends the entries of a descriptor, or nothing if one of its facts is unknown.
func (f *Facts) Append(dst []Entry, shape Shape) []Entry {
	first, second := &f[shape[0]], &f[shape[1]]
	switch {
	case first.Key == nil:
		return dst
	case shape[1] == NoFact:
		return append(dst, *first)
	case second.Key == nil:
		return dst
	default:
		return append(dst, *first, *second)
	}
}

// Unreachable warns of the rules that no shipped gateway can match, once for each list of keys.
// It says nothing of a domain that was plainly written for descriptors of the user's own.
func (d *Domain) Unreachable(accountKey string) (warnings Faults) {
	usesEndpoints := slices.ContainsFunc(d.Rules, func(r *Rule) bool { return slices.Contains(r.keys(), EndpointKey) })
	if d.Name != GatewayDomain && !usesEndpoints {
		return nil
	}
	if d.Name != GatewayDomain {
		warnings.add(d.Config.At, "the shipped gateways use the domain %s; Envoy matches these rules only with 'rlsd envoy-config --domain %.80s'", GatewayDomain, d.Name)
	}
	factOf := factsByKey(accountKey)
	shapes, warned := Shapes(), map[string]bool{}
	advice := fmt.Sprintf("they give %[1]s, %[2]s or %[3]s alone, %[1]s above %[2]s, and %[3]s above either", accountKey, AddressKey, EndpointKey)
	for _, rule := range d.Rules {
		keys := rule.keys()
		reachable := len(keys) <= len(Shape{})
		var shape Shape
		for i := 0; reachable && i < len(keys); i++ {
			shape[i], reachable = factOf[keys[i]]
		}
		listed := strings.Join(keys, ", ")
		if (reachable && slices.Contains(shapes[:], shape)) || warned[listed] {
			continue
		}
		warned[listed] = true
		warnings.add(rule.At, "the shipped gateways never match %.200s, unless you add a descriptor with the keys %.200s; %s", rule.ID, listed, advice)
	}
	return warnings
}
