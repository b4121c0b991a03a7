//go:build image

// Package image_test builds the image with buildah and runs it, alone and as Compose's
// replicas. It needs root, and no daemon. The containers share the test's network.
package image_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const (
	user         = 65532
	gatewayToken = "gateway-token-of-the-image-tests-0123456789"
)

// image is rlsd:devel, in a store of the test's own.
type image struct {
	// buildah is the start of each command.
	buildah         []string
	entrypoint, cmd []string
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	var stderr strings.Builder
	command.Dir, command.Stderr = harness.Root(t), &stderr
	stdout, err := command.Output()
	require.NoError(t, err, "%s: %s", command, &stderr)
	return strings.TrimSpace(string(stdout))
}

func buildImage(t *testing.T) image {
	// The containers' user must be able to reach their files, so this is not t.TempDir.
	store, err := os.MkdirTemp("", "rlsd-image-") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(store)) })
	require.NoError(t, os.Chmod(store, 0o755))
	t.Setenv("BUILDAH_ISOLATION", "chroot")
	i := image{buildah: []string{"buildah", "--storage-driver=vfs", "--root=" + store + "/root", "--runroot=" + store + "/run"}}
	run(t, "make", "image", "BUILDER="+strings.Join(i.buildah, " "))

	var inspected struct {
		OCIv1 struct {
			Config struct{ Entrypoint, Cmd []string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(i.run(t, "inspect", "--type=image", "rlsd:devel")), &inspected))
	i.entrypoint, i.cmd = inspected.OCIv1.Config.Entrypoint, inspected.OCIv1.Config.Cmd
	return i
}

func (i image) run(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, slices.Concat(i.buildah, args)...)
}

// container is a fresh copy of the image, with the options of `buildah run` that its commands share.
type container struct {
	image
	name    string
	options []string
}

func (i image) create(t *testing.T, environment map[string]string, options ...string) container {
	for name, value := range environment {
		options = append(options, "--env="+name+"="+value)
	}
	return container{i, i.run(t, "from", "--pull=never", "rlsd:devel"), options}
}

func (c container) command(args ...string) []string {
	return slices.Concat(c.buildah, []string{"run"}, c.options, []string{c.name, "--"}, args)
}

// start runs the entry point, and waits until the probe succeeds inside the container.
func (c container) start(t *testing.T, args, probe []string) *harness.Process {
	process := harness.NewProcess(t, c.name, c.command(slices.Concat(c.entrypoint, args)...)...)
	process.Launch(t)
	t.Cleanup(func() {
		// On SIGTERM buildah kills the program and removes its own files.
		if process.Running() {
			process.Stop(t)
		}
	})
	harness.WaitFor(t, c.name+" to be healthy", func() bool {
		require.True(t, process.Running())
		// Two commands that start together would race to make the container's mount points.
		check := c.command(probe...)
		return strings.Contains(process.Logs(), `"msg":"ready"`) && exec.CommandContext(t.Context(), check[0], check[1:]...).Run() == nil
	})
	return process
}

// programOf returns the id of the program that a `buildah run` started, which is its last descendant.
func programOf(t *testing.T, pid int) int {
	lists, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	require.NoError(t, err)
	for _, list := range lists {
		children, _ := os.ReadFile(list) // The thread may have ended.
		if child, err := strconv.Atoi(strings.TrimSpace(string(children))); err == nil {
			return programOf(t, child)
		}
	}
	return pid
}

// onLoopback moves a replica's ports from every interface to free ones on loopback.
func onLoopback(t *testing.T, environment map[string]string) map[string]string {
	admin := harness.FreeAddress(t)
	environment["RLSD_LISTEN"], environment["RLSD_ADMIN_LISTEN"], environment["RLSD_SERVER"] = harness.FreeAddress(t), admin, admin
	return environment
}

func ownerOf(t *testing.T, path string) int {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return int(info.Sys().(*syscall.Stat_t).Uid)
}

// statuses makes requests with the key, and returns the status of each.
func statuses(t *testing.T, gateway *harness.Envoy, key string, requests int) (all []int) {
	for range requests {
		all = append(all, gateway.Get(t, "/", key).Status)
	}
	return all
}

func tenThenADenial() []int {
	return append(slices.Repeat([]int{http.StatusOK}, 10), http.StatusTooManyRequests)
}

func TestTheImage(t *testing.T) {
	i := buildImage(t)
	t.Run("keeps its count on a volume", i.testAlone)
	t.Run("runs as Compose's replicas", i.testCompose)
}

func (i image) testAlone(t *testing.T) {
	// Docker would give a new volume the owner of the image's /data.
	bare := i.create(t, nil)
	volume, owner := t.TempDir(), ownerOf(t, filepath.Join(i.run(t, "mount", bare.name), "data"))
	require.Equal(t, user, owner)
	require.NoError(t, os.Chown(volume, owner, owner))

	environment := onLoopback(t, map[string]string{"RLSD_GATEWAY_TOKEN": gatewayToken})
	start := func() (container, *harness.Process) {
		c := i.create(t, environment, "--volume="+volume+":/data")
		return c, c.start(t, i.cmd, []string{"rlsd", "plan", "list"})
	}
	first, process := start()
	require.Equal(t, user, ownerOf(t, filepath.Join(volume, "rlsd")))
	// A contract by the day, so that no window ends during the restart.
	harness.AvoidHourBoundary(time.Minute)
	run(t, first.command("rlsd", "contract", "add", "acme", "--minute", "100", "--hour", "100", "--day", "10")...)
	key := run(t, first.command("rlsd", "key", "create", "acme")...)

	config := harness.EnvoyConfig(t, harness.StartUpstream(t))
	config.Rlsd, config.GatewayToken = []string{environment["RLSD_LISTEN"]}, gatewayToken
	gateway := harness.StartPatientEnvoy(t, config)
	gateway.WaitHealthy(t, 1)
	require.Equal(t, tenThenADenial(), statuses(t, gateway, key, 11))

	require.NoError(t, syscall.Kill(programOf(t, process.PID()), syscall.SIGTERM))
	require.Zero(t, process.Wait(t))
	gateway.WaitHealthy(t, 0)
	start()
	gateway.WaitHealthy(t, 1)
	require.Equal(t, []int{http.StatusTooManyRequests}, statuses(t, gateway, key, 1), "a new container knows the key and the count")
}

// No other image can be pulled, so Envoy, etcd and the API are the harness's. They
// run with Compose's settings, and each service's name stands for a port on loopback.
func (i image) testCompose(t *testing.T) {
	t.Setenv("RLSD_ADMIN_TOKEN", harness.AdminToken)
	t.Setenv("RLSD_GATEWAY_TOKEN", gatewayToken)
	addresses := map[string]string{"upstream:8080": harness.StartUpstream(t).Address}
	for _, name := range []string{"rlsd-1:8081", "rlsd-2:8081", "rlsd-3:8081", "etcd:2379", "0.0.0.0:10000"} {
		addresses[name] = harness.FreeAddress(t)
	}
	edits := []string{"0.0.0.0:2379", addresses["etcd:2379"], "/var/lib/etcd", t.TempDir()}
	for name, address := range addresses {
		host, port, _ := strings.Cut(name, ":")
		edits = append(edits, name, address,
			fmt.Sprintf("%q, port_value: %s", host, port), strings.Replace(address, ":", ", port_value: ", 1))
	}
	local := strings.NewReplacer(edits...)

	var compose struct {
		Services map[string]struct {
			Image       string
			Command     []string
			Environment map[string]string
			Healthcheck struct{ Test []string }
		}
	}
	resolved := run(t, "docker-compose", "--file", "deploy/compose/compose.yaml", "config", "--format", "json")
	require.NoError(t, json.Unmarshal([]byte(local.Replace(resolved)), &compose))
	environmentOf := func(service string) (variables []string) {
		for name, value := range compose.Services[service].Environment {
			variables = append(variables, name+"="+value)
		}
		return variables
	}

	etcd := harness.NewProcess(t, "etcd", harness.EtcdBinary(t), "--listen-peer-urls", "http://"+harness.FreeAddress(t))
	etcd.Env = environmentOf("etcd")
	etcd.Launch(t)
	var replica container
	for _, name := range []string{"rlsd-1", "rlsd-2", "rlsd-3"} {
		service := compose.Services[name]
		require.Equal(t, "rlsd:devel", service.Image)
		environment := onLoopback(t, service.Environment)
		environment["RLSD_LISTEN"] = addresses[name+":8081"]
		replica = i.create(t, environment, "--cap-drop=all")
		replica.start(t, service.Command, service.Healthcheck.Test[1:])
	}

	shipped, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "compose", "envoy.yaml"))
	require.NoError(t, err)
	admin := harness.FreeAddress(t)
	withAdmin := local.Replace(harness.Patient(string(shipped))) + "admin: { address: { socket_address: { address: " + strings.Replace(admin, ":", ", port_value: ", 1) + " } } }\n"
	gateway := harness.StartEnvoyWithYAML(t, withAdmin, addresses["0.0.0.0:10000"], admin, environmentOf("envoy")...)
	gateway.WaitHealthy(t, 3)

	key, later := run(t, replica.command("rlsd", "key", "create", "acme")...), run(t, replica.command("rlsd", "key", "create", "later")...)
	harness.WaitFor(t, "every replica to know the keys", func() bool { return !slices.Contains(statuses(t, gateway, later, 6), http.StatusUnauthorized) })
	require.Equal(t, tenThenADenial(), statuses(t, gateway, key, 11))
}
