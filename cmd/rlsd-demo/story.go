package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

const account = "acme"

func (s *system) tellStory() error {
	return inTurn(
		s.show("cluster status"),

		heading("1. A burst. acme is on Launch, 10 a minute, and Envoy spreads its requests over the replicas."),
		s.burst(25, 10),

		heading("2. The 429."),
		s.showDenial,

		heading("3. A contract raises acme to 30 a minute. The 10 that it has used stay used."),
		s.show("contract add acme --minute 30 --hour 1800 --day 20000 --until 90d"),
		s.waitForContract,
		s.burst(12, 12),

		heading("4. kill -9 of the replica that counts for acme, with 22 of 30 used."),
		s.killOwner,
		s.burst(25, 8),
		s.show("usage show acme"),
		heading("10 + 12 + 8 = 30: the count survived."),
	)
}

func heading(text string) func() error {
	return func() error {
		_, err := fmt.Printf("\n%s\n\n", text)
		return err
	}
}

func (s *system) show(words string) func() error {
	return func() error {
		output, err := s.command(s.replicas[0], words)
		fmt.Printf("$ rlsd %s\n%s", words, output)
		return err
	}
}

// burst stops the demo unless exactly so many pass, and the rest get a 429.
func (s *system) burst(requests, passing int) func() error {
	return func() error {
		statuses := map[int]int{}
		for range requests {
			answer, err := s.request()
			if err != nil {
				return err
			}
			statuses[answer.status]++
			fmt.Printf("%d ", answer.status)
		}
		fmt.Printf("\n%d of %d passed\n", statuses[http.StatusOK], requests)
		if statuses[http.StatusOK] != passing || statuses[http.StatusTooManyRequests] != requests-passing {
			return fmt.Errorf("%d should have passed, and the rest got a 429", passing)
		}
		return nil
	}
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

func (s *system) request() (answer, error) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.gateway.Listen+"/listings", nil)
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+s.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, body}, err
}

func (s *system) showDenial() error {
	denial, err := s.request()
	if err != nil {
		return err
	}
	fmt.Printf("HTTP %d\n", denial.status)
	for _, name := range []string{"Content-Type", "Retry-After", "RateLimit", "X-Request-Id"} {
		fmt.Printf("%s: %s\n", name, denial.header.Get(name))
	}
	fmt.Printf("\n%s\n", strings.TrimSpace(string(denial.body)))
	return nil
}

func (s *system) waitForContract() error {
	return s.waitForAll("the contract", func(r *replica) bool {
		contracts, err := s.command(r, "contract list")
		return err == nil && strings.Contains(contracts, account)
	})
}

func (s *system) killOwner() error {
	lastRequest := time.Now()
	// Every replica has had calls by now, and only the owner has had none to forward.
	i := slices.IndexFunc(s.replicas, func(r *replica) bool { return r.metric("rlsd_forwarded_calls_total") == 0 })
	if i < 0 {
		return errors.New("no replica owns the account")
	}
	owner := s.replicas[i]
	// A crash forgets what has not reached etcd, at most the last 250 ms.
	if err := s.waitFor("the usage to reach etcd", func() bool {
		return time.Since(lastRequest).Seconds() > owner.metric("rlsd_journal_unwritten_seconds")
	}); err != nil {
		return err
	}
	written := time.Now()
	if err := s.waitForAll("that usage", func(r *replica) bool {
		return time.Since(written).Seconds() > r.metric("rlsd_journal_lag_seconds")
	}); err != nil {
		return err
	}
	kill(owner.Cmd)
	fmt.Printf("Killed %s.\n", owner.address)
	s.replicas = slices.Delete(s.replicas, i, i+1)
	return s.waitForEnvoy()
}

func (s *system) invite() {
	admin := s.replicas[0].admin
	fmt.Print("Still running, until Ctrl-C.\n\n")
	fmt.Printf("curl -i -H 'Authorization: Bearer %s' http://%s/listings\n", s.key, s.gateway.Listen)
	fmt.Printf("RLSD_SERVER=%s RLSD_ADMIN_TOKEN=%s go run ./cmd/rlsd account show acme\n", admin, s.token)
	fmt.Printf("The console is at http://%s and takes the same token.\n", admin)
}
