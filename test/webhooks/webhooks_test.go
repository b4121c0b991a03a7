package webhooks_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func hit(t *testing.T, r *harness.Rlsd, account string, times int) {
	for range times {
		r.Hit(t, account)
	}
}

func limit(t *testing.T, r *harness.Rlsd, account string, flags ...string) {
	r.Run(t, slices.Concat([]string{"contract", "add", account, "--minute", "1000", "--hour", "1000"}, flags)...)
}

func TestThresholdsReachEveryReceiverWhateverTheOthersDo(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(30 * time.Second)
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	stuck := addReceiver(t, r, hanging)
	chatty := addReceiver(t, r, endless)
	moved := addReceiver(t, r, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	uninterested := addReceiver(t, r, answering(http.StatusOK), "--events", "trial.ending")
	good := addReceiver(t, r, answering(http.StatusNoContent))
	chat := addReceiver(t, r, answering(http.StatusOK), "--at", "100%", "--text-only")

	const account = "<!channel> *acme*"
	limit(t, r, account, "--day", "10")
	hit(t, r, account, 8)
	require.Equal(t, "Account `&lt;!channel&gt; *acme*` has reached 80% of its limit for the day ("+time.Now().UTC().Format("2 Jan 2006")+"): 8 of 10 requests.", good.events(t, 1)[0].Text)
	hit(t, r, account, 5)
	full := good.events(t, 2)[0]
	require.Equal(t, "usage.threshold", full.Type)
	require.Subset(t, full.Data, map[string]any{"account": account, "window": "day", "percent": 100.0, "used": 10.0, "limit": 10.0})
	_, err := time.Parse(time.RFC3339, full.Timestamp)
	require.NoError(t, err)

	chat.waitForStatus(t, r, "ok", 0)
	require.JSONEq(t, fmt.Sprintf(`{"text": %q}`, full.Text), string(chat.events(t, 1)[0].body))
	require.Contains(t, r.Run(t, "webhook", "list"), "usage.threshold at 100% (text only)")

	chatty.events(t, 2)
	chatty.waitForStatus(t, r, "ok", 0)
	stuck.events(t, 2)
	require.Contains(t, moved.waitForStatus(t, r, "failing", 2).LastError, "307 Temporary Redirect; redirects are not followed")
	harness.WaitFor(t, "the metric", func() bool { return r.Metric(t, "rlsd_webhook_failing", "webhook="+moved.id) == 1 })
	require.Empty(t, uninterested.attempts())

	moved.answerWith(answering(http.StatusOK))
	moved.waitForStatus(t, r, "ok", 0)
	require.Equal(t, full.id(), moved.events(t, 2)[0].id())

	r.Run(t, "webhook", "delete", stuck.id)
	shown := r.Logs() + r.Run(t, "webhook", "list") + r.Run(t, "webhook", "list", "-o", "json") + r.Run(t, "audit", "-o", "json") + r.Run(t, "export")
	require.Contains(t, shown, "webhook.delete")
	require.NotContains(t, shown, "do-not-log-this")
	require.NotContains(t, shown, good.secret)
}

func TestEndingsAreAnnouncedOnceAndRenewalsAreNot(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	r.Run(t, "account", "subscribe", "a-month", "listings", "growth")
	for account, until := range map[string]string{"a-month": "29d", "b-week": "6d", "c-day": "20h", "far": "31d", "renewed": "5d"} {
		limit(t, r, account, "--day", "1000", "--until", until)
	}
	renewed := r.Run(t, "contract", "list", "renewed", "-o", "json")
	_, id, _ := strings.Cut(renewed, `"c-`)
	r.Run(t, "contract", "renew", "renewed", "c-"+id[:12], "--until", "1y")
	r.Run(t, "contract", "boost", "boosted", "--minute", "99", "--until", "2d")
	r.Run(t, "account", "subscribe", "trying", "listings", "growth", "--trial", "--until", "2d")
	r.Run(t, "account", "subscribe", "long-trial", "listings", "growth", "--trial", "--until", "4d")

	rec := addReceiver(t, r, answering(http.StatusOK))
	byAccount := map[any]delivery{}
	for _, event := range rec.events(t, 4) {
		byAccount[event.Data["account"]] = event
	}
	for account, days := range map[string]float64{"a-month": 30, "b-week": 7, "c-day": 1} {
		require.Equal(t, "contract.ending", byAccount[account].Type)
		require.Equal(t, days, byAccount[account].Data["days_before"])
	}
	month := byAccount["a-month"]
	require.Contains(t, month.Data["contract"], "until")
	require.Equal(t, map[string]any{"plan": "growth", "limits": map[string]any{"per_minute": 50.0, "per_hour": 3000.0, "per_day": 36000.0}}, month.Data["next"])
	require.Contains(t, month.Text, "The account then gets 50 a minute, 3,000 an hour, 36,000 a day.")
	require.Equal(t, "trial.ending", byAccount["trying"].Type)
	require.Subset(t, byAccount["trying"].Data["subscription"], map[string]any{"plan": "growth", "trial": true})

	rec.waitForStatus(t, r, "ok", 0)
	r.Stop(t)
	r.Start(t)
	limit(t, r, "after-restart", "--day", "1000", "--until", "2d")
	rec.events(t, 5)
	rec.waitForStatus(t, r, "ok", 0)
	require.Len(t, rec.attempts(), 5)
}

func TestAnotherReplicaDeliversUnderTheSameIdAfterAKill(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	etcd := harness.StartEtcd(t, 1)
	var replicas []*harness.Rlsd
	for range 3 {
		replicas = append(replicas, harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints(), Flags: []string{"--peer-timeout", "5s"}}))
	}
	rec := addReceiver(t, replicas[0], hanging)
	limit(t, replicas[0], "acme", "--day", "5")
	for _, r := range replicas {
		harness.WaitFor(t, "every replica to be current", func() bool {
			return r.Metric(t, "rlsd_cluster_owners") == 3 && r.Metric(t, "rlsd_registered_accounts") == 1
		})
	}
	for _, r := range replicas {
		hit(t, r, "acme", 2)
	}
	rec.events(t, 2)

	var leader int
	harness.WaitFor(t, "the replica that delivers", func() bool {
		leader = slices.IndexFunc(replicas, func(r *harness.Rlsd) bool { return r.Metric(t, "rlsd_webhook_pending") == 2 })
		return leader >= 0
	})
	replicas[leader].Kill()
	rec.answerWith(answering(http.StatusOK))
	survivor := replicas[(leader+1)%3]
	hit(t, survivor, "acme", 1)
	rec.waitForStatus(t, survivor, "ok", 0)
	rec.events(t, 2)
	require.GreaterOrEqual(t, len(rec.attempts()), 4)
}

func TestCommands(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	refused := func(want string, args ...string) {
		t.Helper()
		output, err := r.Command(t, append([]string{"webhook"}, args...)...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), want)
		require.NotContains(t, string(output), "do-not-log-this")
	}
	refused("give a whole http or https URL", "add", "ftp://127.0.0.1"+secretPath)
	refused("give a port", "add", "http://127.0.0.1:99999"+secretPath)
	refused("choose from usage.threshold", "add", "http://127.0.0.1:1", "--events", "usage")
	refused("from 1 to 1000", "add", "http://127.0.0.1:1", "--at", "0,80")
	refused("give whole percentages", "add", "http://127.0.0.1:1", "--at", "0.8")
	refused("would not get", "add", "http://127.0.0.1:1", "--at", "50", "--events", "trial.ending")
	refused("there is no webhook", "delete", "wh-none")

	nobody := "http://" + harness.FreeAddress(t) + secretPath
	require.Regexp(t, `^whsec_\S+\n$`, r.Run(t, "webhook", "add", nobody, "--events", "usage.threshold"))
	refused("already sends these events", "add", nobody, "--events", "usage.threshold")
	refused("connection refused", "test", strings.Fields(strings.Split(r.Run(t, "webhook", "list"), "\n")[1])[0])

	rec := addReceiver(t, r, answering(http.StatusGone))
	limit(t, r, "acme", "--day", "5", "--until", "2d")
	rec.waitForStatus(t, r, "disabled", 1)
	refused("410 Gone", "test", rec.id)
	rec.answerWith(answering(http.StatusOK))
	require.Contains(t, r.Run(t, "webhook", "test", rec.id), "took the test event")
	rec.waitForStatus(t, r, "ok", 0)

	editor := strings.TrimSpace(r.Run(t, "token", "create", "sales", "--role", "editor"))
	r.Env = append(r.Env, "RLSD_ADMIN_TOKEN="+editor)
	refused("needs the admin role", "list")
}
