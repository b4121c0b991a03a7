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

// Explain returns what Match returns, and a sentence for each step on the way.
func (d *Domain) Explain(entries []Entry) (rule *Rule, steps []string) {
	at := &d.root
	for i := range entries {
		entry := &entries[i]
		name := FormatEntry(string(entry.Key), string(entry.Value))
		next := at.child(entry)
		if next == nil {
			return nil, append(steps, fmt.Sprintf("%s matches nothing: %s", name, at.whyNot(entry)))
		}
		how := "the key, with any value"
		if value := next.source.Value; value == string(entry.Value) && value != "" {
			how = "the exact value"
		} else if value != "" {
			how = "the wildcard " + value
		}
		if next.source.At.Line > 0 {
			how += " (" + next.source.At.String() + ")"
		}
		steps, at = append(steps, fmt.Sprintf("%s matches %s", name, how)), next
	}
	switch {
	case at.rule != nil:
	case len(at.children) > 0:
		steps = append(steps, "there is no limit at this depth; the rules go on with "+at.childKeys())
	default:
		steps = append(steps, "there is no limit here")
	}
	return at.rule, steps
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
