package rules

import (
	"net/netip"
	"slices"
	"strings"
)

// maskedAddressKey is the entry in which Envoy sends a range as text. A rule for it matches that very text.
const maskedAddressKey = "masked_remote_address"

// ParseAddress reads an IP address in any spelling: with a port, in brackets or with a
// zone. An IPv4 address inside an IPv6 one is read as IPv4.
func ParseAddress(text string) (netip.Addr, bool) {
	text = strings.TrimSpace(text)
	address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text) // It gives the invalid address if it fails.
		address = withPort.Addr()
	}
	return address.WithZone("").Unmap(), address.IsValid()
}

// addressRange returns the addresses that a node's value stands for. A single
// address under AddressKey is the narrowest of ranges, so that any spelling matches it.
func addressRange(d *Descriptor) (netip.Prefix, bool) {
	if !strings.Contains(d.Value, "/") {
		if d.Key != AddressKey {
			return netip.Prefix{}, false
		}
		address, ok := ParseAddress(d.Value)
		return netip.PrefixFrom(address, address.BitLen()), ok
	}
	prefix, err := netip.ParsePrefix(d.Value)
	if err != nil || d.Key == maskedAddressKey {
		return netip.Prefix{}, false
	}
	const bitsBeforeIPv4 = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= bitsBeforeIPv4 {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-bitsBeforeIPv4)
	}
	return prefix.Masked(), true
}

// isRange reports whether a node's value is written as a range of addresses.
func isRange(d *Descriptor) bool {
	_, ok := addressRange(d)
	return ok && strings.Contains(d.Value, "/")
}

// rangeIndex finds the narrowest range that holds an address.
type rangeIndex struct {
	byPrefix map[netip.Prefix]*node
	// lengths are those of the prefixes, in rising order.
	lengths []int
}

// add indexes a node. If an earlier node has the same addresses, add returns that node and changes nothing.
func (x *rangeIndex) add(prefix netip.Prefix, n *node) (twin *node) {
	twin = x.byPrefix[prefix]
	if twin != nil {
		return twin
	}
	if x.byPrefix == nil {
		x.byPrefix = map[netip.Prefix]*node{}
	}
	x.byPrefix[prefix] = n
	if at, found := slices.BinarySearch(x.lengths, prefix.Bits()); !found {
		x.lengths = slices.Insert(x.lengths, at, prefix.Bits())
	}
	return nil
}

func (x *rangeIndex) narrowest(address netip.Addr) *node {
	for _, length := range slices.Backward(x.lengths) {
		if length > address.BitLen() {
			continue
		}
		if n := x.byPrefix[netip.PrefixFrom(address, length).Masked()]; n != nil {
			return n
		}
	}
	return nil
}

// isPlainIPv4 reports that a value has none of the marks of IPv6, a port or padding, and so has no other spelling.
func isPlainIPv4(value []byte) bool {
	return !slices.ContainsFunc(value, func(b byte) bool { return b == ':' || b == '[' || b == ' ' || b == '\t' })
}

// AppendClient appends the name under which the client at an address is counted:
// an IPv4 address itself, or an IPv6 address's network. Other text stays as it is.
func AppendClient(dst, value []byte, ipv6Prefix int) []byte {
	address, ok := ParseAddress(string(value))
	switch {
	case !ok:
		return append(dst, value...)
	case address.Is4() || ipv6Prefix >= address.BitLen():
		return address.AppendTo(dst)
	}
	return netip.PrefixFrom(address, ipv6Prefix).Masked().AppendTo(dst)
}

// holdsAddresses reports whether the nodes with this key tell addresses apart.
func (s *siblings) holdsAddresses(key string) bool { return key == AddressKey || s.ranges != nil }

// RulesHolding returns the rules that a client at an address can match through that address,
// whatever the other entries of its descriptors are. It returns none for a text that is no address.
func (d *Domain) RulesHolding(text string) map[*Rule]bool {
	address, ok := ParseAddress(text)
	if !ok {
		return nil
	}
	holding := map[*Rule]bool{}
	var visit func(n *node, throughAddress bool)
	visit = func(n *node, throughAddress bool) {
		if n == nil {
			return
		}
		if n.rule != nil && throughAddress {
			holding[n.rule] = true
		}
		for key, children := range n.children {
			if children.holdsAddresses(key) {
				visit(children.pickAddress(address), true)
				continue
			}
			visit(children.anyValue, throughAddress)
			for _, child := range children.byValue {
				visit(child, throughAddress)
			}
		}
	}
	visit(&d.root, false)
	return holding
}

// CountsEachClient reports whether the rule has a counter for each address, and not one that addresses share.
func (r *Rule) CountsEachClient() bool {
	for i, key := range r.keys() {
		if r.Varies(i) && (key == AddressKey || r.ranges>>i&1 != 0) {
			return true
		}
	}
	return false
}
