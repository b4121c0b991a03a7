package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is stamped into releases with -ldflags "-X main.version=v1.2.3".
var version string

// buildVersion is the release's version, else what the Go toolchain recorded.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  rlsd version\n  rlsd version -o json",
		Args:    argsFromUse,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			result := map[string]string{"version": buildVersion(), "go": runtime.Version(), "platform": platform}
			return out.print(result, func(t *table) {
				t.line("rlsd %s (%s, %s)", buildVersion(), runtime.Version(), platform)
			})
		},
	}
	out.bind(cmd)
	return cmd
}
