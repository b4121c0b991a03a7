package envoy_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func (b backend) addContract(t *testing.T, account, perMinute string, dates ...string) {
	t.Helper()
	b.Run(t, append([]string{"contract", "add", account, "--minute", perMinute, "--hour", "unlimited", "--day", "unlimited"}, dates...)...)
}

func TestWhichLimitsApply(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)

	t.Run("the higher of two subscriptions", func(t *testing.T) {
		b.Run(t, "account", "subscribe", "both", "listings", "launch")
		b.Run(t, "account", "subscribe", "both", "social", "growth")
		key := b.CreateKey(t, "both")
		require.Equal(t, 50, admitted(t, gateway, key, 65))
		requireDenial(t, gateway, gateway.Get(t, "/social/posts", key), "both", "growth")
	})

	t.Run("a trial", func(t *testing.T) {
		b.Run(t, "account", "subscribe", "trial", "listings", "growth", "--trial", "--until", "14d")
		require.Equal(t, 50, admitted(t, gateway, b.CreateKey(t, "trial"), 55))
	})

	t.Run("a contract over both, then a boost over it", func(t *testing.T) {
		b.Run(t, "account", "subscribe", "big", "listings", "launch")
		b.Run(t, "account", "subscribe", "big", "social", "growth", "--trial")
		b.addContract(t, "big", "20", "--until", "365d")
		key := b.CreateKey(t, "big")
		require.Equal(t, 20, admitted(t, gateway, key, 25))
		b.addContract(t, "big", "70", "--until", "90m")
		require.Equal(t, 50, admitted(t, gateway, key, 55))
		requireDenial(t, gateway, gateway.Get(t, "/", key), "big", "growth")
	})

	t.Run("a day pass", func(t *testing.T) {
		pass, err := b.Admin().StartDayPass(t.Context(), &adminv1.StartDayPassRequest{})
		require.NoError(t, err)
		limits := pass.GetInForce().GetLimits()
		require.Equal(t, []float64{10, 100, 500}, []float64{
			limits.GetPerMinute().GetNumberValue(), limits.GetPerHour().GetNumberValue(), limits.GetPerDay().GetNumberValue(),
		})
		require.Equal(t, 10, admitted(t, gateway, pass.GetSecret(), 12))
		response := gateway.Get(t, "/", pass.GetSecret())
		requireDenial(t, gateway, response, pass.GetAccount(), "sandbox")
		require.Equal(t, `"minute";q=10;w=60, "hour";q=100;w=3600, "day";q=500;w=86400`, response.Header.Get("RateLimit-Policy"))
	})
}

func TestContractsStartAndEndOnTime(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)
	// The plan, a contract, a boost over it, the contract again, the plan again: a second each.
	perMinute := []int{10, 200, 900, 200, 10}

	// A busy machine may miss a second. It then tries again, with a new account.
	harness.WaitFor(t, "a request within each second", func() bool {
		start := time.Now().Truncate(time.Second).Add(2 * time.Second)
		second := func(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }
		account := fmt.Sprint("timed-", start.Unix())
		key := b.CreateKey(t, account)
		b.addContract(t, account, "200", "--from", second(1).Format(time.RFC3339), "--until", second(4).Format(time.RFC3339))
		b.addContract(t, account, "900", "--from", second(2).Format(time.RFC3339), "--until", second(3).Format(time.RFC3339))
		for n, limit := range perMinute {
			time.Sleep(time.Until(second(n)))
			policy := gateway.Get(t, "/", key).Header.Get("RateLimit-Policy")
			if time.Now().After(second(n + 1)) {
				return false
			}
			require.Contains(t, policy, fmt.Sprintf(`"minute";q=%d;`, limit), "in second %d", n)
		}
		return true
	})
}

func TestShadowModeOnlyCounts(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"account": nil, "service": {"--shadow"}} {
		t.Run(name, func(t *testing.T) {
			b := startBackend(t, flags...)
			gateway := b.gateway(t, envoy.Keys)
			key := b.CreateKey(t, "acme")
			if flags == nil {
				_, err := b.Admin().SetAccountShadow(t.Context(), &adminv1.SetAccountShadowRequest{Account: "acme", Shadow: new(true)})
				require.NoError(t, err)
			}
			var ids []string
			for range 25 {
				response := gateway.Get(t, "/", key)
				ids = append(ids, response.Header.Get("X-Request-Id"))
				require.Equal(t, http.StatusOK, response.Status)
				require.Empty(t, response.Header.Values("Retry-After"))
				require.Empty(t, response.Header.Values("X-Envoy-Ratelimited"))
				require.Len(t, response.Header.Values("Content-Type"), 1)
			}
			require.Nil(t, gateway.AccessLog(t, ids[9])["shadow_denied"])
			require.Subset(t, gateway.AccessLog(t, ids[10]), map[string]any{"shadow_denied": true, "account": "acme", "window": "minute"})
			require.Equal(t, 25, b.upstream.Served())
			require.EqualValues(t, 15, b.Metric(t, "rlsd_decisions_total", "result=shadow_denied"))
		})
	}
}
