package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const account = "acme"

// system is everything that runs.
type system struct {
	replicas []*harness.Rlsd
	gateway  *harness.Envoy
	key      string
}

func start(s *stage) *system {
	fmt.Println("Starting etcd, three replicas, an upstream and Envoy. A first run compiles them and installs Envoy, which takes minutes.")
	etcd, d := harness.StartEtcd(s, 1), &system{}
	for range 3 {
		// A busy laptop must not look like a frozen replica. A killed one is noticed at once anyway.
		d.replicas = append(d.replicas, harness.StartRlsd(s, harness.RlsdOptions{Etcd: etcd.Endpoints(), Flags: []string{"--peer-timeout", "5s"}}))
	}
	d.key = d.replicas[0].CreateKey(s, account)
	d.waitForAll(s, "the key and each other", func(r *harness.Rlsd) bool {
		return r.Metric(s, "rlsd_cluster_owners") == 3 && r.Metric(s, "rlsd_registered_accounts") == 1
	})
	d.gateway = harness.StartEnvoy(s, harness.EnvoyConfig(s, harness.StartUpstream(s), d.replicas...))
	d.gateway.WaitHealthy(s, 3)
	d.show(s, "cluster status")
	return d
}

func (d *system) tellStory(s *stage) {
	heading("1. A burst. acme is on Launch, 10 a minute, and Envoy spreads its requests over the replicas.")
	denial := d.burst(s, 25, 10)

	heading("2. The 429.")
	fmt.Printf("HTTP %d\n", denial.Status)
	for _, name := range []string{"Content-Type", "Retry-After", "RateLimit", "X-Request-Id"} {
		fmt.Printf("%s: %s\n", name, denial.Header.Get(name))
	}
	fmt.Printf("\n%s\n", strings.TrimSpace(denial.Body))

	heading("3. A contract raises acme to 30 a minute. The 10 that it has used stay used.")
	d.show(s, "contract add acme --minute 30 --hour 1800 --day 20000 --until 90d")
	d.waitForAll(s, "the contract", func(r *harness.Rlsd) bool { return strings.Contains(r.Run(s, "contract", "list"), account) })
	d.burst(s, 12, 12)

	heading("4. kill -9 of the replica that counts for acme, with 22 of 30 used.")
	d.killOwner(s)
	d.burst(s, 25, 8)
	d.show(s, "usage show acme")
	fmt.Println("\n10 + 12 + 8 = 30: the count survived.")
}

// burst stops the demo unless exactly so many pass. It returns the last response.
func (d *system) burst(s *stage, requests, passing int) (last harness.Response) {
	statuses := map[int]int{}
	for range requests {
		last = d.gateway.Get(s, "/listings", d.key)
		statuses[last.Status]++
		fmt.Printf("%d ", last.Status)
	}
	fmt.Printf("\n%d of %d passed\n", statuses[http.StatusOK], requests)
	require.Equal(s, passing, statuses[http.StatusOK], "requests that passed")
	require.Equal(s, requests-passing, statuses[http.StatusTooManyRequests], "requests that got a 429")
	return last
}

func (d *system) killOwner(s *stage) {
	lastRequest := time.Now()
	// Every replica has had calls by now, and only the owner has had none to forward.
	i := slices.IndexFunc(d.replicas, func(r *harness.Rlsd) bool { return r.Metric(s, "rlsd_forwarded_calls_total") == 0 })
	require.NotEqual(s, -1, i, "no replica owns the account")
	owner := d.replicas[i]
	// A crash forgets what has not reached etcd, at most the last 250 ms.
	harness.WaitFor(s, "the usage to reach etcd", func() bool {
		return time.Since(lastRequest).Seconds() > owner.Metric(s, "rlsd_journal_unwritten_seconds")
	})
	written := time.Now()
	d.waitForAll(s, "that usage", func(r *harness.Rlsd) bool {
		return time.Since(written).Seconds() > r.Metric(s, "rlsd_journal_lag_seconds")
	})
	owner.Kill()
	fmt.Printf("Killed %s.\n", owner.Address)
	d.replicas = slices.Delete(d.replicas, i, i+1)
	d.gateway.WaitHealthy(s, 2)
}

func (d *system) invite(s *stage) {
	replica := d.replicas[0]
	heading("Still running, until Ctrl-C.")
	fmt.Printf("curl -i -H 'Authorization: Bearer %s' %s/listings\n", d.key, d.gateway.URL)
	fmt.Printf("RLSD_SERVER=%s RLSD_ADMIN_TOKEN=%s %s account show acme\n", replica.AdminAddress, harness.AdminToken, harness.RlsdBinary(s))
	fmt.Printf("The console is at %s and takes the same token.\n", replica.AdminURL)
}

func (d *system) waitForAll(s *stage, what string, knows func(*harness.Rlsd) bool) {
	for _, replica := range d.replicas {
		harness.WaitFor(s, "the replicas to know "+what, func() bool { return knows(replica) })
	}
}

func (d *system) show(s *stage, command string) {
	fmt.Printf("$ rlsd %s\n%s", command, d.replicas[0].Run(s, strings.Fields(command)...))
}

func heading(text string) { fmt.Printf("\n%s\n\n", text) }
