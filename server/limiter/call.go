package limiter

import (
	"errors"
	"fmt"
	"slices"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers/rules"
)

const (
	// KeyEntry names the descriptor entry that holds an API key, or the header that carried one.
	KeyEntry = "rlsd.key"
	// AddressEntry is Envoy's name for the entry that holds the client's address.
	AddressEntry = "remote_address"
	// MaxDescriptors is the most that one call may have.
	MaxDescriptors = 1024
)

// ErrInvalid is wrapped by the error of a call that no replica could decide.
var ErrInvalid = errors.New("invalid request")

// Stage says when, in the life of the client's request, the gateway made the call.
type Stage uint8

const (
	// Unmarked is a call from a gateway that does not say.
	Unmarked Stage = iota
	// Before asks whether the request may pass.
	Before
	// Inquiry asks for an account's usage, for no request at all. Only a bad key or a suspension denies it.
	Inquiry
	// After reports the cost of a request that was served. It is charged even past the limit.
	After
	// AfterDenial follows a request that was not served. It is neither charged nor refunded.
	AfterDenial
)

// Descriptor is one thing that a call asks to have limited.
type Descriptor struct {
	Entries []rules.Entry
	// Cost takes the place of the call's if HasCost is set. Then 0 is a free look.
	Cost    uint64
	HasCost bool
	// Refund gives the cost back.
	Refund bool
	// Limit takes the place of the domain's rules if its unit is valid.
	Limit rules.Limit
}

// Call is one question from a gateway, in no particular protocol. Its bytes are
// not kept, and deciding it rewrites its entries so that they hold no API key.
// Reuse a Call through Reset, and a decision allocates next to nothing.
type Call struct {
	Domain      []byte
	Descriptors []Descriptor
	// Cost is that of each descriptor with none of its own. 0 means 1.
	Cost  uint32
	Stage Stage
	// IdempotencyKey makes a repeat of the call's refunds and late costs change nothing.
	IdempotencyKey string

	// Verdict is the answer, unless Err says why there is none.
	Verdict Verdict
	Err     error

	// excess counts the descriptors past MaxDescriptors, which are not kept.
	excess int
	workspace
}

// workspace is what the limiter works out on the way to the verdict.
type workspace struct {
	charge meter.Call
	// counters says what each of charge.Requests counts.
	counters []counter
	// byKey finds a place in counters, once there are too many to search.
	byKey map[string]int
	// targets and matched have one element for each descriptor.
	targets []target
	matched []*rules.Rule
	matcher rules.Matcher
	matches []rules.Match
	// places holds the targets' lists of places in counters.
	places []int
	// keyOwner is Verdict.KeyOwner, in the form that an entry takes.
	keyOwner []byte
	keys     keyBuilder
}

// Reset empties the call, and keeps its memory.
func (c *Call) Reset() {
	c.Domain, c.Descriptors, c.Cost, c.Stage, c.IdempotencyKey = nil, c.Descriptors[:0], 0, Unmarked, ""
	c.Verdict = Verdict{Statuses: c.Verdict.Statuses[:0], Windows: c.Verdict.Windows[:0]}
	c.Err, c.excess, c.matches = nil, 0, c.matches[:0]
	c.charge = meter.Call{Requests: c.charge.Requests[:0], Decisions: c.charge.Decisions[:0]}
	c.counters, c.byKey, c.targets, c.matched, c.places = c.counters[:0], nil, c.targets[:0], c.matched[:0], c.places[:0]
}

// AddDescriptor appends an empty descriptor, which is valid until the next is added.
func (c *Call) AddDescriptor() *Descriptor {
	if len(c.Descriptors) < MaxDescriptors {
		c.Descriptors = slices.Grow(c.Descriptors, 1)[:len(c.Descriptors)+1]
	} else {
		c.excess++
	}
	d := &c.Descriptors[len(c.Descriptors)-1]
	*d = Descriptor{Entries: d.Entries[:0]}
	return d
}

// Add appends an entry.
func (d *Descriptor) Add(key, value []byte) {
	d.Entries = append(d.Entries, rules.Entry{Key: key, Value: value})
}

// Value returns the first value of the entry with this key, in any descriptor.
func (c *Call) Value(key string) []byte {
	for i := range c.Descriptors {
		if at := indexOf(c.Descriptors[i].Entries, key); at >= 0 {
			return c.Descriptors[i].Entries[at].Value
		}
	}
	return nil
}

func indexOf(entries []rules.Entry, key string) int {
	for i := range entries {
		if string(entries[i].Key) == key {
			return i
		}
	}
	return -1
}

// NeedsIdempotency reports whether a repeat of the call would give quota away, or charge past a limit again.
func (c *Call) NeedsIdempotency() bool {
	for i := range c.Descriptors {
		if c.Descriptors[i].Refund {
			return true
		}
	}
	return c.Stage == After
}

func (c *Call) validate(accountKey string) error {
	switch descriptors := len(c.Descriptors) + c.excess; {
	case len(c.Domain) == 0:
		return fmt.Errorf("%w: it has no domain; give that of your rules, or any name", ErrInvalid)
	case descriptors == 0:
		return fmt.Errorf("%w: it has no descriptors; send one with the entry %q", ErrInvalid, accountKey)
	case descriptors > MaxDescriptors:
		return fmt.Errorf("%w: it has %d descriptors, and the limit is %d", ErrInvalid, descriptors, MaxDescriptors)
	}
	return nil
}
