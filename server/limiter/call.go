package limiter

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/rlsd/tiers/rules"
)

// MaxDescriptors is the most that one call may have.
const MaxDescriptors = 1024

// ErrInvalid is wrapped by the error of a call that no replica could decide.
var ErrInvalid = errors.New("invalid request")

// Stage says when, in the life of the client's request, the gateway made the call.
type Stage uint8

const (
	// Unstated is the stage of a call from a gateway that does not say which it is.
	Unstated Stage = iota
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
	// Cost takes the place of the call's cost if HasCost is set. A Cost of 0 then asks whether a
	// request would pass, and charges nothing.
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
	// IdempotencyKey returns a text that is the same for each repeat of the call, or
	// nothing. It may be nil. It is a function because few calls need the key, and
	// finding it would slow the others.
	IdempotencyKey func(context.Context, Stage) string

	// Verdict is the answer, unless Err says why there is none.
	Verdict Verdict
	Err     error

	// excess counts the descriptors past MaxDescriptors, which are not kept.
	excess int
	workspace
}

// Reset empties the call, and keeps its memory.
func (c *Call) Reset() {
	c.Domain, c.Descriptors, c.Cost, c.Stage, c.IdempotencyKey = nil, c.Descriptors[:0], 0, Unstated, nil
	c.Verdict = Verdict{Statuses: c.Verdict.Statuses[:0], Limits: c.Verdict.Limits[:0]}
	c.Err, c.excess = nil, 0
	c.reset()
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
		if entry := c.Descriptors[i].entry(key); entry.Key != nil {
			return entry.Value
		}
	}
	return nil
}

// entry returns the first entry with this key. If there is none, the result has no Key.
func (d *Descriptor) entry(key string) rules.Entry {
	for i := range d.Entries {
		if string(d.Entries[i].Key) == key {
			return d.Entries[i]
		}
	}
	return rules.Entry{}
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
