package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Process is a program that a test may stop and launch again. Its methods are
// for one goroutine at a time.
type Process struct {
	// Args and Env may be changed between launches. Args[0] is the program.
	Args, Env []string

	name    string
	logPath string
	command *exec.Cmd
	exited  chan struct{}
}

// NewProcess prepares a program, which is killed when the test ends.
func NewProcess(t testing.TB, name string, args ...string) *Process {
	p := &Process{Args: args, name: name, logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(func() {
		p.Kill()
		logs := p.Logs()
		if _, report, raced := strings.Cut(logs, "WARNING: DATA RACE"); raced {
			t.Errorf("%s had a data race:%.8000s", name, report)
		}
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", name, logs[max(0, len(logs)-6000):])
		}
	})
	return p
}

// Launch starts the program, and does not wait for it to be ready.
func (p *Process) Launch(t testing.TB) {
	t.Helper()
	require.False(t, p.Running(), "%s is already running", p.name)
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()

	command := exec.Command(p.Args[0], p.Args[1:]...)
	command.Env = environment(p.Env...)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = dieWithParent()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// The child dies with the thread that started it, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- command.Start()
		_ = command.Wait() // Wait reports the exit code.
	}()
	require.NoError(t, <-started)
	p.command, p.exited = command, exited
}

// environment keeps the developer's own settings away from the programs under test.
func environment(extra ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		prefix, _, _ := strings.Cut(variable, "_")
		return prefix == "RLSD" || prefix == "ETCD" || prefix == "OTEL"
	})
	return append(inherited, extra...)
}

// Running reports whether the program was launched and has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.command != nil
	}
}

// PID is the id of the latest launch.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends a signal, and does not wait for its effect.
func (p *Process) Signal(t testing.TB, signal os.Signal) {
	t.Helper()
	require.NoError(t, p.command.Process.Signal(signal), p.name)
}

// Freeze suspends the program with its connections open.
// It waits until that has happened, since the signal reaches the program's threads one by one.
func (p *Process) Freeze(t testing.TB) {
	t.Helper()
	p.Signal(t, syscall.SIGSTOP)
	WaitFor(t, p.name+" to freeze", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
		return !slices.ContainsFunc(threads, func(thread string) bool {
			status, err := os.ReadFile(thread)
			return err == nil && !strings.Contains(string(status), "(stopped)")
		})
	})
}

// Thaw lets a frozen program go on.
func (p *Process) Thaw(t testing.TB) { p.Signal(t, syscall.SIGCONT) }

// Wait returns the exit code once the program has exited: -1 if by a signal.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	WaitFor(t, p.name+" to exit", func() bool { return !p.Running() })
	return p.command.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop(t testing.TB) int {
	t.Helper()
	p.Signal(t, syscall.SIGTERM)
	return p.Wait(t)
}

// Kill is kill -9, and returns once the program is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = p.command.Process.Kill() // It may have just exited by itself.
		<-p.exited
	}
}

// Logs is the standard output and error of every launch so far.
func (p *Process) Logs() string {
	logs, _ := os.ReadFile(p.logPath) // There is none before the first launch.
	return string(logs)
}

// waitUntil polls, but fails at once if the program exits.
func (p *Process) waitUntil(t testing.TB, state string, done func() bool) {
	t.Helper()
	WaitFor(t, p.name+" to be "+state, func() bool {
		require.True(t, p.Running(), "%s exited before it was %s", p.name, state)
		return done()
	})
}
