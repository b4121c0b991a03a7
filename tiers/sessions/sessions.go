// Package sessions remembers which console sessions were signed out of, so that
// a copy of the cookie works on no replica. Live sessions are not stored: signing
// in needs no write, and so works while etcd is down.
package sessions

import (
	"cmp"
	"context"
	"slices"

	sessionsv1 "example.com/rlsd/gen/rlsd/sessions/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const (
	maxIDBytes = 64
	// maxRemembered bounds what one caller can store. Past it, the caller's oldest sessions all end.
	maxRemembered = 200

	ended store.Kind[*sessionsv1.Ended] = layout.KindEndedSessions
)

// Ended reports whether the session was signed out of under the name of a token or a person.
func Ended(state *store.State, caller string, session *sessionsv1.Session) bool {
	record, _ := ended.Get(state, caller)
	return covers(record.Value, session)
}

// End signs the caller out of a session.
func End(ctx context.Context, s *store.Store, session *sessionsv1.Session) error {
	if session.Id == "" || len(session.Id) > maxIDBytes {
		return tiers.Invalid("session", "give an id of 1 to %d bytes", maxIDBytes)
	}
	caller := tiers.CallerOf(ctx).Name
	_, err := s.Write(ctx, store.Intent{Action: "session.end", Urgent: true}, func(tx *store.Tx) error {
		if record, _ := ended.Get(tx.State, caller); !covers(record.Value, session) {
			ended.Put(tx, caller, with(cmp.Or(record.Value, &sessionsv1.Ended{}), session, tx.Now))
		}
		return nil
	})
	return err
}

func covers(list *sessionsv1.Ended, session *sessionsv1.Session) bool {
	return session.Started <= list.GetStartedBy() ||
		slices.ContainsFunc(list.GetSessions(), func(s *sessionsv1.Session) bool { return s.Id == session.Id })
}

// with adds a session, and folds into StartedBy those that have run out or no longer fit.
func with(list *sessionsv1.Ended, session *sessionsv1.Session, now int64) *sessionsv1.Ended {
	list.Sessions = append(list.Sessions, &sessionsv1.Session{Id: session.Id, Started: min(session.Started, now)})
	slices.SortFunc(list.Sessions, func(a, b *sessionsv1.Session) int { return cmp.Compare(a.Started, b.Started) })
	for len(list.Sessions) > maxRemembered || len(list.Sessions) > 0 && list.Sessions[0].Started < now-int64(tiers.SessionLength.Seconds()) {
		list.StartedBy, list.Sessions = max(list.StartedBy, list.Sessions[0].Started), list.Sessions[1:]
	}
	return list
}
