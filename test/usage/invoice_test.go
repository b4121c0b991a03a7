package usage_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func stamp(t *testing.T, text string) *timestamppb.Timestamp { return timestamppb.New(at(t, text)) }

func exported(t *testing.T, replica *harness.Rlsd, request *adminv1.ExportUsageHistoryRequest) string {
	stream, err := replica.Admin().ExportUsageHistory(t.Context(), request)
	require.NoError(t, err)
	defer stream.Close()
	var csv strings.Builder
	for stream.Receive() {
		csv.Write(stream.Msg().GetCsv())
	}
	require.NoError(t, stream.Err())
	return csv.String()
}
