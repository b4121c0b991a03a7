package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Step is one sh block of a page in the manual.
type Step struct {
	Commands string
	// Output is the text block that follows, if the page shows what the commands print.
	Output string
}

// Walkthrough returns the steps of a page, such as "docs/ai-api.md", with each pair
// of edits replaced. A block that is fenced as bash instead of sh is not a step.
func Walkthrough(t testing.TB, page string, edits ...string) (steps []Step) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(Root(t), page))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	for _, block := range blocks.FindAllStringSubmatch(strings.NewReplacer(edits...).Replace(string(content)), -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			steps = append(steps, Step{Commands: text})
		case "text":
			require.NotEmpty(t, steps, "%s shows output before any command", page)
			steps[len(steps)-1].Output = text
		}
	}
	require.NotEmpty(t, steps)
	return steps
}

// Prints reports whether the output is the one that the page shows. There, "..." stands
// for any text, and any run of blanks and line breaks for any other.
func (s Step) Prints(output string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(s.Output)), `\.\.\.`, ".*")
	return s.Output == "" || regexp.MustCompile("^"+pattern+"$").MatchString(squeeze(output))
}

// Shell is a reader's terminal. Its variables and functions last from one Run to the next.
type Shell struct {
	// Dir is the working directory.
	Dir       string
	variables string
	env       []string
}

// NewShell returns a shell with rlsd on its PATH, and these variables, each NAME=value.
func NewShell(t testing.TB, dir string, env ...string) *Shell {
	path := "PATH=" + filepath.Dir(RlsdBinary(t)) + ":" + os.Getenv("PATH")
	s := &Shell{Dir: dir, variables: filepath.Join(t.TempDir(), "variables"), env: append([]string{path, "no_proxy=*"}, env...)}
	require.NoError(t, os.WriteFile(s.variables, nil, 0o600))
	return s
}

// Run returns what the commands print on standard output. It stops at the first that fails.
func (s *Shell) Run(t testing.TB, commands string) (string, error) {
	script := "set -ae -o pipefail; . \"$0\"\n" + commands + "\n{ export -p; declare -f; } >\"$0\""
	command := exec.CommandContext(t.Context(), "bash", "-c", script, s.variables)
	command.Dir, command.Env = s.Dir, environment(s.env...)
	return output(command)
}

// Follow runs a step, which must succeed and print what the page shows.
func (s *Shell) Follow(t testing.TB, step Step) {
	t.Helper()
	printed, err := s.Run(t, step.Commands)
	require.NoError(t, err)
	require.True(t, step.Prints(printed), "%s\nprinted:\n%s\nbut the page shows:\n%s", step.Commands, printed, step.Output)
}
