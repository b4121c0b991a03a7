package ops_test

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/envoyproxy/go-control-plane/pkg/cache/types"
	"github.com/envoyproxy/go-control-plane/pkg/cache/v3"
	"github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	xdsserver "github.com/envoyproxy/go-control-plane/pkg/server/v3"
	xdsv3 "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"example.com/rlsd/test/harness"
)

// controlPlane is go-control-plane's server, set up as Envoy Gateway sets it up for its rate-limit service.
type controlPlane struct {
	address   string
	security  *tls.Config
	snapshots cache.SnapshotCache
	// refusal is the last reason that a client gave for refusing the rules.
	refusal atomic.Value
}

func newControlPlane(t *testing.T, authority *identity) *controlPlane {
	return &controlPlane{
		address:   harness.FreeAddress(t),
		snapshots: cache.NewSnapshotCache(false, cache.IDHash{}, nil),
		security: &tls.Config{
			Certificates: []tls.Certificate{authority.issue(t, "envoy-gateway").Certificate},
			ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: authority.client("", nil).RootCAs,
		},
	}
}

func (c *controlPlane) serve(t *testing.T) (stop func()) {
	listener, err := net.Listen("tcp", c.address)
	require.NoError(t, err)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(c.security)))
	discoveryv3.RegisterAggregatedDiscoveryServiceServer(server, xdsserver.NewServer(t.Context(), c.snapshots, xdsserver.CallbackFuncs{
		StreamRequestFunc: func(_ context.Context, _ int64, request *discoveryv3.DiscoveryRequest) error {
			c.refusal.Store(request.GetErrorDetail().GetMessage())
			return nil
		},
	}))
	go server.Serve(listener) //nolint:errcheck // It ends when the test stops it.
	t.Cleanup(server.Stop)
	return server.Stop
}

// route is how Envoy Gateway names a route for any host.
const route = "httproute/default/backend/rule/0/match/0/*"

// publish serves one limit for each user of a route, in the shape that Envoy Gateway gives it.
func (c *controlPlane) publish(t *testing.T, version string, limit uint32, unit xdsv3.RateLimitUnit) {
	snapshot, err := cache.NewSnapshot(version, map[resource.Type][]types.Resource{resource.RateLimitConfigType: {
		&xdsv3.RateLimitConfig{Name: "default/eg/http", Domain: "default/eg/http", Descriptors: []*xdsv3.RateLimitDescriptor{{
			Key: route, Value: route,
			Descriptors: []*xdsv3.RateLimitDescriptor{{Key: "rule-0-match-0", RateLimit: &xdsv3.RateLimitPolicy{RequestsPerUnit: limit, Unit: unit}}},
		}}},
	}})
	require.NoError(t, err)
	require.NoError(t, c.snapshots.SetSnapshot(t.Context(), "envoy-ratelimit", snapshot))
}

func (c *controlPlane) flags(authority, client *identity) []string {
	return []string{
		"--rules-xds", c.address, "--rules-xds-server-name", "envoy-gateway",
		"--rules-xds-ca", authority.cert, "--rules-xds-cert", client.cert, "--rules-xds-key", client.key,
	}
}

func callRoute(t *testing.T, replica *harness.Rlsd, user string) *rlsv3.RateLimitResponse_DescriptorStatus {
	request := harness.Describe("default/eg/http", route+"="+route+" rule-0-match-0="+user)
	response, err := replica.RateLimit().ShouldRateLimit(t.Context(), request, grpc.WaitForReady(true))
	require.NoError(t, err)
	return response.GetStatuses()[0]
}

func TestRulesFromXDSOverMutualTLS(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	plane := newControlPlane(t, authority)
	plane.publish(t, "1", 1, xdsv3.RateLimitUnit_YEAR)
	stop := plane.serve(t)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: plane.flags(authority, authority.issue(t, "rlsd"))})
	limit := func() uint32 { return callRoute(t, replica, "watcher").GetCurrentLimit().GetRequestsPerUnit() }
	failing := func() bool { return replica.Metric(t, "rlsd_rules_load_failing", "source=xds") == 1 }

	harness.WaitFor(t, "the first rules", func() bool { return limit() == 1 })
	assert.Equal(t, rlsv3.RateLimitResponse_OK, callRoute(t, replica, "ann").GetCode())
	assert.Equal(t, rlsv3.RateLimitResponse_OVER_LIMIT, callRoute(t, replica, "ann").GetCode())

	plane.publish(t, "2", 2, xdsv3.RateLimitUnit_YEAR)
	harness.WaitFor(t, "the raise", func() bool { return limit() == 2 })
	assert.Equal(t, rlsv3.RateLimitResponse_OK, callRoute(t, replica, "ann").GetCode())
	assert.Equal(t, rlsv3.RateLimitResponse_OVER_LIMIT, callRoute(t, replica, "ann").GetCode())

	plane.publish(t, "3", 3, xdsv3.RateLimitUnit_UNKNOWN)
	harness.WaitFor(t, "the refusal", func() bool {
		reason, _ := plane.refusal.Load().(string)
		return strings.HasPrefix(reason, "default/eg/http: invalid unit")
	})
	assert.True(t, failing())
	assert.EqualValues(t, 2, limit())

	stop()
	waitForLog(t, replica, "xDS from "+plane.address)
	assert.EqualValues(t, 2, limit())
	plane.publish(t, "4", 4, xdsv3.RateLimitUnit_YEAR)
	plane.serve(t)
	harness.WaitFor(t, "the rules of the server that came back", func() bool { return limit() == 4 && !failing() })
}

func TestNoRulesAreTakenFromAnXDSServerOfAnotherAuthority(t *testing.T) {
	t.Parallel()
	ours, theirs := newAuthority(t), newAuthority(t)
	plane := newControlPlane(t, theirs)
	plane.publish(t, "1", 0, xdsv3.RateLimitUnit_YEAR)
	plane.serve(t)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Flags: append(plane.flags(ours, theirs.issue(t, "rlsd")), "--rules-xds-optional")})

	waitForLog(t, replica, "unknown authority")
	assert.Equal(t, 1.0, replica.Metric(t, "rlsd_rules_load_failing", "source=xds"))
	assert.Nil(t, callRoute(t, replica, "ann").GetCurrentLimit())
	assert.True(t, replica.Hit(t, "acme"))
}

func TestAReplicaWaitsForItsXDSServerButNotForAFirstPolicy(t *testing.T) {
	t.Parallel()
	authority := newAuthority(t)
	plane := newControlPlane(t, authority)
	replica := harness.NewRlsd(t, harness.RlsdOptions{Flags: plane.flags(authority, authority.issue(t, "rlsd"))})
	replica.Launch(t)

	// The replica tries once a second, so this outlasts the silence that would count as having no rules.
	waitForLog(t, replica, "xDS from "+plane.address)
	harness.WaitFor(t, "seven failures", func() bool { return replica.Metric(t, "rlsd_rules_loads_total", "source=xds", "result=error") >= 7 })
	assert.False(t, replica.Ready())

	plane.serve(t)
	replica.WaitReady(t)
	assert.Contains(t, replica.Logs(), "the xDS server has no rules for this node yet")
	assert.Zero(t, replica.Metric(t, "rlsd_rules_load_failing", "source=xds"))
	plane.publish(t, "1", 1, xdsv3.RateLimitUnit_YEAR)
	harness.WaitFor(t, "the first rules", func() bool { return callRoute(t, replica, "ann").GetCurrentLimit() != nil })
}
