package proxies_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/test/harness"
)

func TestOneBadReplicaCostsNoRequest(t *testing.T) {
	good, upstream := newReplica(t, harness.RlsdOptions{}), harness.StartUpstream(t)
	good.Start(t)
	key := good.unlimitedKey(t, "acme")

	forEachProgram(t, func(t *testing.T, p program) {
		// Its etcd is never started, so this replica never finishes starting.
		starting := newReplica(t, harness.RlsdOptions{Etcd: harness.NewEtcd(t, 1).Endpoints()})
		first, second := harness.StartProxy(t, good.httpAddress), harness.StartProxy(t, good.httpAddress)
		options := setup{replicas: []string{first.Address, starting.httpAddress, second.Address}, upstream: upstream.Address, timeout: "60s"}
		gateway := p.start(t, options)

		t.Run("down", func(t *testing.T) { requireAllPass(t, gateway, key, 10) })
		t.Run("starting", func(t *testing.T) {
			starting.Launch(t)
			harness.WaitFor(t, "the replica to listen", func() bool {
				response, err := http.Get("http://" + starting.httpAddress + "/healthcheck")
				return err == nil && response.Body.Close() == nil
			})
			requireAllPass(t, gateway, key, 10)
		})

		options.replicas, options.timeout = []string{first.Address, second.Address}, "3s"
		gateway = p.start(t, options)
		t.Run("frozen", func(t *testing.T) {
			first.Set(harness.Stalled)
			requireAllPass(t, gateway, key, 1)
		})
		t.Run("all are down", func(t *testing.T) {
			first.Set(harness.Cut)
			second.Set(harness.Cut)
			for range 3 {
				response := gateway.send(t, http.MethodPost, "/", "X-Api-Key", key)
				require.Equal(t, http.StatusServiceUnavailable, response.Status)
				if p.writesErrors {
					fields := requireError(t, response, http.StatusServiceUnavailable, "SERVICE_UNAVAILABLE")
					require.Equal(t, "https://listingsapi.com/docs/error-codes#service_unavailable", fields["doc_url"])
				}
			}
		})
		t.Run("one is back", func(t *testing.T) {
			second.Set(harness.Healthy)
			// The others wait for their next health check. nginx has none, and must not hold a grudge.
			if p.name != "nginx" {
				harness.WaitFor(t, "a request to pass", func() bool { return gateway.send(t, http.MethodPost, "/", "X-Api-Key", key).Status == http.StatusOK })
			}
			requireAllPass(t, gateway, key, 10)
		})
	})
}

func TestTheAPIsOwnOutageIsNotBlamedOnRlsd(t *testing.T) {
	rlsd := newReplica(t, harness.RlsdOptions{})
	rlsd.Start(t)
	key := rlsd.CreateKey(t, "acme")
	forEachProgram(t, func(t *testing.T, p program) {
		gateway := p.start(t, setup{replicas: []string{rlsd.httpAddress}, upstream: harness.FreeAddress(t), timeout: "60s"})
		require.Equal(t, http.StatusBadGateway, gateway.send(t, http.MethodGet, "/", "X-Api-Key", key).Status)
	})
}

// requireAllPass has ten clients make requests side by side, so that their turns and retries interleave.
func requireAllPass(t *testing.T, gateway proxy, key string, requestsEach int) {
	t.Helper()
	var clients errgroup.Group
	for range 10 {
		var requests []*http.Request
		for range requestsEach {
			requests = append(requests, gateway.request(t, http.MethodPost, "/", "X-Api-Key", key))
		}
		clients.Go(func() error {
			for _, request := range requests {
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					return err
				}
				if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
					return errors.Join(err, errors.New(response.Status))
				}
			}
			return nil
		})
	}
	require.NoError(t, clients.Wait())
}
