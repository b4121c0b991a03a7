package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/internal/pypi"
)

const replicaCount = 3

// system is everything that runs. etcd and the upstream are in this process.
type system struct {
	ctx       context.Context
	directory string
	cleanups  []func()

	token, key string
	etcd       string
	replicas   []*replica
	gateway    envoy.Config
}

type replica struct {
	*exec.Cmd
	address, admin string
}

func (s *system) start() (err error) {
	if s.directory, err = os.MkdirTemp("", "rlsd-demo-"); err != nil {
		return err
	}
	s.atStop(func() { os.RemoveAll(s.directory) })
	s.token = rand.Text() + rand.Text()
	return inTurn(s.startEtcd, s.startReplicas, s.createKey, s.startEnvoy)
}

func (s *system) atStop(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *system) stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *system) startEtcd() error {
	config := embed.NewConfig()
	config.Dir = filepath.Join(s.directory, "etcd")
	config.ListenClientUrls, config.ListenPeerUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}, nil
	config.EnableGRPCGateway = false
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	s.atStop(etcd.Close)
	s.etcd = etcd.Clients[0].Addr().String()
	return nil
}

func (s *system) startReplicas() error {
	for range replicaCount {
		addresses, err := freeAddresses(2)
		if err != nil {
			return err
		}
		r := &replica{address: addresses[0], admin: addresses[1]}
		// A busy laptop must not look like a frozen replica. A killed one is noticed at once anyway.
		r.Cmd = s.rlsd("serve", "--etcd", s.etcd, "--listen", r.address, "--admin-listen", r.admin, "--peer-timeout", "5s", "--log-level", "error")
		if err := s.launch(r.Cmd); err != nil {
			return err
		}
		s.replicas = append(s.replicas, r)
		if err := s.waitFor("a replica to be ready", func() bool { return answersOK("http://" + r.admin + "/readyz") }); err != nil {
			return err
		}
	}
	return s.waitForAll("each other", func(r *replica) bool { return r.metric("rlsd_cluster_owners") == replicaCount })
}

func (s *system) createKey() error {
	key, err := s.command(s.replicas[0], "key create "+account)
	s.key = strings.TrimSpace(key)
	if err != nil {
		return err
	}
	return s.waitForAll("the key", func(r *replica) bool { return r.metric("rlsd_registered_accounts") == 1 })
}

func (s *system) startEnvoy() error {
	program, err := pypi.Envoy()
	if err != nil {
		return err
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `{"listings":[]}`) }))
	s.atStop(upstream.Close)
	addresses, err := freeAddresses(2)
	if err != nil {
		return err
	}
	s.gateway = envoy.Default()
	s.gateway.Listen, s.gateway.Admin, s.gateway.Upstream, s.gateway.Rlsd = addresses[0], addresses[1], upstream.Listener.Addr().String(), nil
	for _, r := range s.replicas {
		s.gateway.Rlsd = append(s.gateway.Rlsd, r.address)
	}
	config, err := s.gateway.Render()
	if err != nil {
		return err
	}
	if err := s.launch(exec.CommandContext(s.ctx, program, "--config-yaml", string(config), "--disable-hot-restart", "--log-level", "error")); err != nil {
		return err
	}
	return s.waitForEnvoy()
}

// waitForEnvoy waits until Envoy listens, and sends calls to just the replicas that run.
func (s *system) waitForEnvoy() error {
	admin := "http://" + s.gateway.Admin
	return s.waitFor("Envoy to know the replicas' health", func() bool {
		return metric(admin+"/stats/prometheus", "envoy_listener_manager_workers_started") == 1 &&
			metric(admin+`/stats/prometheus?filter=^cluster\.rlsd\.`, "envoy_cluster_membership_healthy") == float64(len(s.replicas))
	})
}

// launch starts a program that runs until the demo ends. Only its errors are shown.
func (s *system) launch(command *exec.Cmd) error {
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	s.atStop(func() { kill(command) })
	return nil
}

func kill(command *exec.Cmd) {
	// Both fail only for a program that has already ended.
	_ = command.Process.Kill()
	_ = command.Wait()
}

// rlsd prepares a run of this program as rlsd, with none of the user's own settings.
func (s *system) rlsd(args ...string) *exec.Cmd {
	self, err := os.Executable()
	command := exec.CommandContext(s.ctx, self, args...)
	command.Args[0], command.Err = rlsdName, err
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RLSD_") })
	command.Env = slices.Concat(inherited, []string{"RLSD_ADMIN_TOKEN=" + s.token})
	return command
}

// command runs an rlsd command against a replica, and returns what it prints.
func (s *system) command(r *replica, words string) (string, error) {
	command := s.rlsd(append(strings.Fields(words), "--server", r.admin)...)
	var complaint strings.Builder
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("rlsd %s: %w: %s", words, err, &complaint)
	}
	return string(output), nil
}

// inTurn runs steps until one fails.
func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
