// Package walkthroughs_test runs the commands of the manual's walkthroughs, as the pages have them.
package walkthroughs_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// standIns are on a machine's PATH. A test cannot run systemd, so systemctl
// only notes the units, and the test then starts each as its file says.
func standIns() map[string]string {
	return map[string]string{"sudo": `exec "$@"`, "systemctl": `[ "$1 $2" = "enable --now" ] && shift 2 && echo "$@" > units-to-start`}
}

// machine has its own address on loopback, and its own /etc, /usr/local and /var/lib under root.
type machine struct {
	shell    *harness.Shell
	root     string
	paths    *strings.Replacer
	admin    string
	services []*harness.Process
}

func newMachine(t *testing.T, number int, tokens string) *machine {
	root, home := t.TempDir(), t.TempDir()
	bin := root + "/usr/local/bin"
	require.NoError(t, os.MkdirAll(bin, 0o755))
	require.NoError(t, os.MkdirAll(root+"/etc/systemd/system", 0o755))
	for name, script := range standIns() {
		require.NoError(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	// Scripts stand for the programs, which would be slow to copy.
	for name, program := range map[string]string{"rlsd": harness.RlsdBinary(t), "etcd": harness.EtcdBinary(t), "etcdctl": harness.Etcdctl(t)} {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), fmt.Appendf(nil, "#!/bin/sh\nexec %q \"$@\"\n", program), 0o755))
	}
	require.NoError(t, os.CopyFS(home, os.DirFS(filepath.Join(harness.Root(t), "deploy", "systemd"))))
	require.NoError(t, os.Symlink(tokens, filepath.Join(home, "tokens.env")))

	m := &machine{root: root, admin: harness.FreeAddress(t)}
	m.paths = strings.NewReplacer("/etc/", root+"/etc/", "/usr/local/", root+"/usr/local/", "/var/lib", root+"/var/lib")
	m.shell = harness.NewShell(t, home, "PATH="+bin+":"+os.Getenv("PATH"), "RLSD_SERVER="+m.admin,
		fmt.Sprint("NAME=machine-", number), fmt.Sprint("ADDRESS=127.0.0.", number))
	return m
}

// follow repeats a step until it succeeds, as a reader would while the cluster forms.
func (m *machine) follow(t *testing.T, step harness.Step) (printed string) {
	t.Helper()
	var err error
	defer func() {
		if err != nil {
			t.Log(err)
		}
	}()
	harness.WaitFor(t, "a step to succeed", func() bool {
		printed, err = m.shell.Run(t, m.paths.Replace(step.Commands))
		if err != nil {
			// Each try starts several programs, which would slow down those that it waits for.
			time.Sleep(500 * time.Millisecond)
		}
		return err == nil
	})
	requested := filepath.Join(m.shell.Dir, "units-to-start")
	if units, err := os.ReadFile(requested); err == nil {
		require.NoError(t, os.Remove(requested))
		for unit := range strings.FieldsSeq(string(units)) {
			m.start(t, unit)
		}
	}
	return printed
}

// start runs a unit's program with the unit's variables.
func (m *machine) start(t *testing.T, unit string) {
	read := func(path string) []string {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.Split(strings.TrimSpace(string(content)), "\n")
	}
	service := harness.NewProcess(t, unit)
	// The machines share one loopback, so each needs another admin port than the default.
	service.Env = []string{"RLSD_ADMIN_LISTEN=" + m.admin}
	for _, line := range read(m.root + "/etc/systemd/system/" + unit + ".service") {
		switch setting, value, _ := strings.Cut(m.paths.Replace(line), "="); setting {
		case "ExecStart":
			service.Args = strings.Fields(value)
		case "Environment":
			service.Env = append(service.Env, value)
		case "EnvironmentFile":
			service.Env = append(service.Env, read(value)...)
		}
	}
	service.Launch(t)
	m.services = append(m.services, service)
}

func TestThreeMachines(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has more than one loopback address")
	}
	t.Parallel()
	port := func() string { return strings.TrimPrefix(harness.FreeAddress(t), "127.0.0.1") }
	steps := harness.Walkthrough(t, "docs/three-machines.md", "10.0.0.", "127.0.0.", ":2379", port(), ":2380", port(), ":8081", port())
	require.Len(t, steps, 10)
	secrets, install, start, checks, forget, join := steps[0], steps[1], steps[2], steps[3:6], steps[6:8], steps[8:]

	own := harness.NewShell(t, t.TempDir())
	own.Follow(t, secrets)
	tokens := filepath.Join(own.Dir, "tokens.env")
	machines := []*machine{newMachine(t, 1, tokens), newMachine(t, 2, tokens), newMachine(t, 3, tokens)}
	for _, m := range machines {
		m.follow(t, install)
		m.follow(t, start)
	}
	first := machines[0]
	for _, step := range checks {
		first.follow(t, step)
	}

	upstream, listen, admin := harness.StartUpstream(t), harness.FreeAddress(t), harness.FreeAddress(t)
	first.shell.Follow(t, harness.Step{Commands: "rlsd contract add acme --minute unlimited --hour unlimited --day unlimited"})
	config := first.follow(t, harness.Step{Commands: strings.Replace(lastLine(checks[2].Commands), "> envoy.yaml",
		"--upstream "+upstream.Address+" --envoy-listen "+listen+" --envoy-admin "+admin, 1)})
	gateway, key := harness.StartEnvoyWithYAML(t, config, listen, admin), first.follow(t, harness.Step{Commands: `printf %s "$KEY"`})
	requireServedBy := func(replicas int) {
		gateway.WaitHealthy(t, replicas)
		harness.WaitFor(t, "every replica to admit the key", func() bool {
			for range 2 * replicas {
				if gateway.Get(t, "/", key).Status != http.StatusOK {
					return false
				}
			}
			return true
		})
	}
	requireServedBy(3)

	for _, service := range machines[2].services {
		service.Kill()
	}
	requireServedBy(2)
	for _, step := range forget {
		first.follow(t, step)
	}
	replacement := newMachine(t, 3, tokens)
	for _, step := range append([]harness.Step{install}, join...) {
		replacement.follow(t, step)
	}
	requireServedBy(3)
	first.follow(t, checks[0])
	require.Equal(t, 3, strings.Count(first.follow(t, harness.Step{Commands: "etcdctl member list"}), ", started, "))
}

func lastLine(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return lines[len(lines)-1]
}
