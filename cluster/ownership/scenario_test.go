package ownership

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the indented lines of the scenario files")

// TestScenarios plays each file in testdata. A line is a comment, a command, or
// indented: what the command above it led to. The simulation's checks run throughout.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			script, err := os.ReadFile(file)
			require.NoError(t, err)
			w := newWorld(1, "")
			var played strings.Builder
			for line := range strings.Lines(string(script)) {
				if !strings.HasPrefix(line, "  ") {
					played.WriteString(line)
				}
				if words := strings.Fields(line); len(words) > 0 && line[0] != '#' && line[0] != ' ' {
					for _, result := range append(w.play(t, words[0], words[1:]), w.roleChanges()...) {
						played.WriteString("  " + result + "\n")
					}
				}
			}
			require.NoError(t, w.violation)
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(played.String()), 0o600))
				return
			}
			require.Equal(t, string(script), played.String())
		})
	}
}

func (w *world) play(t *testing.T, command string, arguments []string) (results []string) {
	switch command {
	case "wait":
		duration, err := time.ParseDuration(arguments[0])
		require.NoError(t, err)
		w.wait(duration)
	case "settle":
		w.settle()
	case "etcd":
		w.etcdDown = arguments[0] == "down"
	case "set-clock":
		clockError, err := time.ParseDuration(arguments[1])
		require.NoError(t, err)
		w.at(arguments[0]).clockError = clockError
	case "foreign-member":
		leaves := arguments[1] == "leaves"
		w.putMember(MemberChanged{Member: Member{arguments[0], "foreign"}, Foreign: !leaves, Left: leaves})
	case "owners":
		return []string{w.owners()}
	default:
		for _, address := range arguments {
			w.playOn(t, command, address)
		}
	}
	return nil
}

func (w *world) at(address string) *replica {
	alive := w.alive()
	return alive[slices.IndexFunc(alive, func(r *replica) bool { return r.Address == address })]
}

func (w *world) playOn(t *testing.T, command, address string) {
	if command == "start" {
		w.start(address)
		return
	}
	r := w.at(address)
	do, known := map[string]func(){
		"stop":                 r.stop,
		"kill":                 func() { r.dead, r.excused = true, true },
		"freeze":               func() { r.frozen = true },
		"freeze-when-claiming": func() { r.freezeAs = Claiming },
		"thaw":                 r.thaw,
		"cut-from-etcd":        func() { r.cutFromEtcd = true },
		"cut-from-peers":       func() { r.cutFromPeers, w.split = true, true },
		"reconnect":            func() { r.cutFromEtcd, r.cutFromPeers = false, false },
	}[command]
	require.True(t, known, command)
	do()
}

// owners shows who would admit for each key at this instant, or "-" if nobody would.
func (w *world) owners() string {
	owners := make([]string, keyCount)
	for key := range owners {
		for _, r := range w.runs {
			if r.admits(key) {
				owners[key] += r.Address
			}
		}
		if owners[key] == "" {
			owners[key] = "-"
		}
	}
	return strings.Join(owners, " ")
}

func (w *world) roleChanges() (lines []string) {
	for _, r := range w.runs {
		if len(r.roles) > 0 {
			lines = append(lines, r.Address+": "+strings.Join(r.roles, " "))
		}
		r.roles = nil
	}
	return lines
}
