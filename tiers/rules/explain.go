package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ParseEntries reads a descriptor from texts of the form "key=value".
func ParseEntries(texts []string) (entries []Entry, err error) {
	if len(texts) == 0 {
		return nil, errors.New("give the descriptor's entries, each as key=value")
	}
	for _, text := range texts {
		key, value, found := strings.Cut(text, "=")
		if !found || key == "" {
			return nil, fmt.Errorf("%.80q is not key=value", text)
		}
		entries = append(entries, Entry{[]byte(key), []byte(value)})
	}
	return entries, nil
}

// ParseRequest reads a request as people give it: an endpoint such as "POST /login",
// and entries for its identity and its address.
func ParseRequest(endpoint string, texts []string, accountKey string) (facts Facts, err error) {
	if _, _, err = SplitEndpoint(endpoint); err != nil {
		return facts, err
	}
	facts[Endpoint] = Entry{[]byte(EndpointKey), []byte(endpoint)}
	for _, text := range texts {
		key, value, _ := strings.Cut(text, "=")
		fact := factsByKey(accountKey)[key]
		if fact == NoFact || facts[fact].Key != nil {
			return facts, fmt.Errorf("beside an endpoint, give only %s=ID and %s=ADDRESS, and not %.80q", accountKey, AddressKey, text)
		}
		facts[fact] = Entry{[]byte(key), []byte(value)}
	}
	return facts, nil
}

// SplitEndpoint takes apart a text such as "POST /login".
func SplitEndpoint(endpoint string) (method, target string, err error) {
	method, target, _ = strings.Cut(endpoint, " ")
	if method == "" || !strings.HasPrefix(target, "/") {
		return "", "", fmt.Errorf(`%.80q is not an endpoint: give a method, a space and a path, such as "POST /login"`, endpoint)
	}
	return method, target, nil
}

// Explain returns a sentence for each step that Append takes with a descriptor.
func (m *Matcher) Explain(d *Domain, entries []Entry) (steps []string) {
	return m.explain(nil, &d.root, entries)
}

func (m *Matcher) explain(steps []string, at *node, entries []Entry) []string {
	switch {
	case len(entries) > 0:
	case at.rule != nil:
		return steps
	case len(at.children) > 0:
		return append(steps, "there is no limit at this depth; the rules go on with "+at.childKeys())
	default:
		return append(steps, "there is no limit here")
	}

	entry := &entries[0]
	name := FormatEntry(string(entry.Key), string(entry.Value))
	if string(entry.Key) == EndpointKey {
		path, _, _ := strings.Cut(string(entry.Value), "?")
		name = FormatEntry(EndpointKey, path)
	}
	var branches []branch
	switch candidates := at.children[string(entry.Key)]; {
	case candidates == nil:
	case candidates.endpoints == nil:
		if next := m.pick(candidates, entry); next != nil {
			branches = []branch{{node: next}}
		}
	case m.read(entry.Value):
		branches = m.branch(candidates)
	default:
		return append(steps, name+" is denied, because its path can be read in too many ways")
	}
	if len(branches) == 0 {
		return append(steps, fmt.Sprintf("%s matches nothing: %s", name, at.whyNot(entry)))
	}
	for _, next := range branches {
		steps = m.explain(append(steps, name+" matches "+next.how(entry)), next.node, entries[1:])
	}
	return steps
}

func (b branch) how(entry *Entry) (how string) {
	switch d := b.node.source; {
	case d.Value == "":
		how = "the key, with any value"
	case b.node.endpoint != nil:
		how = "the endpoint " + d.Value
	case d.Value == string(entry.Value) || namesKey(d):
		how = "the exact value"
	case isWildcard(d.Value):
		how = "the wildcard " + d.Value
	case isRange(d):
		how = "the range " + d.Value
	default:
		how = "the address " + d.Value
	}
	if at := b.node.source.At; at.Line > 0 {
		how += " (" + at.String() + ")"
	}
	if b.doubtful {
		how += ", but only as some frameworks read it, so its limits and charges apply and its exemptions do not"
	}
	return how
}

func (n *node) whyNot(entry *Entry) string {
	switch {
	case len(n.children) == 0:
		return "the rules end before this entry, and a descriptor must be as deep as its rule"
	case n.children[string(entry.Key)] == nil:
		return "the rules here have " + n.childKeys()
	}
	return "the rules for this key are for other values"
}

func (n *node) childKeys() string {
	const most = 10
	keys := slices.Sorted(maps.Keys(n.children))
	if len(keys) > most {
		keys = append(keys[:most], fmt.Sprintf("and %d more", len(keys)-most))
	}
	if len(keys) == 1 {
		return "the key " + keys[0]
	}
	return "the keys " + strings.Join(keys, ", ")
}
