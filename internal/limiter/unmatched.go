package limiter

import (
	"fmt"
	"slices"
)

// These bound the log line about descriptors that match nothing.
const (
	maxNamedKeys     = 16
	maxNamedKeyBytes = 64
)

// noteUnmatched counts and logs the descriptors that limit nothing, since a
// misspelt key would otherwise leave an API open in silence.
func (l *Limiter) noteUnmatched(call *Call) {
	unmatched := 0
	for i := range call.Descriptors {
		if call.isUnmatched(i) {
			unmatched++
		}
	}
	if unmatched == 0 {
		return
	}
	l.metrics.unmatched.Add(float64(unmatched))
	if unmatched == len(call.Descriptors) {
		l.metrics.unmetered.Inc()
	}
	l.unmatched.Report(unmatchedKeys{call})
}

func (c *Call) isUnmatched(i int) bool {
	return c.targets[i].account == noAccount && (len(c.matched) == 0 || c.matched[i] == nil) && !c.Descriptors[i].Speculative
}

// unmatchedKeys is an error so that its text is made only when it is logged.
// It names keys alone, since a value may be a secret.
type unmatchedKeys struct{ call *Call }

func (u unmatchedKeys) Error() string {
	var keys []string
	for i := range u.call.Descriptors {
		if !u.call.isUnmatched(i) {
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
