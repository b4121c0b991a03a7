package rules

import (
	"math/bits"
	"slices"
	"strings"
)

// trie indexes wildcards, so that the cost of a match depends on the value and
// hardly on how many wildcards there are. It is a radix tree of the text before
// the first star. Where more text follows a star, another trie holds that text.
type trie struct {
	// firstBytes holds the first byte of the text that leads to each child. They are in that order.
	firstBytes byteSet
	children   []trie
	// rest is the text between the parent and this node, after its first byte.
	rest      string
	afterStar *trie
	// end lists the wildcards that end here, and openEnd those that end here with a star.
	end, openEnd *node
}

// byteSet lies inside its trie node, which spares each step a cache miss.
type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b/64]>>(b%64)&1 != 0 }
func (s *byteSet) add(b byte)      { s[b/64] |= 1 << (b % 64) }

// rank counts the members that are less than b.
func (s *byteSet) rank(b byte) int {
	rank := bits.OnesCount64(s[b/64] & (1<<(b%64) - 1))
	for _, word := range s[:b/64] {
		rank += bits.OnesCount64(word)
	}
	return rank
}

func (t *trie) add(pattern string, n *node) {
	literal, after, hasStar := strings.Cut(pattern, "*")
	t, after = t.descend(literal), strings.TrimLeft(after, "*")
	switch {
	case !hasStar:
		n.sameWildcard, t.end = t.end, n
	case after == "":
		n.sameWildcard, t.openEnd = t.openEnd, n
	default:
		if t.afterStar == nil {
			t.afterStar = &trie{}
		}
		t.afterStar.add(after, n)
	}
}

// descend returns the node at the end of text, and makes it if need be.
func (t *trie) descend(text string) *trie {
	for text != "" {
		first, rest := text[0], text[1:]
		i := t.firstBytes.rank(first)
		if !t.firstBytes.has(first) {
			t.firstBytes.add(first)
			t.children = slices.Insert(t.children, i, trie{rest: rest})
		}
		t = &t.children[i]
		var common int
		for common < min(len(rest), len(t.rest)) && rest[common] == t.rest[common] {
			common++
		}
		if whole := t.rest; common < len(whole) {
			t.rest = whole[common+1:]
			*t = trie{rest: whole[:common], children: []trie{*t}}
			t.firstBytes.add(whole[common])
		}
		text = rest[common:]
	}
	return t
}

// first returns, of the wildcards that match value, the one that was written first.
func (t *trie) first(value []byte) (first *node) {
	t.each(value, func(n *node) {
		if first == nil || n.order < first.order {
			first = n
		}
	})
	return first
}

// each visits the wildcards that match value.
func (t *trie) each(value []byte, visit func(*node)) { t.walk(value, &nodeSet{}, visit) }

// walk follows value down the tree. followed holds the nodes whose stars earlier walks of this tree have followed.
func (t *trie) walk(value []byte, followed *nodeSet, visit func(*node)) {
	for at := 0; ; at += len(t.rest) {
		// Only the first occurrence of the text before a star is followed. A later one
		// can match nothing more, and trying them all would take exponential time.
		if (t.openEnd != nil || t.afterStar != nil) && followed.add(t) {
			visitList(t.openEnd, visit)
			if t.afterStar != nil {
				t.afterStar.scan(value[at:], visit)
			}
		}
		if at == len(value) {
			visitList(t.end, visit)
			return
		}
		if !t.firstBytes.has(value[at]) {
			return
		}
		t, at = &t.children[t.firstBytes.rank(value[at])], at+1
		if end := at + len(t.rest); end > at && (end > len(value) || string(value[at:end]) != t.rest) {
			return
		}
	}
}

// scan lets a star take every possible part of the front of value.
func (t *trie) scan(value []byte, visit func(*node)) {
	var followed nodeSet
	for start, first := range value {
		if t.firstBytes.has(first) {
			t.walk(value[start:], &followed, visit)
		}
	}
}

// nodeSet allocates only for a value that matches unusually many wildcards.
type nodeSet struct {
	few   [8]*trie
	count int
	more  map[*trie]bool
}

// add reports whether the node is new to the set.
func (s *nodeSet) add(t *trie) bool {
	switch {
	case slices.Contains(s.few[:s.count], t) || s.more[t]:
		return false
	case s.count < len(s.few):
		s.few[s.count] = t
		s.count++
	case s.more == nil:
		s.more = map[*trie]bool{t: true}
	default:
		s.more[t] = true
	}
	return true
}

func visitList(n *node, visit func(*node)) {
	for ; n != nil; n = n.sameWildcard {
		visit(n)
	}
}
