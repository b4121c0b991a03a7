package peer

import (
	"context"
	"net/url"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/vtcodec"
)

func dial(address string, extra []grpc.DialOption) *grpc.ClientConn {
	const window = 4 << 20
	options := append(etcdclient.ReconnectQuickly(), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(vtcodec.New())),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	conn, err := grpc.NewClient("passthrough:///"+url.PathEscape(address), append(options, extra...)...)
	if err != nil {
		panic(err) // any escaped address is a valid target, so the options are wrong
	}
	return conn
}

// Answers reports whether a member's address still leads to that run of it.
func Answers(ctx context.Context, self Identity, member ownership.Member, options []grpc.DialOption) bool {
	conn := dial(member.Address, options)
	defer conn.Close()
	_, err := peerv1.NewPeerServiceClient(conn).Identify(self.introduce(ctx, member), &peerv1.IdentifyRequest{})
	return err == nil
}
