// Package rules holds limits on descriptors, in the form and with the meaning
// that envoyproxy/ratelimit gives them. It reads them from YAML or xDS, checks
// them, and finds the rule for a descriptor. It does no I/O and keeps no usage:
// the package source feeds it, and the limiter charges the counters.
package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/timeunit"
)

// Entry is one key and value of a descriptor. Its bytes are never kept, so
// they may point into a request's buffer.
type Entry struct{ Key, Value []byte }

// Limit allows so many requests in a window of Multiplier units.
type Limit struct {
	Requests   uint32
	Unit       timeunit.Unit
	Multiplier uint32
	// Name is the window's own name, or else its rule's.
	Name string
}

func (l Limit) String() string {
	if l.Multiplier > 1 {
		return fmt.Sprintf("%d per %d %ss", l.Requests, l.Multiplier, l.Unit)
	}
	return fmt.Sprintf("%d per %s", l.Requests, l.Unit)
}

// OwnLimitID is the ID of the rule that Domain.OwnLimit returns.
const OwnLimitID = "(own limit)"

// Rule is a node of a domain's tree that has a limit. Treat it as read-only.
type Rule struct {
	Domain string
	// ID is the rule's path in the tree, such as "path=/login,remote_address".
	// It is unique in its domain, and the same on every replica.
	ID string
	// Digest is a hash of Domain and ID, for the keys of the rule's counters.
	Digest [8]byte
	Name   string
	// Limits has one element for each window, and none if the rule is Unlimited.
	Limits    []Limit
	Unlimited bool
	// Shadow rules are counted, and never deny.
	Shadow bool
	// Quota rules deny a call only if all of the call's quota rules are spent.
	Quota    bool
	Replaces []string
	Metadata *structpb.Struct
	At       Position

	last *step
	// shared holds, for each entry, the wildcard whose values share one counter.
	shared [][]byte
	// varying has a bit for each entry whose value tells the rule's counters apart.
	varying uint32
	// detailed has a bit for each entry whose value gets series of its own in the metrics.
	detailed uint32
	tally    *tally
}

// step is a node on a rule's path.
type step struct {
	above      *step
	descriptor *Descriptor
}

// Label is what answers and logs call the rule.
func (r *Rule) Label() string { return cmp.Or(r.Name, r.ID) }

// Varies reports whether each value of entry i has a counter of its own. It is
// false where the rule has an exact value, or a wildcard with share_threshold.
func (r *Rule) Varies(i int) bool { return r.varying>>i&1 != 0 || r.ID == OwnLimitID }

// Entries returns a descriptor that matches the rule, as "key=value" texts.
// values are for the entries that vary, in order. Any that are missing stay empty.
func (r *Rule) Entries(values []string) (entries []string) {
	var path []*Descriptor
	for s := r.last; s != nil; s = s.above {
		path = append(path, s.descriptor)
	}
	slices.Reverse(path)
	for i, d := range path {
		value := d.Value
		if r.Varies(i) {
			if value = ""; len(values) > 0 {
				value, values = values[0], values[1:]
			}
		}
		entries = append(entries, d.Key+"="+value)
	}
	return entries
}

// DropReplaced takes the rules that one call matched, and sets to nil those
// that another of them replaces. Elements may be nil.
func DropReplaced(matched []*Rule) {
	if !slices.ContainsFunc(matched, func(r *Rule) bool { return r != nil && len(r.Replaces) > 0 }) {
		return
	}
	replaced := map[string]bool{}
	for _, rule := range matched {
		if rule != nil {
			for _, name := range rule.Replaces {
				replaced[name] = true
			}
		}
	}
	isReplaced := func(l Limit) bool { return replaced[l.Name] }
	for i, rule := range matched {
		if rule == nil || !slices.ContainsFunc(rule.Limits, isReplaced) {
			continue
		}
		matched[i] = nil
		if slices.ContainsFunc(rule.Limits, func(l Limit) bool { return !isReplaced(l) }) {
			rest := *rule
			rest.Limits = slices.DeleteFunc(slices.Clone(rule.Limits), isReplaced)
			matched[i] = &rest
		}
	}
}

// MergeMetadata joins the metadata of rules, or returns nil if none has any.
// Where two set one field, the first wins, and structs are merged in turn.
// Unlimited rules add none. Elements may be nil. The result is read-only.
func MergeMetadata(passed []*Rule) (merged *structpb.Struct) {
	for _, rule := range passed {
		if rule != nil && rule.Metadata != nil && !rule.Unlimited {
			merged = mergeStructs(merged, rule.Metadata)
		}
	}
	return merged
}

// mergeStructs changes neither argument, since both belong to rules that other calls read.
func mergeStructs(first, second *structpb.Struct) *structpb.Struct {
	if len(first.GetFields()) == 0 || first == second {
		return second
	}
	fields := maps.Clone(first.GetFields())
	for name, value := range second.GetFields() {
		if earlier, taken := fields[name]; !taken {
			fields[name] = value
		} else if a, b := earlier.GetStructValue(), value.GetStructValue(); a != nil && b != nil {
			fields[name] = structpb.NewStructValue(mergeStructs(a, b))
		}
	}
	return &structpb.Struct{Fields: fields}
}
