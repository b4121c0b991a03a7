package cluster_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
)

const fortyDays = 40 * 24 * time.Hour

// evening is four hours before a midnight in the middle of a month.
func evening() time.Time { return time.Date(2030, 5, 14, 20, 0, 0, 0, time.UTC) }

// belongings is what a wrong clock must not destroy: nine spent accounts with their history, and a day pass.
type belongings struct {
	t        *testing.T
	accounts []string
	pass     *adminv1.StartDayPassResponse
	// meanwhile has the accounts that each made one call while the clock was wrong.
	meanwhile []string
}

func acquireBelongings(t *testing.T, r *harness.Rlsd) *belongings {
	b := &belongings{t: t, accounts: names("spent", 9)}
	limits := perDay(3).With(quota.Limit{Meter: quota.Requests, Window: quota.Month, Amount: 3})
	_, err := r.Admin().SetPlan(t.Context(), &adminv1.SetPlanRequest{Name: "launch", Limits: adminmsg.Limits(limits)})
	require.NoError(t, err)
	for _, account := range b.accounts {
		r.CreateKey(t, account)
		for range 3 {
			require.True(t, r.Hit(t, account))
		}
	}
	b.pass, err = r.Admin().StartDayPass(t.Context(), &adminv1.StartDayPassRequest{})
	require.NoError(t, err)
	return b
}

// requireKept is called once the clock is right again.
func (b *belongings) requireKept(r *harness.Rlsd) {
	t := b.t
	t.Helper()
	for _, account := range b.accounts {
		require.False(t, r.Hit(t, account), account)
		usage, err := r.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: account})
		require.NoError(t, err)
		used := usage.GetUsage().GetUsed()
		require.Equal(t, []int64{3, 3}, []int64{used.GetDay(), used.GetMonth()}, account)
		require.Equal(t, []string{"2030-05-14 3"}, b.history(r, account), account)
	}
	pass, err := r.Admin().GetAccount(t.Context(), &adminv1.GetAccountRequest{Account: b.pass.GetAccount()})
	require.NoError(t, err)
	require.Len(t, pass.GetView().GetAccount().GetKeys(), 1)
}

// requireMeanwhileBilled checks that the calls which were served by the wrong clock are in the history of the real day.
func (b *belongings) requireMeanwhileBilled(r *harness.Rlsd) {
	for _, account := range b.meanwhile {
		harness.WaitFor(b.t, "a call to move to the real day", func() bool { return slices.Equal(b.history(r, account), []string{"2030-05-14 1"}) })
	}
}

func (b *belongings) history(r *harness.Rlsd, account string) (rows []string) {
	history, err := r.Admin().GetUsageHistory(b.t.Context(), &adminv1.GetUsageHistoryRequest{Account: account, From: timestamppb.New(evening().AddDate(0, 0, -1))})
	require.NoError(b.t, err)
	for _, row := range history.GetRows() {
		rows = append(rows, fmt.Sprint(row.GetDay(), " ", row.GetAdmitted()))
	}
	return rows
}

// liveThrough keeps a replica on a wrong clock until it has done all that could destroy something:
// it has moved the accounts' counters to the wrong time, folded the journal, and looked for ended passes.
func (b *belongings) liveThrough(r *harness.Rlsd, folds func() float64, jump func()) {
	before, upkeep := folds(), time.After(1300*time.Millisecond)
	require.True(b.t, r.Hit(b.t, rand.Text()), "the journal needs something to fold")
	jump()
	b.meanwhile = append(b.meanwhile, rand.Text())
	require.True(b.t, r.Hit(b.t, b.meanwhile[len(b.meanwhile)-1]))
	for _, account := range b.accounts {
		_, err := r.Admin().GetUsage(b.t.Context(), &adminv1.GetUsageRequest{Account: account})
		require.NoError(b.t, err)
	}
	harness.WaitFor(b.t, "a fold", func() bool { return folds() > before })
	<-upkeep
}

func TestAWrongClockOnALoneReplicaDestroysNothing(t *testing.T) {
	t.Parallel()
	clock, r := harness.NewClock(t, evening()), harness.NewRlsd(t, harness.RlsdOptions{Flags: []string{"--drain", "0"}})
	r.UseClock(t, clock)
	r.Start(t)
	restart := func() {
		require.Zero(t, r.Stop(t))
		r.Start(t)
	}
	b := acquireBelongings(t, r)
	r.Run(t, "contract", "add", "signed", "--minute", "100", "--hour", "100", "--day", "100")
	folds := func() float64 { return r.Metric(t, "rlsd_snapshots_total") }
	for _, wrongBy := range []time.Duration{8 * time.Hour, fortyDays} {
		b.liveThrough(r, folds, func() { clock.Jump(t, wrongBy) })
		clock.Jump(t, 0)
		b.requireKept(r)
		b.requireMeanwhileBilled(r)
		restart()
		b.requireKept(r)
		b.requireMeanwhileBilled(r)
	}

	// Now the replica starts with the wrong clock.
	clock.Jump(t, fortyDays)
	restart()
	b.liveThrough(r, folds, func() { clock.Jump(t, fortyDays+time.Hour) })
	restart()
	clock.Jump(t, 0)
	b.requireKept(r)

	// A clock that goes back refills nothing.
	clock.Jump(t, -fortyDays)
	restart()
	require.False(t, r.Hit(t, b.accounts[0]))
	// Limits are read by the same time as counters, so a contract that began today is still in force.
	for range 4 {
		require.True(t, r.Hit(t, "signed"))
	}
	harness.WaitFor(t, "a warning", func() bool { return strings.Contains(r.Logs(), "clock has gone back") })
	clock.Jump(t, 0)
	restart()
	b.requireKept(r)
}

func TestWrongClocksAmongThreeReplicas(t *testing.T) {
	t.Parallel()
	clocks := []*harness.Clock{harness.NewClock(t, evening()), harness.NewClock(t, evening()), harness.NewClock(t, evening())}
	unused := clocks
	f := startFleet(t, setup{prepare: func(r *harness.Rlsd) {
		r.UseClock(t, unused[0])
		unused = unused[1:]
	}})
	b := acquireBelongings(t, f.replicas[0].Rlsd)
	f.settle()
	restartEach := func() {
		for _, r := range f.replicas {
			f.stop(r)
			f.start(r)
		}
		f.settle()
	}

	// One of the three is the one that folds.
	for i, wrongBy := range []time.Duration{fortyDays, 8 * time.Hour, -fortyDays} {
		wrong, other := f.replicas[i], f.replicas[(i+1)%3]
		clocks[i].Jump(t, wrongBy)
		f.waitPassedOver(wrong)
		require.Zero(t, wrong.Metric(t, "rlsd_cluster_owning"))
		require.InDelta(t, wrongBy.Seconds(), wrong.Metric(t, "rlsd_clock_error_seconds"), 60)
		require.Zero(t, other.Metric(t, "rlsd_clock_error_seconds"))
		require.Contains(t, wrong.Logs(), "this replica's clock is wrong")
		status, err := other.Command(t, "cluster", "status").Output()
		require.Error(t, err)
		require.Regexp(t, "the clock of the replica at "+wrong.advertised+" is .* (ahead of|behind) the others', so it owns nothing", string(status))
		if i == 0 {
			f.stop(wrong)
			f.start(wrong)
			require.Zero(t, wrong.Metric(t, "rlsd_cluster_owning"), "it started with the wrong clock")
		}
		// It still answers, and by the others' time, in which the pass is in force.
		request := harness.Request("")
		request.Descriptors[0].Entries[0].Key, request.Descriptors[0].Entries[0].Value = "rlsd.key", b.pass.GetSecret()
		response, err := wrong.RateLimit().ShouldRateLimit(t.Context(), request)
		require.NoError(t, err)
		require.Equal(t, rlsv3.RateLimitResponse_OK, response.GetOverallCode())
		f.requireAdmitted(b.accounts, 3, 0)
		clocks[i].Jump(t, 0)
		f.settle()
	}

	// No majority can help when all are wrong together.
	jumpAll := func(wrongBy time.Duration) {
		for _, clock := range clocks {
			clock.Jump(t, wrongBy)
		}
	}
	b.liveThrough(f.replicas[0].Rlsd, func() float64 { return f.total("rlsd_snapshots_total") }, func() { jumpAll(fortyDays) })
	jumpAll(0)
	restartEach()
	for _, r := range f.replicas {
		b.requireKept(r.Rlsd)
		b.requireMeanwhileBilled(r.Rlsd)
	}
}
