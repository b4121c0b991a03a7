package rules

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/tiers/credential"
)

// Source is where a domain's rules come from.
type Source uint8

// A domain comes from one source. If several have it, the first of these wins,
// so that every replica picks the same one in whatever order they were loaded.
const (
	Files Source = iota
	XDS
	Etcd
	sources
)

func (s Source) String() string { return [sources]string{"files", "xds", "etcd"}[s] }

// SourceStatus says how the loading of one source is going.
type SourceStatus struct {
	Source Source
	// LoadedAt is when its present rules were loaded.
	LoadedAt time.Time
	// Err is why the last attempt failed, or nil. The rules from LoadedAt stay in force.
	Err             error
	Loads, Failures int
	// Overridden names its domains that are not in force, because an earlier source has them.
	Overridden []string
}

// Registry holds the rules in force, from all sources. A nil Registry has none.
type Registry struct {
	// Keys recognises the imported API keys, which the rules in force must not show. Set it before the first Replace.
	Keys credential.Keys

	// inForce is nil while there are no domains.
	inForce atomic.Pointer[map[string]*Domain]

	mu sync.Mutex
	// loaded has each source's domains as it gave them, and bySource has them with their API keys concealed.
	loaded, bySource [sources][]*Domain
	status           [sources]SourceStatus
}

// NewRegistry returns a Registry with no rules.
func NewRegistry() *Registry { return &Registry{} }

// Domain returns the rules of a domain, or nil. It takes no lock and allocates nothing.
func (r *Registry) Domain(name []byte) *Domain {
	if domains := r.domains(); domains != nil {
		return domains[string(name)]
	}
	return nil
}

func (r *Registry) domains() map[string]*Domain {
	if r != nil {
		if domains := r.inForce.Load(); domains != nil {
			return *domains
		}
	}
	return nil
}

// NamesMeter reports whether a rule in force charges or reserves a meter.
func (r *Registry) NamesMeter(name string) bool {
	for _, domain := range r.domains() {
		if domain.meters[name] {
			return true
		}
	}
	return false
}

// Meters lists the meters that the rules in force charge or reserve, once for each domain.
func (r *Registry) Meters() (meters []string) {
	for _, domain := range r.domains() {
		meters = slices.AppendSeq(meters, maps.Keys(domain.meters))
	}
	return meters
}

// Domains returns the domains in force, by name.
func (r *Registry) Domains() []*Domain {
	return slices.SortedFunc(maps.Values(r.domains()), func(a, b *Domain) int { return strings.Compare(a.Name, b.Name) })
}

// Replace puts domains in the place of all that the source had. A domain that
// it had already may be passed again; any other must be new from Build.
func (r *Registry) Replace(source Source, domains []*Domain) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded[source] = domains
	status := &r.status[source]
	status.LoadedAt, status.Err, status.Loads = time.Now(), nil, status.Loads+1
	r.concealSource(source, false)
	r.putInForce()
}

// ConcealAgain looks for API keys in the rules once more. A key may be imported after the rule that names it was loaded.
func (r *Registry) ConcealAgain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for source := range sources {
		r.concealSource(source, true)
	}
	r.putInForce()
}

// concealSource makes the domains that are shown and matched from those that a source gave.
// sameAsBefore says that the source has given none since the last time.
func (r *Registry) concealSource(source Source, sameAsBefore bool) {
	previous := map[string]*Domain{}
	for _, domain := range r.bySource[source] {
		previous[domain.Name] = domain
	}
	r.bySource[source] = nil
	for _, loaded := range r.loaded[source] {
		domain, old := loaded.Concealing(r.Keys), previous[loaded.Name]
		if sameAsBefore && reflect.DeepEqual(domain.Config, old.Config) {
			domain = old
		}
		if domain != old {
			domain.Source = source
			if old != nil {
				domain.inheritTraffic(old)
			}
		}
		r.bySource[source] = append(r.bySource[source], domain)
	}
}

func (r *Registry) putInForce() {
	var inForce *map[string]*Domain
	next := map[string]*Domain{}
	for source := range sources {
		r.status[source].Overridden = nil
		for _, domain := range r.bySource[source] {
			if next[domain.Name] != nil {
				r.status[source].Overridden = append(r.status[source].Overridden, domain.Name)
			} else {
				next[domain.Name], inForce = domain, &next
			}
		}
	}
	r.inForce.Store(inForce)
}

// Fail records that a source could not be loaded. Its last good rules stay in force.
func (r *Registry) Fail(source Source, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status[source].Err = err
	r.status[source].Failures++
}

// Status returns the status of each source that is in use.
func (r *Registry) Status() (inUse []SourceStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for source, status := range r.status {
		if status.Loads+status.Failures > 0 {
			status.Source = Source(source)
			inUse = append(inUse, status)
		}
	}
	return inUse
}

// RuleWithDigest returns the rule that has this Digest, or nil. It looks at every rule.
func (r *Registry) RuleWithDigest(digest [8]byte) *Rule {
	hasDigest := func(rule *Rule) bool { return rule.Digest == digest }
	for _, domain := range r.domains() {
		for _, rules := range [][]*Rule{domain.Rules, {domain.ownLimit, domain.unreadablePath}} {
			if at := slices.IndexFunc(rules, hasDigest); at >= 0 {
				return rules[at]
			}
		}
	}
	return nil
}
