package limiter

import (
	"bytes"
	"encoding/base64"
	"slices"
	"time"

	"example.com/rlsd/tiers/rules"
)

// identify checks the call's API key, if it has the entry for one, and puts in
// that entry's place either the account or auth=failed. A call has one identity:
// the first of its credentials that is a key in force.
func (l *Limiter) identify(call *Call, now time.Time) {
	verdict, hasKey := &call.Verdict, false
	for i := range call.Descriptors {
		entries := call.Descriptors[i].Entries
		for e := range entries {
			if string(entries[e].Key) == KeyEntry {
				call.targets[i].hasKey, hasKey = true, true
				l.tryCredential(verdict, entries[e].Value, now)
			}
		}
	}
	if !hasKey {
		return
	}

	var identity rules.Entry
	if l.finishKeyCheck(verdict) {
		call.keyOwner = append(call.keyOwner[:0], verdict.KeyOwner...)
		identity = rules.Entry{Key: l.accountKey, Value: call.keyOwner}
	} else {
		identity = rules.Entry{Key: []byte("auth"), Value: []byte("failed")}
	}
	for i := range call.Descriptors {
		if d := &call.Descriptors[i]; call.targets[i].hasKey {
			first := indexOf(d.Entries, KeyEntry)
			rest := slices.DeleteFunc(d.Entries[first+1:], func(e rules.Entry) bool { return string(e.Key) == KeyEntry })
			d.Entries = d.Entries[:first+1+len(rest)]
			d.Entries[first] = identity
		}
	}
}

// tryCredential sets the verdict's KeyOwner, unless an earlier credential has.
func (l *Limiter) tryCredential(verdict *Verdict, credential []byte, now time.Time) {
	if verdict.KeyOwner != "" {
		return
	}
	for _, key := range keysIn(credential) {
		if len(key) == 0 {
			continue
		}
		if account, ok := l.config.Accounts.Authenticate(string(key), now); ok {
			verdict.KeyOwner = account
			return
		}
	}
}

// finishKeyCheck reports whether any credential was accepted, and denies the call if none was.
func (l *Limiter) finishKeyCheck(verdict *Verdict) bool {
	if verdict.KeyOwner == "" {
		verdict.Outcome = Unauthorized
		l.metrics.keysRejected.Inc()
		return false
	}
	l.metrics.keysAccepted.Inc()
	return true
}

// keysIn returns what may be the API key in the value of an Authorization or
// X-Api-Key header. Only Basic has two candidates: APIs differ on whether the
// key goes in the user or the password.
func keysIn(credential []byte) (keys [2][]byte) {
	scheme, rest, hasScheme := bytes.Cut(bytes.TrimSpace(credential), []byte(" "))
	if !hasScheme {
		return [2][]byte{scheme}
	}
	rest = bytes.TrimSpace(rest)
	is := func(name string) bool { return bytes.EqualFold(scheme, []byte(name)) }
	switch {
	case is("Bearer"), is("API"), is("Token"), is("ApiKey"), is("Api-Key"), is("Key"):
		keys[0] = rest
	case is("Basic"):
		if pair, err := base64.StdEncoding.AppendDecode(nil, rest); err == nil {
			keys[0], keys[1], _ = bytes.Cut(pair, []byte(":"))
		}
	}
	return keys
}
