package tiers

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// The limits on what one record holds.
const (
	MaxNameBytes = 64
	MaxTextBytes = 2000
	// MaxSecond is the end of the year 9999.
	MaxSecond = 253402300799

	MaxSubscriptions = 500
	MaxContracts     = 500
	MaxKeys          = 500
	// An account and its audit entry must fit in one etcd transaction.
	maxRecordBytes = 128 << 10
)

// MaxFaults bounds the answer to a request, which could otherwise be a hundred times its size.
const MaxFaults = 1000

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)

// Checker collects every fault of a write, so that its author can mend them
// all at once. Single writes and imports share it.
type Checker struct {
	Faults Faults
	// Line and Account are given to the faults that are found from now on.
	Line    int32
	Account string
}

// Fault records a fault, unless there are too many already.
func (c *Checker) Fault(field, format string, args ...any) {
	if !c.Full() {
		c.Faults = append(c.Faults, Fault{Line: c.Line, Account: c.Account, Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

// Merge adds another checker's faults, up to MaxFaults in all.
func (c *Checker) Merge(other Checker) {
	c.Faults = append(c.Faults, other.Faults[:min(len(other.Faults), max(MaxFaults-len(c.Faults), 0))]...)
}

// Full says that no further fault will be recorded.
func (c *Checker) Full() bool { return len(c.Faults) >= MaxFaults }

// Failed says whether there is any fault.
func (c *Checker) Failed() bool { return len(c.Faults) > 0 }

// Err is the faults as an error, or nil.
func (c *Checker) Err() error {
	if !c.Failed() {
		return nil
	}
	return c.Faults
}

// CheckAccountID refuses an id that could not travel in an HTTP header.
func CheckAccountID(id string) error {
	var check Checker
	check.AccountID(id)
	return check.Err()
}

// AccountID checks an id, and gives a good one to the faults that follow.
func (c *Checker) AccountID(id string) {
	switch {
	case id == "":
		c.Fault("account", "the account is missing: give its id")
	case len(id) > quota.MaxAccountBytes:
		c.Fault("account", "the id has %d bytes: keep it within %d", len(id), quota.MaxAccountBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || id != strings.TrimSpace(id):
		c.Fault("account", "the id %q cannot be sent in a header: use UTF-8 with no control character and no space at either end", id)
	default:
		c.Account = id
	}
}

// Name checks the name of a plan, a product or a token, or a term's id.
func (c *Checker) Name(field, name string) string {
	if name == "" {
		c.Fault(field, "the %s is missing", field)
	} else if len(name) > MaxNameBytes || !namePattern.MatchString(name) {
		c.Fault(field, "%.70q is not allowed: use up to %d letters, digits and . _ @ -, starting with a letter or digit", name, MaxNameBytes)
	}
	return name
}

// Text checks a note or a reason.
func (c *Checker) Text(field, text string) string {
	if len(text) > MaxTextBytes {
		c.Fault(field, "the text has %d bytes: keep it within %d", len(text), MaxTextBytes)
	} else if !utf8.ValidString(text) {
		c.Fault(field, "the text is not UTF-8")
	} else if at := strings.IndexFunc(text, isNotText); at >= 0 {
		c.Fault(field, "the text holds the control character %+.1q: remove it", text[at:])
	}
	return text
}

// isNotText is true of the control characters that no spreadsheet's cell has.
func isNotText(r rune) bool {
	return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
}

// Span checks that an end, if there is one, is after its start.
func (c *Checker) Span(from, until int64) {
	if from >= EndOf(until) {
		c.Fault("until", "the end is not after the start, which is now unless another is given")
	}
}

// termSpan also accepts a stored term that was ended in its first second.
func (c *Checker) termSpan(id string, from, until, now int64) {
	if id == "" || from != until || until > now {
		c.Span(from, until)
	}
}

// Subscription checks a subscription, and puts its names in lower case. One that already
// has an id may name a deleted plan, since it may lie in the past. LivePlans refuses
// such a plan if the subscription would apply now or later.
func (c *Checker) Subscription(s *tiersv1.Subscription, catalog *Catalog, now int64) {
	s.Product, s.Plan = c.Name("product", NormalName(s.Product)), NormalName(s.Plan)
	c.Text("note", s.Note)
	c.termSpan(s.Id, s.From, s.Until, now)
	if s.Id == "" {
		c.KnownPlan("plan", s.Plan, catalog)
	} else {
		c.Name("plan", s.Plan)
	}
}

// Contract checks a contract or a boost.
func (c *Checker) Contract(contract *tiersv1.Contract, now int64) {
	c.Text("note", contract.Note)
	c.termSpan(contract.Id, contract.From, contract.Until, now)
	limits := ContractLimits(contract)
	if !contract.Boost {
		c.Limits(limits)
		return
	}
	c.LimitsWithoutOverage("boost", limits)
	if len(limits) == 0 {
		c.Fault("per_minute", "a boost needs at least one limit to raise")
	}
	if contract.Until == 0 {
		c.Fault("until", "a boost needs an end")
	}
}

// LivePlans checks that a change puts the account on no plan that is missing.
func (c *Checker) LivePlans(before, after *tiersv1.Account, catalog *Catalog, now int64) {
	for plan := range NewTimeline(after).LivePlans(now) {
		if catalog.Plans[plan] == nil && !slices.Contains(slices.Collect(NewTimeline(before).LivePlans(now)), plan) {
			c.KnownPlan("plan", plan, catalog)
			return
		}
	}
}

// Hash reads a SHA-256 in hex, and is nil if that fails.
func (c *Checker) Hash(text string) []byte {
	hash, err := hex.DecodeString(text)
	if err != nil || len(hash) != sha256.Size {
		c.Fault("sha256", "the hash must be 64 hexadecimal digits")
		return nil
	}
	return hash
}

// Size checks that an account fits in its record. Revoked keys are stored apart.
func (c *Checker) Size(account *tiersv1.Account) {
	keys := len(account.Keys)
	for _, key := range account.Keys {
		if key.Revoked != 0 {
			keys--
		}
	}
	fits := c.Counts(len(account.Subscriptions), len(account.Contracts), keys) && c.atMost("top-ups", len(account.TopUps), MaxTopUps)
	if fits && proto.Size(account) > maxRecordBytes/2 {
		// The rows that an import remembers repeat the terms, so they have a limit of their own.
		c.atMost("bytes", sizeOnceEnded(account), maxRecordBytes)
		c.atMost("bytes of imported rows", proto.Size(&tiersv1.Account{ImportedRows: account.ImportedRows}), maxRecordBytes)
	}
}

// Counts checks how many of each thing an account would hold.
func (c *Checker) Counts(subscriptions, contracts, keys int) bool {
	return c.atMost("subscriptions", subscriptions, MaxSubscriptions) && c.atMost("contracts", contracts, MaxContracts) && c.atMost("keys", keys, MaxKeys)
}

func (c *Checker) atMost(what string, count, limit int) bool {
	if count > limit {
		advice := "export it, delete it, and import what is still needed"
		if what == "keys" {
			advice = "revoke one"
		}
		c.Fault("account", "it would hold %d %s, and the most is %d: %s", count, what, limit, advice)
	}
	return count <= limit
}

// sizeOnceEnded is the account's size if every term had an end. Ending a term adds a few
// bytes, and must never be refused because the account has grown too large.
func sizeOnceEnded(account *tiersv1.Account) int {
	ended := proto.CloneOf(account)
	ended.ImportedRows = nil
	TakeRevokedKeys(ended)
	for _, subscription := range ended.Subscriptions {
		subscription.Until = MaxSecond
	}
	for _, contract := range ended.Contracts {
		contract.Until = MaxSecond
	}
	for _, topUp := range ended.TopUps {
		topUp.Until = MaxSecond
	}
	// A suspension and its reason are not counted, so that an account at the size limit can still be suspended.
	ended.Suspended, ended.SuspendAt, ended.SuspensionReason = false, 0, ""
	return proto.Size(ended)
}
