package rules

import (
	"cmp"
	"net/netip"

	"example.com/rlsd/tiers/rules/endpoint"
)

// Domain is the checked and indexed rules of one domain. Treat it as read-only.
type Domain struct {
	Name string
	// AccountQuota is false where an entry with the account's key is an entry like any other.
	AccountQuota bool
	// Source is set when a Registry takes the domain.
	Source Source
	// Config is what the domain was built from.
	Config *Config
	// Rules are in the order in which they were written.
	Rules []*Rule
	// Warnings name settings that are valid, and unlikely to do what was meant.
	Warnings Faults

	root node
	byID map[string]*Rule
	// meters are those that the rules charge or reserve.
	meters map[string]bool
	// ownLimit stands for every descriptor that brings a limit of its own.
	ownLimit *Rule
	// unreadablePath denies a request whose path has too many readings to tell which endpoints it may reach.
	unreadablePath *Rule
}

// Rule returns the rule with this ID, or nil.
func (d *Domain) Rule(id string) *Rule { return d.byID[id] }

// HasEndpoints reports whether any rule can match the endpoint among a request's facts.
func (d *Domain) HasEndpoints() bool { return d.root.children[EndpointKey] != nil }

// node is a Descriptor in the index.
type node struct {
	rule     *Rule
	children map[string]*siblings
	// order is the node's place in its file, which decides between wildcards.
	order  int
	source *Descriptor
	// endpoint is set if the node's key is EndpointKey and it has a value.
	endpoint *endpoint.Pattern
	// sameWildcard is another node whose wildcard ends at the same place in a trie.
	sameWildcard *node
}

// siblings are the children of a node that have one key.
type siblings struct {
	byValue map[string]*node
	// byStandIn has the nodes whose value names an API key. They are not in byValue.
	byStandIn map[string]*node
	ranges    *rangeIndex
	wildcards *trie
	// endpoints takes the place of the indexes above where the key is EndpointKey.
	endpoints *trie
	anyValue  *node
}

// pick finds the node for an entry. It prefers the exact value, then the narrowest range, then the
// first wildcard, and last the node that has only the key.
func (s *siblings) pick(entry *Entry) *node {
	if exact := s.byValue[string(entry.Value)]; exact != nil {
		return exact
	}
	value := entry.Value
	if s.ranges != nil || (s.wildcards != nil && string(entry.Key) == AddressKey && !isPlainIPv4(value)) {
		if address, ok := ParseAddress(string(value)); ok {
			return s.pickAddress(address)
		}
	}
	return s.pickWildcard(value)
}

func (s *siblings) pickAddress(address netip.Addr) *node {
	if s.ranges != nil {
		if narrowest := s.ranges.narrowest(address); narrowest != nil {
			return narrowest
		}
	}
	var text [64]byte
	return s.pickWildcard(address.AppendTo(text[:0]))
}

func (s *siblings) pickWildcard(value []byte) *node {
	if s.wildcards == nil {
		return s.anyValue
	}
	return cmp.Or(s.wildcards.first(value), s.anyValue)
}

// adopt adds a child. If the node already has one with the same key and value, adopt returns that as
// twin and adds nothing. If it has one for the same addresses in another spelling, adopt returns that
// as alias.
func (n *node) adopt(child *node) (twin, alias *node) {
	key, value := child.source.Key, child.source.valueToMatch()
	if n.children == nil {
		n.children = map[string]*siblings{}
	}
	s := n.children[key]
	if s == nil {
		s = &siblings{}
		n.children[key] = s
		if key == EndpointKey {
			s.endpoints = &trie{}
		}
	}
	if value == "" {
		twin, s.anyValue = s.anyValue, cmp.Or(s.anyValue, child)
		return twin, nil
	}
	exact := &s.byValue
	if namesKey(child.source) {
		exact = &s.byStandIn
	}
	twin = (*exact)[value]
	if twin != nil {
		return twin, nil
	}
	if *exact == nil {
		*exact = map[string]*node{}
	}
	(*exact)[value] = child

	prefix, isAddresses := addressRange(child.source)
	switch {
	case child.endpoint != nil:
		s.endpoints.add(child.endpoint.Folded, child)
	case isAddresses:
		if s.ranges == nil {
			s.ranges = &rangeIndex{}
		}
		alias = s.ranges.add(prefix, child)
	case isWildcard(value):
		if s.wildcards == nil {
			s.wildcards = &trie{}
		}
		s.wildcards.add(value, child)
	}
	return nil, alias
}
