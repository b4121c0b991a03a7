package rules

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules/endpoint"
)

// These bound the memory that one load can take.
const (
	maxDescriptors = 250_000
	maxDepth       = 32
	maxWindows     = 8
	maxMeters      = 32
	maxValueBytes  = 4 << 10
	// maxPathBytes bounds the paths of all nodes together, since each repeats its parent's.
	maxPathBytes = 64 << 20
)

// Options say how strictly rules are checked.
type Options struct {
	// AccountKey is the entry that names an account. A domain that has a node
	// with this key must set account_quota. Empty skips that check.
	AccountKey string
	// MergeDomains joins the Configs of one domain, which are otherwise an error.
	MergeDomains bool
	// Keys, if it is set, lets imported API keys be concealed as well as those that rlsd made. It is for rules
	// that are about to be stored. A Registry conceals those in force, as the keys come and go.
	Keys credential.Keys
}

// Load reads and builds YAML files. Its error is a Faults.
func Load(files []File, options Options) ([]*Domain, error) {
	configs, err := ParseYAML(files)
	if err != nil {
		return nil, err
	}
	return Build(configs, options)
}

// Build checks and indexes configs, which it keeps, with stand-ins for any API keys in their values. Its error is a Faults.
func Build(configs []*Config, options Options) ([]*Domain, error) {
	b := builder{Options: options}
	var domains []*Domain
	for _, config := range b.oneForEachDomain(configs) {
		config.Descriptors, _ = concealValues(b.Keys, config.Descriptors)
		domains = append(domains, b.build(config))
	}
	if b.faults != nil {
		return nil, b.faults
	}
	return domains, nil
}

type builder struct {
	Options
	faults           Faults
	nodes, pathBytes int

	domain *Domain
	// namesAccounts is set once a node of the domain has had the account's key.
	namesAccounts bool
}

// lineage is what a node inherits from those above it.
type lineage struct {
	id       string
	last     *step
	depth    int
	shared   [][]byte
	ranges   uint32
	varying  uint32
	detailed uint32
}

func (b *builder) oneForEachDomain(configs []*Config) (distinct []*Config) {
	byName := map[string]*Config{}
	for _, config := range configs {
		first := byName[config.Domain]
		switch {
		case config.Domain == "":
			b.faults.add(config.At, "the domain is missing or empty; give the one that Envoy's rate-limit filter sends")
		case first == nil:
			merged := *config
			merged.Descriptors = slices.Clip(merged.Descriptors)
			byName[config.Domain], distinct = &merged, append(distinct, &merged)
		case !b.MergeDomains:
			b.faults.add(config.At, "duplicate domain %.80q: it is also at %s; keep one, or merge domains", config.Domain, first.At)
		case first.AccountQuota != nil && config.AccountQuota != nil && *first.AccountQuota != *config.AccountQuota:
			b.faults.add(config.At, "account_quota differs from that of the same domain at %s", first.At)
		default:
			first.AccountQuota = cmp.Or(first.AccountQuota, config.AccountQuota)
			first.Descriptors = append(first.Descriptors, config.Descriptors...)
		}
	}
	return distinct
}

func (b *builder) build(config *Config) *Domain {
	d := &Domain{
		Name:           config.Domain,
		AccountQuota:   config.AccountQuota == nil || *config.AccountQuota,
		Config:         config,
		meters:         map[string]bool{},
		ownLimit:       &Rule{Domain: config.Domain, ID: OwnLimitID},
		unreadablePath: &Rule{Domain: config.Domain, ID: UnreadablePathID},
	}
	d.unreadablePath.addLimit(Limit{Window: quota.Minute})
	b.domain, b.namesAccounts = d, false
	b.warnOfOddBlanks(config.At, config.Domain)
	b.addChildren(&d.root, lineage{}, config.Descriptors)

	d.byID = make(map[string]*Rule, len(d.Rules))
	budget := &seriesBudget{}
	for _, rule := range d.counted() {
		d.byID[rule.ID], rule.tally = rule, &tally{budget: budget}
		digest := sha256.Sum256([]byte(strconv.Quote(d.Name) + rule.ID))
		copy(rule.Digest[:], digest[:])
	}
	return d
}

func (b *builder) addChildren(parent *node, above lineage, descriptors []Descriptor) {
	for i := range descriptors {
		descriptor := &descriptors[i]
		if b.faults.full() || b.tooLarge() {
			return
		}
		here := above.extend(descriptor)
		b.nodes, b.pathBytes = b.nodes+1, b.pathBytes+len(here.id)
		if !b.check(descriptor, here) {
			continue
		}
		child := &node{order: b.nodes, source: descriptor, rule: b.rule(descriptor, here)}
		if descriptor.Key == EndpointKey && descriptor.Value != "" {
			var err error
			if child.endpoint, err = endpoint.ParsePattern(descriptor.valueToMatch()); err != nil {
				b.faults.add(descriptor.At, "invalid endpoint %.80q: %v", descriptor.Value, err)
				continue
			}
		}
		twin, alias := parent.adopt(child)
		if twin != nil {
			b.faults.add(descriptor.At, "duplicate descriptor %.200s: it is also at %s; to give it several windows, list them under rate_limits",
				here.id, twin.source.At)
		}
		b.warnOfValue(child, alias)
		before := len(b.domain.Rules)
		b.addChildren(child, here, descriptor.Descriptors)
		if child.rule == nil {
			b.warnOfModes(descriptor, b.domain.Rules[before:])
		}
	}
}

// warnOfValue is for a value that matches less than it seems to.
func (b *builder) warnOfValue(n, alias *node) {
	d, warnings := n.source, &b.domain.Warnings
	b.warnOfOddBlanks(d.At, d.Key, d.Value)
	switch {
	case alias != nil:
		warnings.add(d.At, "%.80s is another spelling of %.80s, which comes first and wins", d.Value, alias.source.Value)
	case d.Key == AddressKey && d.Value != "" && !isWildcard(d.Value):
		if _, ok := addressRange(d); !ok {
			warnings.add(d.At, "%.80q is neither an address nor a range such as 10.0.0.0/8, so no client matches it", d.Value)
		}
	case n.endpoint == nil:
	case strings.Contains(d.Value, "/{") || strings.Contains(d.Value, "/:") || strings.Contains(d.Value, "/<"):
		warnings.add(d.At, "%.80q matches only that very text; write * for a part of the path that varies", d.Value)
	case n.endpoint.ByFormat && n.rule != nil && n.rule.exempts():
		warnings.add(d.At, "%.80q exempts no request, since any path can be given that suffix; name a directory instead", d.Value)
	}
}

// exempts reports whether the rule frees a request from a limit or a charge.
func (r *Rule) exempts() bool {
	return r.Unlimited || len(r.Replaces) > 0 || slices.ContainsFunc(r.Charges, func(c Charge) bool { return c.Amount == 0 && !c.Reserved })
}

// warnOfModes warns of shadow_mode or quota_mode on a descriptor that has no limit. The author must
// have meant it for the rules below, which do not inherit it.
func (b *builder) warnOfModes(d *Descriptor, below []*Rule) {
	if i := slices.IndexFunc(below, func(r *Rule) bool { return (d.ShadowMode && !r.Shadow) || (d.QuotaMode && !r.AnyOf) }); i >= 0 {
		b.domain.Warnings.add(d.At, "shadow_mode and quota_mode do nothing here, since %.200s does not inherit them; set them beside its rate_limit", below[i].ID)
	}
}

func (b *builder) tooLarge() bool { return b.nodes > maxDescriptors || b.pathBytes > maxPathBytes }

func (b *builder) check(d *Descriptor, here lineage) (usable bool) {
	if d.Key == b.AccountKey && d.Key != "" && b.domain.Config.AccountQuota == nil && !b.namesAccounts {
		b.namesAccounts = true
		advice := `beside "domain", add "account_quota: true" for both, or "account_quota: false" for the rules alone`
		if d.At.Line == 0 {
			advice = "xDS cannot set account_quota, so rename the key, or give rlsd another --account-key"
		}
		b.faults.add(d.At, "the key %q also names an rlsd account, whose plan would apply as well as these rules; %s", d.Key, advice)
	}
	switch {
	case b.tooLarge():
		b.faults.add(d.At, "there are too many descriptors: the limit is %d, with paths of %d MiB in all", maxDescriptors, maxPathBytes>>20)
	case d.Key == "":
		b.faults.add(d.At, "the descriptor's key is missing or empty")
	case len(d.Key) > maxValueBytes || len(d.Value) > maxValueBytes:
		b.faults.add(d.At, "a key or a value may have up to %d bytes", maxValueBytes)
	case here.depth > maxDepth:
		b.faults.add(d.At, "descriptors may be nested up to %d deep", maxDepth)
	case d.ShareThreshold && !isWildcard(d.Value) && !isRange(d) && (d.Key != EndpointKey || d.Value == ""):
		b.faults.add(d.At, "share_threshold needs a value with a wildcard (*) or a range of addresses, and %.200s has neither", here.id)
	case d.RateLimit != nil && len(d.RateLimits) > 0:
		b.faults.add(d.At, "the descriptor has both rate_limit and rate_limits; list all its windows under rate_limits")
	case len(d.RateLimits) > maxWindows:
		b.faults.add(d.At, "rate_limits may list up to %d windows", maxWindows)
	default:
		return true
	}
	return false
}

func isWildcard(value string) bool { return strings.Contains(value, "*") }

func isPattern(d *Descriptor) bool { return isWildcard(d.Value) || d.Key == EndpointKey }

// namesKey reports whether a node's value has the stand-in of an API key.
func namesKey(d *Descriptor) bool {
	return !isPattern(d) && strings.Contains(d.Value, credential.StandInPrefix)
}

func (p lineage) extend(d *Descriptor) lineage {
	if p.depth > 0 {
		p.id += ","
	}
	p.id += FormatEntry(d.Key, d.Value)
	if isRange(d) {
		p.ranges |= 1 << p.depth
	}
	if d.ShareThreshold || (d.Key == EndpointKey && d.Value != "") || namesKey(d) {
		shared := make([][]byte, p.depth+1)
		copy(shared, p.shared)
		shared[p.depth] = []byte(d.Value)
		p.shared = shared
	} else if d.Value == "" || isWildcard(d.Value) || isRange(d) {
		p.varying |= 1 << p.depth
	}
	if d.ValueToMetric {
		p.detailed |= 1 << p.depth
	}
	p.last = &step{p.last, d}
	p.depth++
	return p
}

// FormatEntry writes "key=value", or the key alone if the value is empty. It
// quotes whatever would make a list of entries, joined by commas, ambiguous.
func FormatEntry(key, value string) string {
	quoted := func(text, special string) string {
		if strings.ContainsAny(text, special) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
			return strconv.Quote(text)
		}
		return text
	}
	key = quoted(key, `,"=(`)
	if value == "" {
		return key
	}
	return key + "=" + quoted(value, `,"`)
}

// rule returns nil for a descriptor with no limit and no charge.
func (b *builder) rule(d *Descriptor, here lineage) *Rule {
	windows := d.RateLimits
	if d.RateLimit != nil {
		windows = []RateLimit{*d.RateLimit}
	}
	charges := b.charges(d)
	if len(windows) == 0 && len(charges) == 0 {
		return nil
	}

	rule := &Rule{
		Domain: b.domain.Name, ID: here.id, Shadow: d.ShadowMode, Charges: charges, AnyOf: d.QuotaMode, At: d.At,
		last: here.last, shared: here.shared, ranges: here.ranges, varying: here.varying, detailed: here.detailed,
	}
	if d.DetailedMetric {
		rule.detailed = 1<<here.depth - 1
	}
	if len(d.Metadata) > 0 {
		var err error
		if rule.Metadata, err = structpb.NewStruct(d.Metadata); err != nil {
			b.faults.add(d.At, "the metadata cannot be sent to Envoy: %v", err)
		}
	}
	for _, window := range windows {
		rule.Name = cmp.Or(rule.Name, window.Name)
	}
	for i := range windows {
		b.addWindow(rule, &windows[i], windows)
	}
	b.domain.Rules = append(b.domain.Rules, rule)
	return rule
}

func (b *builder) addWindow(rule *Rule, window *RateLimit, all []RateLimit) {
	for _, replaced := range window.Replaces {
		if replaced.Name == "" {
			b.faults.add(replaced.At, "an item of replaces has no name")
		} else if slices.ContainsFunc(all, func(w RateLimit) bool { return w.Name == replaced.Name }) {
			b.faults.add(replaced.At, "the rule %.80q replaces itself", replaced.Name)
		}
		rule.Replaces = append(rule.Replaces, replaced.Name)
	}

	unit := quota.WindowNamed(window.Unit)
	limit := Limit{Window: unit.Times(window.UnitMultiplier), Name: cmp.Or(window.Name, rule.Name)}
	switch {
	case window.Unlimited && unit.Valid():
		b.faults.add(window.At, "an unlimited rule has no unit; remove one of the two")
	case window.Unlimited && len(all) > 1:
		b.faults.add(window.At, "an unlimited rule has no other windows; leave out the window that should not limit")
	case window.Unlimited:
		rule.Unlimited = true
	case unit == quota.Concurrent:
		b.faults.add(window.At, "a rule cannot limit requests in flight; charge a meter here, and give the plan a limit such as reports=2/concurrent")
	case !unit.Valid():
		b.faults.add(window.At, "invalid unit %.40q; use second, minute, hour, day, week, month or year", window.Unit)
	case slices.ContainsFunc(rule.Limits, func(l Limit) bool { return l.Window == limit.Window }):
		b.faults.add(window.At, "rate_limits has two windows of the same length")
	default:
		if window.RequestsPerUnit != nil {
			limit.Requests = *window.RequestsPerUnit
		} else {
			b.domain.Warnings.add(window.At, "%.200s has no requests_per_unit, so it denies every request", rule.ID)
		}
		rule.addLimit(limit)
	}
}
