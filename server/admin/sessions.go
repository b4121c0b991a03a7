package admin

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	sessionsv1 "example.com/rlsd/gen/rlsd/sessions/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/sessions"
)

// sessionSyncTimeout is short because, without etcd, the write that follows fails anyway.
const sessionSyncTimeout = time.Second

func (m *methods) CheckSession(ctx context.Context, request *adminv1.CheckSessionRequest) (*adminv1.CheckSessionResponse, error) {
	if request.Latest {
		syncing, cancel := context.WithTimeout(ctx, sessionSyncTimeout)
		defer cancel()
		_, _ = m.store.Sync(syncing)
	}
	if sessions.Ended(m.store.State(), tiers.CallerOf(ctx).Name, storedSession(request.Session)) {
		return nil, connect.NewError(connect.CodeUnauthenticated, errors.New("the session has ended; sign in again"))
	}
	return &adminv1.CheckSessionResponse{}, nil
}

func (m *methods) EndSession(ctx context.Context, request *adminv1.EndSessionRequest) (*adminv1.EndSessionResponse, error) {
	return &adminv1.EndSessionResponse{}, sessions.End(ctx, m.store, storedSession(request.Session))
}

func storedSession(session *adminv1.Session) *sessionsv1.Session {
	return &sessionsv1.Session{Id: session.GetId(), Started: session.GetStarted().GetSeconds()}
}
