package limiter

import (
	"slices"

	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/endpoint"
)

// These are the descriptor entries to which rlsd gives a meaning of its own.
const (
	// KeyEntry holds an API key, or the header that carried one.
	KeyEntry = "rlsd.key"
	// KeyIDEntry names the account's API key, where the gateway has checked the key already.
	KeyIDEntry = "rlsd.key_id"
	// MeterEntry makes its descriptor charge this meter of the account, and not requests.
	MeterEntry = "rlsd.meter"
	// ReportsEndEntry, if "true", promises a second call when the request ends. Only such a call takes slots.
	ReportsEndEntry = "rlsd.reports_end"
	// AbandonedEntry, if "true", marks the copy of a call whose answer the gateway never read,
	// because the client hung up. It gives back what that call took.
	AbandonedEntry = "rlsd.abandoned"

	// PathEntry holds the request's path and query. A descriptor that has it holds
	// the facts of a request, and stands for each of rules.Shapes.
	PathEntry = "rlsd.path"
	// MethodEntry holds the request's method. Any further ones come from headers that override the method.
	MethodEntry = "rlsd.method"
	// PublicEntry, if "true", marks the facts of a request that needs no key.
	PublicEntry = "rlsd.public"

	// TicketEntry makes its call the second call for the request that was given this ticket.
	TicketEntry = "rlsd.ticket"
	// CostEntry holds the request's true cost, such as "tokens=812, cents=6".
	CostEntry = "rlsd.cost"
	// ReachedEntry, if "false", says that the request never reached the API.
	ReachedEntry = "rlsd.reached"
	// EndedEntry, if "false", says that the request is still in flight, and so keeps its slots.
	EndedEntry = "rlsd.ended"

	ownPrefix = "rlsd."
)

// readEntries notes what a descriptor's entries make of it. It takes out those
// that speak of the whole call, so that they do not keep the descriptor from matching a rule.
func (c *Call) readEntries(d *Descriptor) (t target) {
	t = target{account: none, tightest: none}
	if !slices.ContainsFunc(d.Entries, isOwn) {
		return t
	}
	kept := d.Entries[:0]
	for _, entry := range d.Entries {
		switch string(entry.Key) {
		case ReportsEndEntry:
			c.reportsEnd = c.reportsEnd || string(entry.Value) == "true"
			continue
		case AbandonedEntry:
			c.abandoned = c.abandoned || string(entry.Value) == "true"
			continue
		case KeyIDEntry:
			c.keyID = entry.Value
			continue
		case MethodEntry:
			c.methods = append(c.methods, entry.Value)
			continue
		case KeyEntry:
			t.hasKey = true
		case MeterEntry:
			t.hasMeter = true
		case PathEntry:
			t.isFacts = true
		case PublicEntry:
			t.isPublic = string(entry.Value) == "true"
		case TicketEntry:
			t.isTicket = true
		}
		kept = append(kept, entry)
	}
	d.Entries = kept
	t.isPublic = t.isPublic && t.isFacts
	t.hasKey = t.hasKey && !t.isPublic && !t.isTicket
	t.asksNothing = len(kept) == 0 || t.isTicket
	return t
}

func isOwn(entry rules.Entry) bool {
	return len(entry.Key) > len(ownPrefix) && string(entry.Key[:len(ownPrefix)]) == ownPrefix
}

// readFacts takes a descriptor of facts whose key, if it has one, has been checked.
func (l *Limiter) readFacts(call *Call, d *Descriptor, t *target, domain *rules.Domain) (facts rules.Facts) {
	if t.hasKey {
		facts[rules.Identity] = call.identity
	} else if !t.isPublic {
		facts[rules.Identity] = d.entry(l.config.AccountKey)
	}
	facts[rules.Address] = d.entry(rules.AddressKey)
	if path := d.entry(PathEntry).Value; len(path) > 0 && domain.HasEndpoints() {
		start := len(call.text)
		call.text = endpoint.Append(append(call.text, rules.EndpointKey...), call.methods, path)
		valueStart := start + len(rules.EndpointKey)
		facts[rules.Endpoint] = rules.Entry{Key: call.text[start:valueStart], Value: call.text[valueStart:]}
	}
	return facts
}
