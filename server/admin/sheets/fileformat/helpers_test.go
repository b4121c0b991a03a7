package fileformat

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func mustRead(t require.TestingT, text string, options Options) *File {
	file, err := Read(strings.NewReader(text), options)
	require.NoError(t, err)
	require.Empty(t, file.Problems)
	return file
}

// problemsIn gives a file's faults, whether or not they stop the reading.
func problemsIn(t *testing.T, text string, options Options) string {
	t.Helper()
	file, err := Read(strings.NewReader(text), options)
	if err != nil {
		return err.Error()
	}
	require.NotEmpty(t, file.Problems)
	return file.Problems.Error()
}

func written(t require.TestingT, state *adminv1.State, format Format) string {
	var out strings.Builder
	write(t, &out, state, format)
	return out.String()
}

func write(t require.TestingT, out io.Writer, state *adminv1.State, format Format) {
	writer, err := NewWriter(out, format)
	require.NoError(t, err)
	require.NoError(t, writer.Add(state))
	require.NoError(t, writer.Close())
}
