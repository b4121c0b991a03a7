package limiter

import (
	"slices"
	"time"

	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/credential"
	"example.com/rlsd/tiers/rules"
)

// identify checks the call's API key, if it has the entry for one, and puts in
// that entry's place either the account or auth=failed. A call has one identity:
// the first of its credentials that is a key in force.
func (l *Limiter) identify(call *Call, now time.Time) {
	verdict, offered := &call.Verdict, false
	for i := range call.targets {
		if !call.targets[i].hasKey {
			continue
		}
		offered = true
		for _, entry := range call.Descriptors[i].Entries {
			if isKey(entry) {
				l.tryCredential(verdict, &call.key, entry.Value, now)
			}
		}
	}
	if !offered {
		return
	}

	call.hasKey = l.finishKeyCheck(verdict)
	if call.hasKey {
		call.text = append(call.text, verdict.KeyOwner...)
		call.identity = rules.Entry{Key: l.accountKey, Value: call.text}
	} else {
		call.identity = rules.Entry{Key: []byte(rules.FailedAuthKey), Value: []byte("failed")}
	}
	for i := range call.targets {
		d := &call.Descriptors[i]
		if call.targets[i].hasKey {
			first := slices.IndexFunc(d.Entries, isKey)
			d.Entries[first] = call.identity
			d.Entries = slices.DeleteFunc(d.Entries, isKey)
		}
	}
}

func isKey(entry rules.Entry) bool { return string(entry.Key) == KeyEntry }

// tryCredential reads a key and sets the verdict's KeyOwner, unless an earlier credential has.
func (l *Limiter) tryCredential(verdict *Verdict, key *tiers.KeyGrant, header []byte, now time.Time) {
	if verdict.KeyOwner != "" {
		return
	}
	for _, secret := range credential.InHeader(header) {
		if len(secret) > 0 && l.config.Accounts.ReadKey(key, string(secret), now) {
			verdict.KeyOwner, verdict.KeyID = key.Account, key.ID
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
	l.config.Counters.NoteUse(verdict.KeyOwner, verdict.KeyID, verdict.Now)
	return true
}
