package importer_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/admin/sheets/importer"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/test/etcdtest"
)

// BenchmarkLargeSheet times each step for 100,000 accounts, from the file's text to etcd and back.
func BenchmarkLargeSheet(b *testing.B) {
	const accounts = 100_000
	f, perMinute := StartOn(b, etcdtest.Start(b)), 0
	importSheet := func(b *testing.B) *adminv1.ImportResponse {
		b.StopTimer()
		var text strings.Builder
		text.WriteString("account,per_minute,per_hour,per_day,until,note\n")
		for i := range accounts {
			fmt.Fprintf(&text, "account-%d,%d,30000,360000,2099-12-31,order %[1]d\n", i, perMinute)
		}
		b.StartTimer()
		return Must(importText(f, text.String(), fileformat.CSV))
	}
	b.Run("import", func(b *testing.B) {
		for b.Loop() {
			perMinute++
			require.Zero(b, importSheet(b).Unchanged)
		}
	})
	b.Run("import unchanged", func(b *testing.B) {
		for b.Loop() {
			require.EqualValues(b, accounts, importSheet(b).Unchanged)
		}
	})
	for _, format := range []fileformat.Format{fileformat.YAML, fileformat.JSON, fileformat.CSV} {
		b.Run("export "+string(format), func(b *testing.B) {
			for b.Loop() {
				writer := Must(fileformat.NewWriter(io.Discard, format))
				require.NoError(b, importer.ExportParts(f.Ctx, f.Store, false, func(part *adminv1.StreamExportResponse) error { return writer.Add(part.State) }))
				require.NoError(b, writer.Close())
			}
		})
	}
}
