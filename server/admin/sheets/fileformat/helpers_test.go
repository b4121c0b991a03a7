package fileformat

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func mustRead(t require.TestingT, text string, options Options) *File {
	file, err := Read(strings.NewReader(text), options)
	require.NoError(t, err)
	require.Empty(t, file.Faults)
	return file
}

// faultsIn gives a file's faults, whether or not they stop the reading.
func faultsIn(t *testing.T, text string, options Options) string {
	t.Helper()
	file, err := Read(strings.NewReader(text), options)
	if err != nil {
		return err.Error()
	}
	require.NotEmpty(t, file.Faults)
	return file.Faults.Error()
}

func written(t require.TestingT, state *adminv1.State, format Format) string {
	// Only a file that was read has lines, and dates beside its times. An export has none.
	state = proto.CloneOf(state)
	require.NoError(t, protorange.Range(state.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			for _, name := range []protoreflect.Name{lineField, "from_date", "until_date"} {
				if field := message.Descriptor().Fields().ByName(name); field != nil {
					message.Clear(field)
				}
			}
		}
		return nil
	}))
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
