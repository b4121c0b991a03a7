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

	"example.com/rlsd/internal/quota"
)

// Entry is one key and value of a descriptor. Its bytes are never kept, so
// they may point into a request's buffer.
type Entry struct{ Key, Value []byte }

// Limit allows so many requests in a window.
type Limit struct {
	Requests uint32
	Window   quota.Window
	// Name is the window's own name, or else its rule's.
	Name string
}

func (l Limit) String() string { return fmt.Sprintf("%d per %s", l.Requests, l.Window) }

// Amount is the limit in the form that counters take.
func (l Limit) Amount() quota.Limit {
	return quota.Limit{Meter: quota.Requests, Window: l.Window, Amount: int64(l.Requests)}
}

// The IDs of the rules that every domain has, and no file holds.
const (
	// OwnLimitID stands for the descriptors that bring a limit of their own.
	OwnLimitID = "(own limit)"
	// UnreadablePathID denies a request whose path can be read in too many ways.
	UnreadablePathID = "(unreadable path)"
)

// Rule is a node of a domain's tree that has a limit or a charge. Treat it as read-only.
type Rule struct {
	Domain string
	// ID is the rule's path in the tree, such as "path=/login,remote_address".
	// It is unique in its domain, and the same on every replica.
	ID string
	// Digest is a hash of Domain and ID, for the keys of the rule's counters.
	Digest [8]byte
	Name   string
	// Limits has one element for each window, and none if the rule is Unlimited.
	Limits []Limit
	// Amounts has the Amount of each of Limits, so that no call needs to work them out.
	Amounts   quota.Limits
	Unlimited bool
	// Charges go to the meters of the call's account, in order of meter.
	Charges []Charge
	// Shadow rules are counted, and never deny.
	Shadow bool
	// AnyOf is quota_mode: such rules deny a call only if all of them that it matches are spent.
	AnyOf    bool
	Replaces []string
	Metadata *structpb.Struct
	At       Position

	last *step
	// shared holds, for each entry, the wildcard, range or endpoint whose values share one counter.
	shared [][]byte
	// ranges has a bit for each entry that a range of addresses matches.
	ranges uint32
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

func (r *Rule) addLimit(limit Limit) {
	r.Limits, r.Amounts = append(r.Limits, limit), append(r.Amounts, limit.Amount())
}

// Label is what answers and logs call the rule.
func (r *Rule) Label() string { return cmp.Or(r.Name, r.ID) }

// Varies reports whether each value of entry i has a counter of its own. It is
// false where the rule has an exact value, an endpoint, or share_threshold.
func (r *Rule) Varies(i int) bool { return r.varying>>i&1 != 0 || r.ID == OwnLimitID }

// path returns the nodes from the top of the tree down to the rule's.
func (r *Rule) path() (path []*Descriptor) {
	for s := r.last; s != nil; s = s.above {
		path = append(path, s.descriptor)
	}
	slices.Reverse(path)
	return path
}

func (r *Rule) keys() (keys []string) {
	for _, d := range r.path() {
		keys = append(keys, d.Key)
	}
	return keys
}

// Entries returns a descriptor that matches the rule, as "key=value" texts.
// values are for the entries that vary, in order. Any that are missing stay empty.
func (r *Rule) Entries(values []string) (entries []string) {
	for i, d := range r.path() {
		value := d.Value
		if r.Varies(i) {
			value = ""
			if len(values) > 0 {
				value, values = values[0], values[1:]
			}
		}
		entries = append(entries, d.Key+"="+value)
	}
	return entries
}

// MergeMetadata adds the rule's metadata to that of earlier rules, which may be nil.
// Where both set one field, the earlier wins, and structs are merged in turn.
// An unlimited rule adds none. The result is read-only.
func (r *Rule) MergeMetadata(earlier *structpb.Struct) *structpb.Struct {
	if r.Metadata == nil || r.Unlimited {
		return earlier
	}
	return mergeStructs(earlier, r.Metadata)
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
