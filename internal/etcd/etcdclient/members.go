package etcdclient

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/gauge"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const probeEvery, probeTimeout = time.Second, time.Second

// Members keeps a client away from the members of etcd that cannot serve it.
//
// etcd's client sends its calls in turn to every member that it is connected to. A
// member that is cut off from its peers still takes connections, so without this
// a third of all calls would fail for as long as it stayed cut off.
type Members struct {
	client *clientv3.Client
	config Config
	// failing has the endpoints that failed their last probe.
	failing atomic.Pointer[[]string]
}

// NewMembers watches over the client that Dial returned for the config, once it is Run.
func NewMembers(client *clientv3.Client, config Config, metrics prometheus.Registerer) *Members {
	m := &Members{client: client, config: config}
	m.failing.Store(new([]string))
	gauge.Number(metrics, "rlsd_etcd_members_failing", "Members of etcd that are down or cut off from their peers, where --etcd lists several.",
		func() int { return len(m.Failing()) })
	return m
}

// Failing lists the members that are down, or cut off from their peers.
func (m *Members) Failing() []string { return *m.failing.Load() }

// Run probes each member until ctx ends. With fewer than two there is no choice to make.
func (m *Members) Run(ctx context.Context) error {
	if len(m.config.Endpoints) < 2 {
		return nil
	}
	var probes []*probe
	for _, endpoint := range m.config.Endpoints {
		p, err := newProbe(endpoint, m.config)
		if err != nil {
			return err
		}
		defer p.conn.Close()
		probes = append(probes, p)
	}
	wait.Every(ctx, probeEvery, func() {
		var round sync.WaitGroup
		for _, p := range probes {
			round.Go(func() { p.run(ctx) })
		}
		round.Wait()
		if ctx.Err() == nil {
			m.choose(probes)
		}
	})
	return nil
}

// choose has the client use the members that passed. If none did, it uses them all,
// so that it finds the first one to recover without waiting for a probe.
func (m *Members) choose(probes []*probe) {
	var working, failing []string
	for _, p := range probes {
		p.failures.Report(p.err)
		if p.err == nil {
			working = append(working, p.endpoint)
		} else {
			failing = append(failing, p.endpoint)
		}
	}
	m.failing.Store(&failing)
	if len(working) == 0 {
		working = m.config.Endpoints
	}
	if !slices.Equal(working, m.client.Endpoints()) {
		m.client.SetEndpoints(working...)
	}
}

// probe has a connection of its own to one member.
type probe struct {
	endpoint string
	conn     *grpc.ClientConn
	failures *logging.FailureLog
	err      error
}

func newProbe(endpoint string, config Config) (*probe, error) {
	conn, err := grpc.NewClient("passthrough:///"+endpoint, append(ReconnectQuickly(), grpc.WithTransportCredentials(config.Transport))...)
	if err != nil {
		return nil, fmt.Errorf("connect to etcd at %s: %w", endpoint, err)
	}
	log := config.Log.With("member", endpoint)
	return &probe{endpoint: endpoint, conn: conn, failures: logging.NewFailureLog(log, "a member of etcd is down or cut off from its peers")}, nil
}

// run makes a read that the member can answer only with the consent of a majority.
// It does not log in: a member refuses the read for that only after it has found its leader.
func (p *probe) run(ctx context.Context) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), probeTimeout)
	defer cancel()
	_, err := etcdserverpb.NewKVClient(p.conn).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte(layout.Marker), CountOnly: true})
	p.err = nil
	if Unreachable(err) || status.Code(err) == codes.DeadlineExceeded {
		p.err = err
	}
}
