package limitertest

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// accounts stands in for the store. An account that has no grant is on Launch, and is not registered.
type accounts struct {
	settings atomic.Pointer[tiers.Settings]
	launch   tiers.Grant

	mu sync.RWMutex
	// grants has each account's grants in order of time. Each applies up to its Until.
	grants map[string][]tiers.Grant
	keys   map[string]tiers.KeyGrant
	meters map[string]bool
}

func newAccounts() *accounts {
	a := &accounts{grants: map[string][]tiers.Grant{}, keys: map[string]tiers.KeyGrant{}, meters: map[string]bool{quota.Requests: true}}
	a.launch = tiers.Grant{Limits: quota.RequestLimits(10, 600, 7200), Plan: "launch", Until: tiers.Never}
	a.settings.Store(tiers.DefaultSettings())
	return a
}

// SetSettings puts an edited copy of the default settings in force.
func (a *accounts) SetSettings(edit func(*tiers.Settings)) {
	settings := tiers.DefaultSettings()
	edit(settings)
	a.settings.Store(settings)
}

// EditGrant changes what applies to an account, for all time.
func (a *accounts) EditGrant(account string, edit func(*tiers.Grant)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	grant := a.grantAt(account, tiers.Never-1)
	grant.Registered = true
	edit(&grant)
	a.grants[account] = []tiers.Grant{grant}
	a.nameMeters(grant.Limits)
}

// SetLimits gives an account limits of its own.
func (a *accounts) SetLimits(account string, limits quota.Limits) {
	a.EditGrant(account, func(g *tiers.Grant) { g.Limits = limits })
}

// ScheduleLimits changes an account's limits from a later second on, counted from Midnight.
func (a *accounts) ScheduleLimits(account string, second int64, limits quota.Limits) {
	a.mu.Lock()
	defer a.mu.Unlock()
	grants := a.grants[account]
	next := grants[len(grants)-1]
	grants[len(grants)-1].Until, next.Limits = Midnight+second, limits
	a.grants[account] = append(grants, next)
	a.nameMeters(limits)
}

// AddKey puts an API key in force, with any limits of its own. Keys get the ids k-1, k-2 and so on.
func (a *accounts) AddKey(secret, account string, limits ...quota.Limit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := "k-" + strconv.Itoa(len(a.keys)+1)
	a.keys[secret] = tiers.KeyGrant{Account: account, ID: id, Line: id, Until: tiers.Never, Limits: quota.NewLimits(limits...)}
	a.nameMeters(limits)
}

func (a *accounts) nameMeters(limits quota.Limits) {
	for _, limit := range limits {
		a.meters[limit.Meter] = true
	}
}

func (a *accounts) grantAt(account string, second int64) tiers.Grant {
	for _, grant := range a.grants[account] {
		if second < grant.Until {
			return grant
		}
	}
	return a.launch
}

// Limits says what applies to an account.
func (a *accounts) Limits(account string, now time.Time) (grant tiers.Grant) {
	a.ReadGrant(&grant, account, now)
	return grant
}

func (a *accounts) ReadGrant(grant *tiers.Grant, account string, now time.Time) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	memory := grant.Limits[:0]
	*grant = a.grantAt(account, now.Unix())
	grant.Limits, grant.Shadow = append(memory, grant.Limits...), grant.Shadow || a.settings.Load().Shadow
}

func (a *accounts) ReadKey(key *tiers.KeyGrant, secret string, _ time.Time) (found bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	*key, found = a.keys[secret]
	key.Limits = slices.Clone(key.Limits)
	return found
}

func (a *accounts) ReadKeyByID(key *tiers.KeyGrant, account, id string, now time.Time) bool {
	a.mu.RLock()
	keys := maps.Clone(a.keys)
	a.mu.RUnlock()
	for secret, candidate := range keys {
		if candidate.Account == account && candidate.ID == id {
			return a.ReadKey(key, secret, now)
		}
	}
	return false
}

func (a *accounts) KeyName(text string) (name string, ours bool) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	if key, found := a.keys[text]; found {
		return key.Account + "/" + key.ID, true
	}
	return "", false
}

func (a *accounts) KnownMeter(name string) bool {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.meters[name]
}

func (a *accounts) Meters() []string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return slices.Sorted(maps.Keys(a.meters))
}

func (a *accounts) Settings() *tiers.Settings { return a.settings.Load() }
