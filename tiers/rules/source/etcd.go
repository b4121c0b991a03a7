package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

// Etcd follows the rules in the store's copy of etcd.
type Etcd struct {
	store   *store.Store
	started chan struct{}

	mu sync.Mutex
	publisher
	revision int64
	// inForce spares a change to one domain the building of all the others.
	inForce map[string]decoded
}

type decoded struct {
	from   []byte
	domain *rules.Domain
}

// OpenEtcd prepares to follow the store.
func OpenEtcd(s *store.Store, config Config) *Etcd {
	return &Etcd{store: s, started: make(chan struct{}), publisher: newPublisher(config, rules.Etcd), revision: -1}
}

// Started is closed once the store is ready and its rules are in force.
func (e *Etcd) Started() <-chan struct{} { return e.started }

// Run follows the store, which must be ready, until ctx ends.
func (e *Etcd) Run(ctx context.Context) error {
	e.Refresh()
	close(e.started)
	for {
		changed := e.store.Changed()
		e.Refresh()
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

// Refresh puts the store's present rules in force before it returns.
func (e *Etcd) Refresh() {
	e.mu.Lock()
	defer e.mu.Unlock()
	state := e.store.State()
	revision := stored.Domains.Revision(state)
	if revision == e.revision {
		return
	}

	var errs []error
	next := map[string]decoded{}
	for name, last := range e.inForce {
		if stored.Domains.Damaged(state, name) {
			next[name], errs = last, append(errs, fmt.Errorf("the record of domain %q in etcd is damaged; delete it, and apply its rules again", name))
		}
	}
	for record := range stored.Domains.All(state) {
		last := e.inForce[record.Name]
		if last.domain == nil || !bytes.Equal(last.from, record.Value.GetConfig()) {
			if domain, err := stored.Decode(record); err != nil {
				errs = append(errs, err)
			} else {
				last = decoded{record.Value.GetConfig(), domain}
			}
		}
		if last.domain != nil {
			next[record.Name] = last
		}
	}

	// A service that has never had rules in etcd has nothing to say about them.
	if len(next)+len(e.inForce) > 0 || e.lastFailure != "" {
		var domains []*rules.Domain
		for _, name := range slices.Sorted(maps.Keys(next)) {
			domains = append(domains, next[name].domain)
		}
		e.publish(domains)
	}
	if errs != nil {
		e.fail(errors.Join(errs...))
	}
	e.revision, e.inForce = revision, next
}
