package importexport

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/tuning"
	"example.com/rlsd/server/admin/sheets/fileformat"
)

func newExportCommand() *cobra.Command {
	var c kit.AdminClient
	var withoutSecrets bool
	format := kit.Choice{Value: "yaml", Allowed: []string{"yaml", "json", "csv"}}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write plans, accounts, contracts and keys to standard output",
		Long: `Write the stored state to standard output. The same state gives the same bytes.

YAML and JSON hold the settings, plans, rules and accounts, with the hashes of keys and tokens, and
need the admin role. CSV has a row for each subscription, contract and top-up, to edit and import again.
Usage and the audit trail are in neither: rlsd backup saves those too.`,
		Example: "  rlsd export > backup.yaml\n  rlsd export -o csv > contracts.csv\n  rlsd export -o json --without-secrets",
	}
	c.Command(cmd, func(ctx context.Context, _ []string) error {
		// The encoders leave much garbage and keep little, so it pays to collect less often.
		tuning.CollectLazily()
		format := fileformat.Format(format.Value)
		damaged, err := export(ctx, &c, format, withoutSecrets || format == fileformat.CSV)
		if err != nil {
			return err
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

// export writes each part as it arrives. If the connection breaks, what was
// written lacks its end, so that an import refuses it.
func export(ctx context.Context, c *kit.AdminClient, format fileformat.Format, withoutSecrets bool) (damaged []string, err error) {
	writer, err := fileformat.NewWriter(c.Cmd.OutOrStdout(), format)
	if err != nil {
		return nil, err
	}
	if err := c.CheckAccess(ctx); err != nil {
		return nil, err
	}
	stream, err := c.StreamExport(ctx, &adminv1.StreamExportRequest{WithoutSecrets: withoutSecrets})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for err == nil && stream.Receive() {
		damaged = append(damaged, stream.Msg().GetDamaged()...)
		err = writer.Add(stream.Msg().GetState())
	}
	if stream.Err() != nil {
		return nil, stream.Err()
	}
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the export: %w", err)
	}
	return damaged, nil
}
