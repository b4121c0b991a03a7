package usage_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// fleet is replicas on one etcd and one clock, and what their clients have seen.
type fleet struct {
	t        *testing.T
	etcd     *harness.Etcd
	clock    *harness.Clock
	replicas []*harness.Rlsd
	today    string
	// seen counts the admitted and the denied calls under each "day,account".
	seen map[string][2]int
}

func at(t *testing.T, text string) time.Time {
	moment, err := time.Parse(time.DateTime, text)
	require.NoError(t, err)
	return moment
}

func startFleet(t *testing.T, replicas int, now string, flags ...string) *fleet {
	t.Parallel()
	f := &fleet{t: t, etcd: harness.StartEtcd(t, 1), clock: harness.NewClock(t, at(t, now)), seen: map[string][2]int{}}
	f.setClock(now)
	for range replicas {
		r := harness.NewRlsd(t, harness.RlsdOptions{Etcd: f.etcd.Endpoints(), Flags: append([]string{"--drain", "0", "--peer-timeout", "3s"}, flags...)})
		r.UseClock(t, f.clock)
		r.Start(t)
		f.replicas = append(f.replicas, r)
	}
	return f
}

func (f *fleet) setClock(now string) {
	f.clock.Set(f.t, at(f.t, now))
	f.today = now[:len(time.DateOnly)]
}

// hit spreads calls over the running replicas, and returns how many were admitted.
func (f *fleet) hit(account string, calls int) (admitted int) {
	running := slices.DeleteFunc(slices.Clone(f.replicas), func(r *harness.Rlsd) bool { return !r.Running() })
	for i := range calls {
		if running[i%len(running)].Hit(f.t, account) {
			admitted++
		}
	}
	before := f.seen[f.today+","+account]
	f.seen[f.today+","+account] = [2]int{before[0] + admitted, before[1] + calls - admitted}
	return admitted
}

func (f *fleet) hitAll(calls int) {
	for i := range 6 {
		f.hit(fmt.Sprint("account-", i), calls+i)
	}
}

// requireHistory waits until every running replica's history is what the clients saw.
func (f *fleet) requireHistory() {
	f.t.Helper()
	want := "day,account,admitted,denied,shadow_denied\n"
	for _, row := range slices.Sorted(maps.Keys(f.seen)) {
		want += fmt.Sprintf("%s,%d,%d,0\n", row, f.seen[row][0], f.seen[row][1])
	}
	for _, r := range f.replicas {
		if r.Running() {
			require.EventuallyWithT(f.t, func(t *assert.CollectT) {
				got, _ := r.Command(f.t, "usage", "history", "-o", "csv").CombinedOutput()
				assert.Equal(t, want, string(got))
			}, time.Minute, 200*time.Millisecond)
		}
	}
}

func (f *fleet) waitClosed(day string) {
	client := f.etcd.Client(f.t)
	harness.WaitFor(f.t, day+" to be closed", func() bool { return hasKeys(f.t, client, "/rlsd/history/days/"+day) })
}

func TestHistoryIsWhatClientsSawThroughRestartsAndAnOutageAcrossTheMonthsEnd(t *testing.T) {
	f := startFleet(t, 3, "2031-01-31 23:00:00")
	f.hitAll(8)
	f.replicas[0].Stop(t)
	f.hitAll(2)
	f.replicas[0].Start(t)
	f.replicas[1].Run(t, "usage", "reset", "account-0")
	f.hitAll(3)
	f.requireHistory()

	f.etcd.Kill()
	f.setClock("2031-01-31 23:30:00")
	f.hitAll(9)
	f.setClock("2031-02-01 00:30:00")
	f.hitAll(7)
	f.etcd.Start(t)
	f.waitClosed("2031-01-31")
	f.requireHistory()

	for _, r := range f.replicas {
		r.Kill()
	}
	f.replicas[2].Start(t)
	f.requireHistory()
	january, february := f.seen["2031-01-31,account-5"], f.seen["2031-02-01,account-5"]
	require.Equal(t, fmt.Sprintf("day,account,admitted,denied,shadow_denied\n2031-01,account-5,%d,%d,0\n2031-02,account-5,%d,%d,0\n", january[0], january[1], february[0], february[1]),
		f.replicas[2].Run(t, "usage", "history", "account-5", "--by", "month", "--from", "2031-01-01", "--until", "2031-02-28", "-o", "csv"))
	require.Equal(t, []string{"account-5", "launch"}, strings.Fields(strings.Split(f.replicas[2].Run(t, "usage", "top", "--by", "denied"), "\n")[1])[:2])
}

func TestKillingTheReplicaThatClosesADayLosesAndDoublesNothing(t *testing.T) {
	f := startFleet(t, 1, "2031-03-10 12:00:00")
	r, client := f.replicas[0], f.etcd.Client(t)
	// It dies as soon as it has written the snapshot's first chunk, then history's, and then the switch.
	for i, step := range []string{"/rlsd/snapshots/", "/rlsd/history/chunks/", "/rlsd/history/days/"} {
		f.hitAll(9)
		f.requireHistory()
		// A clean stop writes the denials, which a crash might forget.
		r.Stop(t)
		r.Start(t)

		closing := f.today
		written := watchPrefix(t, client, step)
		f.setClock(fmt.Sprintf("2031-03-%d 12:00:00", 11+3*i))
		require.NotEmpty(t, (<-written).Events)
		r.Signal(t, syscall.SIGKILL)
		r.Wait(t)

		r.Start(t)
		// A replica that starts believes its clock only after a day.
		f.setClock(fmt.Sprintf("2031-03-%d 12:00:00", 13+3*i))
		f.waitClosed(closing)
		f.requireHistory()
	}
}

func TestHistoryIsInBackups(t *testing.T) {
	f := startFleet(t, 1, "2031-03-10 12:00:00")
	f.hitAll(9)
	f.setClock("2031-03-11 12:00:00")
	f.hitAll(7)
	f.waitClosed("2031-03-10")
	file := t.TempDir() + "/backup"
	f.replicas[0].Run(t, "backup", file)

	embedded := harness.NewRlsd(t, harness.RlsdOptions{})
	embedded.UseClock(t, f.clock)
	embedded.Start(t)
	embedded.Run(t, "restore", file)
	f.replicas = append(f.replicas, embedded)
	f.requireHistory()
}
