package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/cmd/rlsd/cli/kit"
)

const (
	referencePath    = "../../../docs/cli.md"
	referenceCommand = "go test ./cmd/rlsd/cli -run TestReference -update"
)

var updateReference = flag.Bool("update", false, "write docs/cli.md from the command tree")

const referenceIntro = `# Command line

<!-- Generated from the command tree by: ` + referenceCommand + ` -->

- Every flag has a variable: ´--data-dir´ is ´RLSD_DATA_DIR´. The flag wins, and an empty variable counts as unset.
- Results go to standard output, as a table or with ´-o json´ as the [admin API](admin-api.md) gives them. Remarks and
  errors go to standard error, and a failure exits 1.
- Times are printed in UTC. An end is the first moment not included: ´--until 2030-12-31´ shows as ´2031-01-01T00:00:00Z´.
- ´rlsd completion bash|zsh|fish|powershell´ prints a completion script, which also completes accounts, plans, contracts
  and tokens. For the current bash: ´source <(rlsd completion bash)´.

## Reaching a server

The management commands use the admin port, and need a token. They take the first of these that is set:

1. The file that ´--admin-token-file´ names.
2. ´RLSD_ADMIN_TOKEN´.
3. The file that ´RLSD_ADMIN_TOKEN_FILE´ names.
4. The file ´admin-token´ that ´rlsd serve´ creates in its ´--data-dir´. This one is only ever sent to a loopback address.

No token goes to another host without TLS, unless you give ´--allow-plaintext´. TLS is used when the address starts with ´https://´,
or has no scheme and a ´--tls-´ flag is set.

`

func TestReferenceIsCurrent(t *testing.T) {
	// Keeps the writer's home directory out of the defaults.
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("HOME", "~")
	want := reference(newRootCommand("devel", nil, nil))
	if *updateReference {
		require.NoError(t, os.WriteFile(referencePath, []byte(want), 0o644))
	}
	got, err := os.ReadFile(referencePath)
	require.NoError(t, err)
	require.Equal(t, want, string(got), "docs/cli.md is stale; run: "+referenceCommand)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range runnableCommands(newRootCommand("devel", nil, nil)) {
		require.Contains(t, cmd.Example, cmd.CommandPath())
		for line := range strings.Lines(cmd.Example) {
			_, call, found := strings.Cut(line, cmd.CommandPath()+" ")
			call, _, _ = strings.Cut(call, "|")
			for word := range strings.FieldsSeq(call) {
				if name, isFlag := strings.CutPrefix(word, "--"); found && isFlag {
					name, _, _ = strings.Cut(name, "=")
					require.NotNil(t, cmd.Flag(name), "%s has no --%s", cmd.CommandPath(), name)
				}
			}
		}
	}
}

func runnableCommands(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	var all []*cobra.Command
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(all, runnableCommands(child)...)
		}
	}
	return all
}

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(referenceIntro, "´", "`"))
	var client kit.AdminClient
	shared := &cobra.Command{}
	client.Standalone(shared)
	page.WriteString(flagTable(shared, &cobra.Command{}))

	page.WriteString("## Commands\n\n| Command | What it does |\n| --- | --- |\n")
	for _, cmd := range runnableCommands(root) {
		fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
	}
	page.WriteString("\n")
	for _, cmd := range runnableCommands(root) {
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		fmt.Fprintf(&page, "### %s\n\n`%s %s`\n\n%s\n\n", cmd.CommandPath(), cmd.Parent().CommandPath(), cmd.Use, about)
		if cmd.Flag("server") != nil {
			page.WriteString(flagTable(cmd, shared))
		} else {
			page.WriteString(flagTable(cmd, &cobra.Command{}))
		}
		fmt.Fprintf(&page, "```sh%s\n```\n\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
	}
	return strings.TrimSuffix(page.String(), "\n")
}

// flagTable lists a command's flags, but for those that it has in common with except.
func flagTable(cmd, except *cobra.Command) string {
	var rows strings.Builder
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if common := except.Flag(f.Name); f.Hidden || (common != nil && common.Usage == f.Usage) {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if f.DefValue != "" && f.DefValue != "false" && f.DefValue != "[]" {
			usage += " (default `" + f.DefValue + "`)"
		}
		fmt.Fprintf(&rows, "| `%s` | %s |\n", name, strings.ReplaceAll(usage, "|", `\|`))
	})
	if rows.Len() == 0 {
		return ""
	}
	return "| Flag | Meaning |\n| --- | --- |\n" + rows.String() + "\n"
}
