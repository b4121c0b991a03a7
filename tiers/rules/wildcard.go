package rules

import (
	"bytes"
	"strings"
)

// trie indexes wildcards, so that the cost of a match depends on the value and
// hardly on how many wildcards there are. It is a radix tree of the text before
// the first star. Where a star follows, another trie holds the text after it.
type trie struct {
	// label is the text between the parent and this node.
	label string
	// firstBytes holds the first byte of each child's label.
	firstBytes string
	children   []trie
	afterStar  *trie
	// end is the wildcard that ends here.
	end *node
}

func (t *trie) add(pattern string, n *node) {
	literal, rest, hasStar := strings.Cut(pattern, "*")
	t = t.descend(literal)
	if hasStar {
		if t.afterStar == nil {
			t.afterStar = &trie{}
		}
		t.afterStar.add(strings.TrimLeft(rest, "*"), n)
	} else if t.end == nil {
		t.end = n
	}
}

// descend returns the node at the end of text, and makes it if need be.
func (t *trie) descend(text string) *trie {
	for text != "" {
		i := strings.IndexByte(t.firstBytes, text[0])
		if i < 0 {
			t.firstBytes += text[:1]
			t.children = append(t.children, trie{label: text})
			return &t.children[len(t.children)-1]
		}
		t = &t.children[i]
		common := 1
		for common < min(len(text), len(t.label)) && text[common] == t.label[common] {
			common++
		}
		if common < len(t.label) {
			lower := *t
			lower.label = t.label[common:]
			*t = trie{label: t.label[:common], firstBytes: lower.label[:1], children: []trie{lower}}
		}
		text = text[common:]
	}
	return t
}

// first returns, of the wildcards that match value, the one that was written first.
func (t *trie) first(value []byte) *node { return t.walk(value, 0, nil) }

// walk follows value[start:] down the tree. The bytes before start are those
// that the star above this trie has taken.
func (t *trie) walk(value []byte, start int, best *node) *node {
	for at := start; ; at += len(t.label) {
		// Only the first occurrence of the text between two stars is followed. A later
		// one can match nothing more, and trying them all would take exponential time.
		if t.afterStar != nil && (start == 0 || bytes.LastIndex(value[:at-1], value[start:at]) < 0) {
			best = t.afterStar.scan(value[at:], best)
		}
		if at == len(value) {
			return earlier(best, t.end)
		}
		i := strings.IndexByte(t.firstBytes, value[at])
		if i < 0 {
			return best
		}
		t = &t.children[i]
		if end := at + len(t.label); end > len(value) || string(value[at:end]) != t.label {
			return best
		}
	}
}

// scan lets a star take every possible part of the front of value.
func (t *trie) scan(value []byte, best *node) *node {
	if len(t.children) > 0 {
		for start := range value {
			best = t.walk(value, start, best)
		}
	}
	return earlier(best, t.end)
}

func earlier(a, b *node) *node {
	if a == nil || (b != nil && b.order < a.order) {
		return b
	}
	return a
}
