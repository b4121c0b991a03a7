package kit

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestStoredTextCannotSteerTheTerminal(t *testing.T) {
	const note = "ü\x1b[2J\r\n\t\x7f\u009b\u202e"
	printed := func(format string) string {
		var text strings.Builder
		var out Output
		out.Bind(&cobra.Command{})
		out.Cmd.SetOut(&text)
		require.NoError(t, out.format.Set(format))
		require.NoError(t, out.Print(&adminv1.Key{Note: note}, func(t *Table) { t.Row(note, "next") }))
		return text.String()
	}
	require.Equal(t, `ü\x1b[2J\r\n\t\x7f\u009b\u202e  next`+"\n", printed("table"))

	var key struct{ Note string }
	require.NoError(t, json.Unmarshal([]byte(printed("json")), &key))
	require.Equal(t, note, key.Note)
	require.False(t, strings.ContainsAny(printed("json"), "\x1b\r\t\x7f\u009b\u202e"))
}
