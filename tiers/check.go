package tiers

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

const (
	maxAccountBytes = 256
	maxNameBytes    = 64
	maxTextBytes    = 2000
	// maxSecond is the end of the year 9999.
	maxSecond = 253402300799

	maxSubscriptions = 64
	maxContracts     = 500
	maxKeys          = 500
	maxRecordBytes   = 128 << 10
	maxPlans         = 1000
	maxTokens        = 1000
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)

// checker turns the admin API's messages into stored ones, and collects every
// fault on the way. Single writes and imports share it.
type checker struct {
	problems []*adminv1.Problem
	line     int32
	account  string
}

func (c *checker) fault(field, format string, args ...any) {
	c.problems = append(c.problems, &adminv1.Problem{Line: c.line, Account: c.account, Field: field, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) failed() bool { return len(c.problems) > 0 }

func (c *checker) err() error {
	if !c.failed() {
		return nil
	}
	faults := make([]string, len(c.problems))
	for i, problem := range c.problems {
		faults[i] = problem.Field + ": " + problem.Message
	}
	return fail(ErrInvalid, "%s", strings.Join(faults, "; "))
}

// CheckAccountID refuses an id that could not travel in an HTTP header.
func CheckAccountID(id string) error {
	var check checker
	check.accountID(id)
	return check.err()
}

func (c *checker) accountID(id string) {
	switch {
	case id == "":
		c.fault("account", "the account is missing: give its id")
	case len(id) > maxAccountBytes:
		c.fault("account", "the id has %d bytes: keep it within %d", len(id), maxAccountBytes)
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) || id != strings.TrimSpace(id):
		c.fault("account", "the id %q cannot be sent in a header: use UTF-8 with no control character and no space at either end", id)
	default:
		c.account = id
	}
}

func (c *checker) name(field, name string) string {
	if name == "" {
		c.fault(field, "the %s is missing", field)
	} else if len(name) > maxNameBytes || !namePattern.MatchString(name) {
		c.fault(field, "%.70q is not allowed: use up to %d letters, digits and . _ @ -, starting with a letter or digit", name, maxNameBytes)
	}
	return name
}

func (c *checker) text(field, text string) string {
	if len(text) > maxTextBytes {
		c.fault(field, "the text has %d bytes: keep it within %d", len(text), maxTextBytes)
	} else if !utf8.ValidString(text) {
		c.fault(field, "the text is not UTF-8")
	} else if at := strings.IndexFunc(text, isNotText); at >= 0 {
		c.fault(field, "the text holds the control character %+.1q: remove it", text[at:])
	}
	return text
}

// isNotText is true of the control characters that no spreadsheet's cell has.
func isNotText(r rune) bool {
	return unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r'
}

func (c *checker) second(field string, moment *timestamppb.Timestamp) int64 {
	if moment != nil && (moment.Seconds < 1 || moment.Seconds > maxSecond) {
		c.fault(field, "the time is out of range: give one after 1970-01-01 and before the year 10000")
		return 0
	}
	return moment.GetSeconds()
}

func (c *checker) span(from, until int64) {
	if from >= endOf(until) {
		c.fault("until", "the end, %s, is not after the start, %s", formatSecond(until), formatSecond(from))
	}
}

func (c *checker) limits(limits *adminv1.Limits) *tiersv1.Limits {
	limit := func(field string, value *structpb.Value) int64 {
		limit, err := limitOf(value)
		if err != nil {
			c.fault(field, "%v", err)
		}
		return limit
	}
	return &tiersv1.Limits{
		Minute: limit("per_minute", limits.GetPerMinute()),
		Hour:   limit("per_hour", limits.GetPerHour()),
		Day:    limit("per_day", limits.GetPerDay()),
	}
}

func (c *checker) subscription(given *adminv1.Subscription, plans map[string]*plan) *tiersv1.Subscription {
	subscription := &tiersv1.Subscription{
		Product: c.name("product", normalName(given.Product)), Plan: normalName(given.Plan), Trial: given.GetTrial(),
		From: c.second("from", given.From), Until: c.second("until", given.Until), Note: c.text("note", given.Note),
	}
	c.span(subscription.From, subscription.Until)
	if plans[subscription.Plan] == nil {
		c.fault("plan", "unknown plan %.70q: choose from %.300s", given.Plan, strings.Join(slices.Sorted(maps.Keys(plans)), ", "))
	}
	return subscription
}

func (c *checker) contract(given *adminv1.Contract) *tiersv1.Contract {
	contract := &tiersv1.Contract{
		Id: given.Id, Limits: c.limits(given.Limits),
		From: c.second("from", given.From), Until: c.second("until", given.Until), Note: c.text("note", given.Note),
	}
	c.span(contract.From, contract.Until)
	return contract
}

func (c *checker) hash(text string) []byte {
	hash, err := hex.DecodeString(text)
	if err != nil || len(hash) != sha256.Size {
		c.fault("sha256", "the hash must be 64 hexadecimal digits")
		return nil
	}
	return hash
}

// size keeps an account and its audit entry within one etcd transaction.
func (c *checker) size(account *tiersv1.Account) {
	if c.counts(len(account.Subscriptions), len(account.Contracts), len(account.Keys)) && proto.Size(account) > maxRecordBytes/2 {
		c.atMost("bytes", sizeOnceEnded(account), maxRecordBytes)
	}
}

func (c *checker) counts(subscriptions, contracts, keys int) bool {
	return c.atMost("subscriptions", subscriptions, maxSubscriptions) && c.atMost("contracts", contracts, maxContracts) && c.atMost("keys", keys, maxKeys)
}

func (c *checker) atMost(what string, count, limit int) bool {
	if count > limit {
		c.fault("account", "it would hold %d %s, and the most is %d: export it, delete it, and import what is still needed", count, what, limit)
	}
	return count <= limit
}

// sizeOnceEnded counts the times that revoking and ending will add, so that
// neither is refused for lack of room.
func sizeOnceEnded(account *tiersv1.Account) int {
	ended := proto.CloneOf(account)
	for _, key := range ended.Keys {
		key.Revoked = maxSecond
	}
	for _, contract := range ended.Contracts {
		contract.Until = maxSecond
	}
	return proto.Size(ended)
}
