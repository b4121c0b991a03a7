package rules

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
	Warnings Problems

	root     node
	byID     map[string]*Rule
	ownLimit *Rule
}

// node is a Descriptor in the index.
type node struct {
	rule     *Rule
	children map[string]*siblings
	// order is the node's place in its file, which decides between wildcards.
	order  int
	source *Descriptor
}

// siblings are the children of a node that have one key.
type siblings struct {
	byValue   map[string]*node
	wildcards *trie
	anyValue  *node
}

// Match returns the rule for a descriptor, or nil. Each entry picks a child of
// the node before it, with no going back, and the last node must have a limit.
// It takes no lock and allocates nothing.
func (d *Domain) Match(entries []Entry) *Rule {
	at := &d.root
	for i := range entries {
		if at = at.child(&entries[i]); at == nil {
			return nil
		}
	}
	return at.rule
}

// child prefers the exact value, then the first wildcard, then the key alone.
func (n *node) child(entry *Entry) *node {
	candidates := n.children[string(entry.Key)]
	if candidates == nil {
		return nil
	}
	if exact := candidates.byValue[string(entry.Value)]; exact != nil {
		return exact
	}
	if candidates.wildcards != nil {
		if wildcard := candidates.wildcards.first(entry.Value); wildcard != nil {
			return wildcard
		}
	}
	return candidates.anyValue
}

// OwnLimit returns the rule that stands for every descriptor that brings a limit of its own.
func (d *Domain) OwnLimit() *Rule { return d.ownLimit }

// Rule returns the rule with this ID, or nil.
func (d *Domain) Rule(id string) *Rule { return d.byID[id] }
