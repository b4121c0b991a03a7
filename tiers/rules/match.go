package rules

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules/endpoint"
)

// maxSearchedName bounds the work of concealing keys in an endpoint's name. A hash stands for a longer name.
const maxSearchedName = 1 << 10

// Match is a rule that applies to a descriptor.
type Match struct {
	Rule *Rule
	// Entries is the descriptor as the rule counts it: an address names its
	// client, an endpoint has one spelling and no query, and an API key is concealed.
	Entries []Entry
	// Doubtful is set where frameworks differ on what the request's path means, and only some would
	// take it for the rule's endpoint. Such a rule limits and charges the request, but exempts it from
	// nothing.
	Doubtful bool
}

// AnyOf reports whether the rule is one of the call's quota rules, of which one with room is enough.
// That frees the request from the others, so a doubtful match is an ordinary limit.
func (m Match) AnyOf() bool { return m.Rule != nil && m.Rule.AnyOf && !m.Doubtful }

// Matcher finds the rules for the descriptors of one call. Its results are valid until
// it is reset. Once it has been used, it allocates only to parse an address or to look for an API key.
type Matcher struct {
	// TakesStandIns lets a value name an API key by its stand-in, as staff see it. A client
	// must not be able to, or it could use that key's rule or spend its counter.
	TakesStandIns bool

	ipv6Prefix int
	keys       credential.Keys

	// The descriptors of a call mostly share one endpoint, so the last one is kept:
	// its value, its readings, and the branches that it took among some siblings.
	value        []byte
	request      endpoint.Request
	readable     bool
	siblings     *siblings
	lastBranches []branch

	// These are the memory of the results.
	branches []branch
	entries  []Entry
	text     []byte
}

// branch is a node that an endpoint matches.
type branch struct {
	node     *node
	doubtful bool
}

// Reset prepares the Matcher for a call. An IPv6 client is counted as its network of ipv6Prefix bits.
func (m *Matcher) Reset(ipv6Prefix int, keys credential.Keys) {
	m.ipv6Prefix, m.keys, m.value, m.siblings = ipv6Prefix, keys, nil, nil
	m.branches, m.entries, m.text = m.branches[:0], m.entries[:0], m.text[:0]
}

// Append appends the rules that apply to a descriptor. Each entry picks a child of the
// node before it, with no going back, and the last node gives the rule. Only an endpoint
// can pick several children, and so give several rules.
func (m *Matcher) Append(matches []Match, d *Domain, entries []Entry) []Match {
	return m.descend(matches, d, branch{node: &d.root}, entries, 0)
}

// OwnLimit is the match of a descriptor that brings a limit of its own.
func (m *Matcher) OwnLimit(d *Domain, entries []Entry) Match {
	return Match{Rule: d.ownLimit, Entries: m.counted(d.ownLimit, entries, 0)}
}

func (m *Matcher) descend(matches []Match, d *Domain, at branch, entries []Entry, depth int) []Match {
	for ; depth < len(entries); depth++ {
		entry := &entries[depth]
		candidates := at.node.children[string(entry.Key)]
		if candidates == nil {
			return matches
		}
		if candidates.endpoints == nil {
			at.node = m.pick(candidates, entry)
			if at.node == nil {
				return matches
			}
			continue
		}
		if !m.read(entry.Value) {
			return append(matches, Match{Rule: d.unreadablePath})
		}
		for _, next := range m.branch(candidates) {
			next.doubtful = next.doubtful || at.doubtful
			matches = m.descend(matches, d, next, entries, depth+1)
		}
		return matches
	}
	rule := at.node.rule
	if rule == nil || (at.doubtful && len(rule.Limits) == 0 && len(rule.Charges) == 0) {
		return matches
	}
	first := len(matches)
	for name := range m.namesUnder(rule, entries) {
		counted := m.counted(rule, entries, name)
		if !slices.ContainsFunc(matches[first:], func(earlier Match) bool { return sameValues(earlier.Entries, counted) }) {
			matches = append(matches, Match{Rule: rule, Entries: counted, Doubtful: at.doubtful})
		}
	}
	return matches
}

// namesUnder is how many names a descriptor is counted under. A rule with a counter for each endpoint counts a request
// under every handler that it may reach. Otherwise /1;/../login, /2;/../login and so on would each get a fresh counter.
func (m *Matcher) namesUnder(rule *Rule, entries []Entry) int {
	for i := range entries {
		if rule.Varies(i) && string(entries[i].Key) == EndpointKey {
			m.read(entries[i].Value)
			return max(m.request.Names(), 1)
		}
	}
	return 1
}

func sameValues(a, b []Entry) bool {
	return slices.EqualFunc(a, b, func(a, b Entry) bool { return bytes.Equal(a.Value, b.Value) })
}

// read makes value the Matcher's endpoint. It reports false if the path has too many readings.
func (m *Matcher) read(value []byte) bool {
	if m.value == nil || !bytes.Equal(m.value, value) {
		m.value, m.siblings, m.readable = value, nil, m.request.Read(value)
	}
	return m.readable
}

// branch returns the nodes that the Matcher's endpoint matches, in the order in which they were
// written. The node with no value, which catches all other endpoints, is added unless one of the
// matches is certain.
func (m *Matcher) branch(candidates *siblings) []branch {
	if m.siblings == candidates {
		return m.lastBranches
	}
	start := len(m.branches)
	m.request.EachForm(func(folded []byte) {
		candidates.endpoints.each(folded, func(n *node) {
			if n.endpoint.MatchesMethod(&m.request) {
				m.branches = append(m.branches, branch{node: n})
			}
		})
	})
	slices.SortFunc(m.branches[start:], func(a, b branch) int { return cmp.Compare(a.node.order, b.node.order) })
	m.branches = m.branches[:start+len(slices.Compact(m.branches[start:]))]

	allDoubtful := true
	for i := start; i < len(m.branches); i++ {
		b := &m.branches[i]
		b.doubtful = !b.node.endpoint.MatchesEvery(&m.request)
		allDoubtful = allDoubtful && b.doubtful
	}
	if allDoubtful && candidates.anyValue != nil {
		m.branches = append(m.branches, branch{node: candidates.anyValue, doubtful: len(m.branches) > start})
	}
	m.siblings, m.lastBranches = candidates, m.branches[start:]
	return m.lastBranches
}

// counted copies a descriptor, with the values under which the rule counts it. name chooses among its endpoint's names.
func (m *Matcher) counted(rule *Rule, entries []Entry, name int) []Entry {
	first := len(m.entries)
	m.entries = append(m.entries, entries...)
	for i := range entries {
		entry, start := &m.entries[first+i], len(m.text)
		switch {
		case i < len(rule.shared) && rule.shared[i] != nil:
			entry.Value = rule.shared[i]
		case string(entry.Key) == EndpointKey:
			m.read(entry.Value)
			m.text = m.request.AppendName(m.text, entry.Value, name)
			entry.Value = m.concealInName(m.text[start:], entry.Value)
		case (string(entry.Key) == AddressKey || rule.ranges>>i&1 != 0) && !isPlainIPv4(entry.Value):
			m.text = AppendClient(m.text, entry.Value, m.ipv6Prefix)
			entry.Value = m.text[start:]
		}
		if rule.Varies(i) && string(entry.Key) != EndpointKey && !isAddress(entry) {
			entry.Value = m.conceal(entry.Value)
		}
	}
	return m.entries[first:]
}

// isAddress spares the commonest value of all a search for keys.
func isAddress(entry *Entry) bool {
	const longestIPv4 = len("255.255.255.255")
	return string(entry.Key) == AddressKey && len(entry.Value) <= longestIPv4 && bytes.IndexByte(entry.Value, '.') >= 0
}

// concealInName conceals the API keys in an endpoint's name. The name is in lower case, in which
// a key could be read but not recognised, so the keys are looked for in the request as it was sent.
func (m *Matcher) concealInName(name, sent []byte) []byte {
	if len(name) > maxSearchedName {
		return fmt.Appendf(nil, "#sha256:%x", sha256.Sum256(name))
	}
	path, _, _ := bytes.Cut(sent, []byte("?"))
	// An imported key may have dots, and any key may be followed by a format that the name has dropped.
	for _, marks := range [...]string{" /;", " /;."} {
		for word := range bytes.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(marks, r) }) {
			if unescaped, err := url.PathUnescape(string(word)); err == nil {
				word = []byte(unescaped)
			}
			if concealed := m.conceal(word); !bytes.Equal(concealed, word) {
				name = bytes.ReplaceAll(name, bytes.ToLower(word), concealed)
			}
		}
	}
	return name
}

// conceal puts stand-ins in the place of a value's API keys.
func (m *Matcher) conceal(value []byte) []byte {
	if len(value) < tiers.MinSecretBytes {
		return value
	}
	text := string(value)
	if !m.TakesStandIns {
		text = strings.ReplaceAll(text, credential.StandInPrefix, "(not a key ")
	}
	text = credential.Conceal(m.keys, text)
	if text == string(value) {
		return value
	}
	return []byte(text)
}

// pick finds the node for an entry. One that names the entry's API key comes before all others.
func (m *Matcher) pick(candidates *siblings, entry *Entry) *node {
	if candidates.byStandIn != nil {
		if named := candidates.byStandIn[string(m.conceal(entry.Value))]; named != nil {
			return named
		}
	}
	return candidates.pick(entry)
}

// DropReplaced takes the matches of one call, and drops the limits that another of them
// replaces. Where nothing is left of a rule, its match's Rule becomes nil.
func DropReplaced(matches []Match) {
	var replaced map[string]bool
	for i := range matches {
		if matches[i].Doubtful {
			continue
		}
		for _, name := range matches[i].Rule.Replaces {
			if replaced == nil {
				replaced = map[string]bool{}
			}
			replaced[name] = true
		}
	}
	if replaced == nil {
		return
	}
	isReplaced := func(l Limit) bool { return replaced[l.Name] }
	for i, match := range matches {
		if !slices.ContainsFunc(match.Rule.Limits, isReplaced) {
			continue
		}
		rest := *match.Rule
		rest.Limits, rest.Amounts = nil, nil
		for _, limit := range match.Rule.Limits {
			if !isReplaced(limit) {
				rest.addLimit(limit)
			}
		}
		matches[i].Rule = &rest
		if len(rest.Limits) == 0 && len(rest.Charges) == 0 {
			matches[i].Rule = nil
		}
	}
}
