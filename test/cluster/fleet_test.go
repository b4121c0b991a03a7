package cluster_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
)

const (
	// patient is a peer timeout that no hiccup of a busy machine reaches.
	patient = 10 * time.Second
	// brisk is for the tests that have to sit a peer timeout out.
	brisk = 3 * time.Second
)

type setup struct {
	// limits replace those of the default plan, unless they are zero.
	limits      quota.Limits
	peerTimeout time.Duration // patient by default
	etcdMembers int           // one by default
	etcdQuota   int
	flags       []string
	// proxied puts a breakable link before etcd and before each replica's peers.
	proxied bool
	// prepare, if set, changes each replica before it starts.
	prepare func(*harness.Rlsd)
}

func perDay(limit int64) quota.Limits {
	return quota.RequestLimits(quota.Unlimited, quota.Unlimited, limit)
}

// fleet is three replicas on one etcd.
type fleet struct {
	t        *testing.T
	setup    setup
	etcd     *harness.Etcd
	replicas []*replica
}

type replica struct {
	*harness.Rlsd
	advertised         string
	etcdLink, peerLink *harness.Proxy
	// serving and inFlight play the load balancer's part.
	serving  atomic.Bool
	inFlight atomic.Int64
}

func newEtcd(t *testing.T, members int, flags ...string) *harness.Etcd {
	etcd := harness.NewEtcd(t, members, flags...)
	for _, member := range etcd.Members {
		member.Args[0] = cmp.Or(*etcdProgram, member.Args[0])
	}
	return etcd
}

func startFleet(t *testing.T, s setup) *fleet {
	const longestTest = 5 * time.Minute
	if time.Until(time.Now().Truncate(24*time.Hour).Add(24*time.Hour)) < longestTest {
		harness.AvoidHourBoundary(longestTest)
	}
	quota := strconv.Itoa(cmp.Or(s.etcdQuota, etcdspace.DefaultQuota))
	s.flags = append(s.flags, "--etcd-quota", quota, "--etcd-compact")
	f := &fleet{t: t, setup: s, etcd: newEtcd(t, max(s.etcdMembers, 1), "--quota-backend-bytes", quota)}
	f.etcd.Start(t)
	for range 3 {
		f.replicas = append(f.replicas, f.newReplica())
	}
	f.start(f.replicas...)
	if s.limits != nil {
		_, err := f.replicas[0].Admin().SetPlan(t.Context(), &adminv1.SetPlanRequest{Name: "launch", Limits: adminmsg.Limits(s.limits)})
		require.NoError(t, err)
	}
	f.settle()
	return f
}

func (f *fleet) newReplica() *replica {
	r, endpoints := &replica{}, f.etcd.Endpoints()
	if f.setup.proxied {
		r.etcdLink = harness.StartProxy(f.t, endpoints[0])
		endpoints = []string{r.etcdLink.Address}
	}
	flags := []string{"--drain", "0", "--peer-timeout", cmp.Or(f.setup.peerTimeout, patient).String()}
	r.Rlsd = harness.NewRlsd(f.t, harness.RlsdOptions{Etcd: endpoints, Flags: append(flags, f.setup.flags...)})
	if f.setup.prepare != nil {
		f.setup.prepare(r.Rlsd)
	}
	r.advertised = r.Address
	if f.setup.proxied {
		r.peerLink = harness.StartProxy(f.t, r.Address)
		r.advertised = r.peerLink.Address
		r.Args = append(r.Args, "--advertise", r.advertised)
	}
	return r
}

// start launches replicas all at once.
func (f *fleet) start(replicas ...*replica) {
	for _, r := range replicas {
		r.Launch(f.t)
	}
	for _, r := range replicas {
		r.WaitReady(f.t)
		r.serving.Store(true)
	}
}

// stop sends SIGTERM to replicas all at once, and expects clean exits.
func (f *fleet) stop(replicas ...*replica) {
	f.signalStop(replicas...)
	for _, r := range replicas {
		require.Zero(f.t, r.Wait(f.t))
	}
}

func (f *fleet) signalStop(replicas ...*replica) {
	for _, r := range replicas {
		r.serving.Store(false)
		harness.WaitFor(f.t, "the last calls", func() bool { return r.inFlight.Load() == 0 })
	}
	for _, r := range replicas {
		r.Signal(f.t, syscall.SIGTERM)
	}
}

func (r *replica) kill() {
	r.Kill()
	r.serving.Store(false)
}

func (r *replica) freeze(t *testing.T) {
	r.Freeze(t)
	r.serving.Store(false)
}

func (r *replica) thaw(t *testing.T) {
	r.Thaw(t)
	r.serving.Store(true)
}

func (f *fleet) serving() []*replica {
	return slices.DeleteFunc(slices.Clone(f.replicas), func(r *replica) bool { return !r.serving.Load() })
}

// stateOf is how r sees a member; "" if it knows none.
func (r *replica) stateOf(t *testing.T, member *replica) string {
	status, err := r.Admin().GetClusterStatus(t.Context(), &adminv1.GetClusterStatusRequest{})
	require.NoError(t, err)
	for _, m := range status.GetMembers() {
		if m.GetAddress() == member.advertised {
			return m.GetState()
		}
	}
	return ""
}

// waitPassedOver waits until no other replica takes member for an owner.
func (f *fleet) waitPassedOver(member *replica) {
	for _, r := range f.serving() {
		harness.WaitFor(f.t, member.Address+" to be passed over", func() bool {
			return r == member || slices.Contains([]string{"", "unreachable", "standby"}, r.stateOf(f.t, member))
		})
	}
}

// settle waits until the serving replicas agree that they all own, and each has
// every hit and contract from before the call.
func (f *fleet) settle() {
	f.t.Helper()
	harness.WaitFor(f.t, "every replica to own", func() bool {
		return !slices.ContainsFunc(f.serving(), func(r *replica) bool {
			return slices.ContainsFunc(f.serving(), func(member *replica) bool { return r.stateOf(f.t, member) != "owning" })
		})
	})
	f.waitFresh(f.serving(), "rlsd_journal_unwritten_seconds")
	f.waitFresh(f.serving(), "rlsd_journal_lag_seconds", "rlsd_contracts_staleness_seconds")
}

// waitFresh waits until each of these ages dates from after the call.
func (f *fleet) waitFresh(replicas []*replica, ages ...string) {
	f.t.Helper()
	asked := time.Now()
	for _, r := range replicas {
		for _, age := range ages {
			harness.WaitFor(f.t, age+" of "+r.Address+" to fall", func() bool {
				waited := time.Since(asked).Seconds()
				time.Sleep(30 * time.Millisecond) // scrapes are not cheap
				return r.Metric(f.t, age) < waited
			})
		}
	}
}

// total adds up a metric over the serving replicas.
func (f *fleet) total(metric string) (sum float64) {
	for _, r := range f.serving() {
		sum += r.Metric(f.t, metric)
	}
	return sum
}

func (f *fleet) setEtcdLinks(state harness.LinkState) {
	for _, r := range f.replicas {
		r.etcdLink.Set(state)
	}
}

func (r *replica) usage(t *testing.T, account string) *adminv1.Usage {
	response, err := r.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: account})
	require.NoError(t, err)
	return response.GetUsage()
}

func (r *replica) addContract(t *testing.T, account string, limits quota.Limits) (id string) {
	response, err := r.Admin().AddContract(t.Context(), &adminv1.AddContractRequest{Account: account, Limits: adminmsg.Limits(limits)})
	require.NoError(t, err)
	return response.GetContract().GetId()
}

// hit sends n calls in turn through the serving replicas, and returns how many passed.
func (f *fleet) hit(account string, n int) (admitted int) {
	serving := f.serving()
	for i := range n {
		if serving[i%len(serving)].Hit(f.t, account) {
			admitted++
		}
	}
	return admitted
}

// requireAdmitted sends n calls for each account, of which want must pass.
func (f *fleet) requireAdmitted(accounts []string, n, want int) {
	f.t.Helper()
	for _, account := range accounts {
		require.Equal(f.t, want, f.hit(account, n), account)
	}
}

// names makes n account ids. Thirty give each of three replicas some to own.
func names(prefix string, n int) []string {
	accounts := make([]string, n)
	for i := range accounts {
		accounts[i] = fmt.Sprintf("%s-%d", prefix, i)
	}
	return accounts
}
