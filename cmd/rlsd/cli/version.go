package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
)

// buildVersion is the release's version, else what the Go toolchain recorded.
func buildVersion(release string) string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand(version string) *cobra.Command {
	var out kit.Output
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  rlsd version\n  rlsd version -o json",
		Args:    kit.ArgsFromUse,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			result := map[string]string{"version": version, "go": runtime.Version(), "platform": platform}
			return out.Print(result, func(t *kit.Table) {
				t.Line("rlsd %s (%s, %s)", version, runtime.Version(), platform)
			})
		},
	}
	out.Bind(cmd)
	return cmd
}
