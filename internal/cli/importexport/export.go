package importexport

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/cli/kit"
	"example.com/rlsd/tiers/transfer"
)

func newExportCommand() *cobra.Command {
	var c kit.AdminClient
	var withoutSecrets bool
	format := kit.Choice{Value: "yaml", Allowed: []string{"yaml", "json", "csv"}}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write plans, accounts, contracts and keys to standard output",
		Long: `Write the stored state to standard output. The same state gives the same bytes.

YAML and JSON are a backup, with the hashes of keys and tokens, and need the admin role. CSV has a
row for each subscription and contract. Usage and the audit trail are in neither.`,
		Example: "  rlsd export > backup.yaml\n  rlsd export -o csv > contracts.csv\n  rlsd export -o json --without-secrets",
	}
	c.Command(cmd, func(ctx context.Context, _ []string) error {
		format := transfer.Format(format.Value)
		state, damaged, err := fetchState(ctx, &c, withoutSecrets || format == transfer.CSV)
		if err != nil {
			return err
		}
		if err := transfer.Write(cmd.OutOrStdout(), state, format); err != nil {
			return fmt.Errorf("cannot write the export: %w", err)
		}
		// A backup job must notice that its file has gaps.
		if len(damaged) > 0 {
			return fmt.Errorf("the export lacks these damaged records; delete them, then import them from an earlier backup: %s", strings.Join(damaged, ", "))
		}
		return nil
	})
	c.BindServer(cmd)
	format.Bind(cmd, "output", "o", "the file's `format`")
	// Import calls it --format, so export answers to that too.
	cmd.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "format" {
			return "output"
		}
		return pflag.NormalizedName(name)
	})
	cmd.Flags().BoolVar(&withoutSecrets, "without-secrets", false, "leave out keys and tokens, so that any role may export; this is no backup")
	return cmd
}

// fetchState gets everything before anything is written, so that a broken
// connection leaves no file that looks like a whole backup.
func fetchState(ctx context.Context, c *kit.AdminClient, withoutSecrets bool) (state *adminv1.State, damaged []string, err error) {
	if err := c.Probe(ctx); err != nil {
		return nil, nil, err
	}
	stream, err := c.StreamExport(ctx, &adminv1.StreamExportRequest{WithoutSecrets: withoutSecrets})
	if err != nil {
		return nil, nil, err
	}
	defer stream.Close()
	for stream.Receive() {
		part := stream.Msg()
		damaged = append(damaged, part.GetDamaged()...)
		if state == nil {
			state = part.GetState()
		} else {
			state.Accounts = append(state.Accounts, part.GetState().GetAccounts()...)
		}
	}
	return state, damaged, stream.Err()
}
