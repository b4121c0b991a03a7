package etcdclient

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// retryLoginAfter spares etcd from hashing a wrong password for every call.
const retryLoginAfter = time.Second

// login gives each call a token, and gets a new one only when etcd refuses it.
// etcd's client can do this too, but it logs in again for every stream, which is
// a write, and it sends the refused token with the login, which etcd 3.4 rejects.
type login struct {
	request *etcdserverpb.AuthenticateRequest

	// turn guards the fields below. Unlike a mutex, a caller can stop waiting for it.
	turn *semaphore.Weighted
	// token is nil until the first login, and empty if etcd has no users.
	token     *string
	refusal   error
	refusedAt time.Time
}

func newLogin(user, password string) *login {
	return &login{request: &etcdserverpb.AuthenticateRequest{Name: user, Password: password}, turn: semaphore.NewWeighted(1)}
}

func (l *login) unary(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == etcdserverpb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	token, err := l.tokenOtherThan(ctx, conn, nil)
	if err != nil {
		return err
	}
	if err := invoke(withToken(ctx, *token), method, request, reply, conn, options...); !refusesToken(err) {
		return err
	}
	if token, err = l.tokenOtherThan(ctx, conn, token); err != nil {
		return err
	}
	return invoke(withToken(ctx, *token), method, request, reply, conn, options...)
}

// stream uses the latest token. If that has expired, one of the replica's regular reads soon replaces it.
func (l *login) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	token, err := l.tokenOtherThan(ctx, conn, nil)
	if err != nil {
		return nil, err
	}
	return open(withToken(ctx, *token), desc, conn, method, options...)
}

// tokenOtherThan logs in, unless another call has already replaced the stale token.
func (l *login) tokenOtherThan(ctx context.Context, conn *grpc.ClientConn, stale *string) (*string, error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	defer l.turn.Release(1)
	if l.token != stale {
		return l.token, nil
	}
	if time.Since(l.refusedAt) < retryLoginAfter {
		return nil, l.refusal
	}
	response, err := etcdserverpb.NewAuthClient(conn).Authenticate(ctx, l.request, grpc.WaitForReady(true))
	if errors.Is(rpctypes.Error(err), rpctypes.ErrAuthFailed) {
		l.refusal, l.refusedAt = err, time.Now()
	}
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	l.token = new(response.GetToken())
	return l.token, nil
}

func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
}

func refusesToken(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
