package limiter

import (
	"fmt"
	"slices"

	"example.com/rlsd/tiers/rules"
)

// These bound the log line about descriptors that match nothing.
const (
	maxNamedKeys     = 16
	maxNamedKeyBytes = 64
)

// noteUnmatched counts and logs the descriptors that limit nothing, since a
// misspelt key would otherwise leave an API open in silence.
func (l *Limiter) noteUnmatched(call *Call) {
	metered, unmatched := false, 0
	for i := range call.targets {
		if t := &call.targets[i]; t.isMatched() || t.isPublic || t.isTicket {
			metered = true
		} else if !call.isOffer(i) {
			unmatched++
		}
	}
	if !metered {
		l.metrics.unmetered.Inc()
		unmatched = len(call.Descriptors)
	}
	if unmatched > 0 {
		l.metrics.unmatched.Add(float64(unmatched))
		l.unmatched.Report(unmatchedKeys{call})
	}
}

func (t *target) isMatched() bool { return t.account != none || t.matched }

// isOffer reports whether a gateway sends a descriptor only in case some rule wants it. It is then no
// mistake if no rule matches. Gateways do that with the client's address, alone or after the key.
func (c *Call) isOffer(i int) bool {
	t, entries := &c.targets[i], c.Descriptors[i].Entries
	if t.hasKey {
		entries = entries[1:]
	}
	return t.asksNothing || c.Stage != Unstated && len(entries) == 1 && string(entries[0].Key) == rules.AddressKey
}

// unmatchedKeys is an error so that its text is made only when it is logged.
// It names keys alone, since a value may be a secret.
type unmatchedKeys struct{ call *Call }

func (u unmatchedKeys) Error() string {
	var keys []string
	for i := range u.call.Descriptors {
		if u.call.targets[i].isMatched() {
			continue
		}
		for _, entry := range u.call.Descriptors[i].Entries {
			if key := shorten(entry.Key); len(keys) < maxNamedKeys && !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return fmt.Sprintf("domain %s, keys %v", shorten(u.call.Domain), keys)
}

func shorten(name []byte) string { return string(name[:min(len(name), maxNamedKeyBytes)]) }
