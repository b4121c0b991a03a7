package source

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"github.com/envoyproxy/go-control-plane/pkg/client/sotw/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	xdsv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/types/known/anypb"

	"example.com/rlsd/internal/wait"
	"example.com/rlsd/tiers/rules"
)

const (
	xdsRetryEvery   = time.Second
	xdsMaxReconnect = 5 * time.Second
	// xdsPingEvery is as often as a gRPC server allows by default.
	xdsPingEvery      = 5 * time.Minute
	xdsConnectTimeout = 10 * time.Second
	// xdsSilenceMeansNone is how long a server may stay silent on an open stream before that
	// is taken to mean that it has no rules. The protocol has no other way to say so, and
	// Envoy Gateway sends nothing until its first policy exists.
	xdsSilenceMeansNone = 5 * time.Second
)

// XDS follows the RateLimitConfig resources of a management server, over ADS.
type XDS struct {
	publisher
	conn *grpc.ClientConn
	node string

	started chan struct{}
	start   func()
}

// OpenXDS prepares a client that asks as the given node. options must include the transport's credentials.
func OpenXDS(address, node string, config Config, options ...grpc.DialOption) (*XDS, error) {
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = xdsMaxReconnect
	conn, err := grpc.NewClient(address, append(options,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: xdsConnectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: xdsPingEvery}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(rules.MaxBytes)),
	)...)
	x := &XDS{publisher: newPublisher(config, rules.XDS), conn: conn, node: node, started: make(chan struct{})}
	x.start = sync.OnceFunc(func() { close(x.started) })
	return x, err
}

// Started is closed once the first rules are in force, or the server has shown that it has none.
// It stays open while the server cannot be reached, or sends rules that cannot be loaded.
func (x *XDS) Started() <-chan struct{} { return x.started }

// Run follows the server until ctx ends, and connects again after any failure.
func (x *XDS) Run(ctx context.Context) error {
	defer x.conn.Close()
	for {
		err := x.follow(ctx)
		if ctx.Err() == nil {
			x.fail(fmt.Errorf("xDS from %s: %w", x.conn.Target(), err))
		}
		if !wait.Sleep(ctx, xdsRetryEvery) {
			return nil
		}
	}
}

func (x *XDS) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A new client claims no version, so the server sends its rules at once, and that clears a failure.
	client := sotw.NewADSClient(ctx, &corev3.Node{Id: x.node, UserAgentName: "rlsd"}, resource.RateLimitConfigType)
	err := client.InitConnect(x.conn)
	if err != nil {
		return err
	}
	silence := time.AfterFunc(xdsSilenceMeansNone, x.startWithNoRules)
	for err == nil {
		var response *sotw.Response
		response, err = client.Fetch()
		silence.Stop()
		if err != nil {
			break
		}
		if domains, refusal := x.build(response.Resources); refusal == nil {
			x.publish(domains)
			x.start()
			err = client.Ack()
		} else {
			x.fail(refusal)
			err = client.Nack(refusal.Error())
			// Some servers answer a refusal with the same rules at once.
			wait.Sleep(ctx, xdsRetryEvery)
		}
	}
	return err
}

func (x *XDS) startWithNoRules() {
	select {
	case <-x.started:
	default:
		x.Log.Warn("the xDS server has no rules for this node yet, so the replica starts with none", "server", x.conn.Target(), "node", x.node)
		x.Registry.Replace(rules.XDS, nil)
		x.start()
	}
}

func (x *XDS) build(resources []*anypb.Any) ([]*rules.Domain, error) {
	var configs []*rules.Config
	for _, packed := range resources {
		var message xdsv3.RateLimitConfig
		if err := packed.UnmarshalTo(&message); err != nil {
			return nil, err
		}
		configs = append(configs, rules.FromXDS(&message))
	}
	return rules.Build(configs, x.Options)
}
