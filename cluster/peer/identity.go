package peer

import (
	"context"
	"crypto/subtle"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/rlsd/cluster/ownership"
)

// Protocol is the version of what replicas say to each other. Replicas of different
// versions refuse each other, and only those of one version are members at a time.
//
// A new field, window or meter does not raise it, so those can come in a rolling upgrade.
// A replica passes over a field that it does not know, and answers NotUnderstood to just
// those groups that it cannot decide. Raise it only if an older replica would count wrongly.
const Protocol = 3

const (
	protocolHeader = "rlsd-protocol"
	secretHeader   = "rlsd-secret"
	callerHeader   = "rlsd-caller"
	calleeHeader   = "rlsd-callee"
	// linkHeader names a link. A replica that drops a peer and meets it again has a
	// new link to it, which numbers its streams and calls from the start.
	linkHeader = "rlsd-link"
	// streamHeader numbers a link's streams, so that the callee can tell the latest.
	streamHeader = "rlsd-stream"
)

// Identity is how a replica shows its peers who it is.
type Identity struct {
	Run string
	// Secret returns the cluster's secret, which is empty until the replica has read it.
	Secret func() string
	// Now is the replica's wall clock, which peers compare with theirs.
	Now func() time.Time
}

// introduce adds the proof of membership, and names the run that the call is meant for.
func (id Identity) introduce(ctx context.Context, callee ownership.Member) context.Context {
	return metadata.AppendToOutgoingContext(ctx, protocolHeader, strconv.Itoa(Protocol), secretHeader, id.Secret(),
		callerHeader, id.Run, calleeHeader, callee.Run)
}

func (l *Link) introduce(ctx context.Context) context.Context {
	return l.config.Self.introduce(ctx, l.config.Peer)
}

// admit authenticates a caller and checks that it speaks this replica's protocol.
func (id Identity) admit(ctx context.Context) (run string, err error) {
	run, err = id.authenticate(ctx)
	if spoken := header(ctx, protocolHeader); err == nil && spoken != strconv.Itoa(Protocol) {
		return "", status.Errorf(codes.FailedPrecondition, "this replica speaks version %d of the peer protocol, and not version %q; run one release on all replicas", Protocol, spoken)
	}
	return run, err
}

// authenticate returns the calling replica's run.
func (id Identity) authenticate(ctx context.Context) (string, error) {
	secret := id.Secret()
	if secret == "" || subtle.ConstantTimeCompare([]byte(header(ctx, secretHeader)), []byte(secret)) != 1 {
		return "", status.Error(codes.Unauthenticated, "only replicas that share this etcd may call this service")
	}
	if header(ctx, calleeHeader) != id.Run {
		return "", status.Error(codes.FailedPrecondition, "another replica answers at this address: it has restarted, or its --advertise is wrong")
	}
	return header(ctx, callerHeader), nil
}

func header(ctx context.Context, name string) string {
	if values := metadata.ValueFromIncomingContext(ctx, name); len(values) == 1 {
		return values[0]
	}
	return ""
}
