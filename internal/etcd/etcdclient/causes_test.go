package etcdclient

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
)

func TestEtcdsRefusalsAreExplainedOnce(t *testing.T) {
	var out strings.Builder
	causes := &connectionCauses{log: slog.New(slog.NewTextHandler(&out, nil))}
	call := func(method string, answer error) {
		err := causes.intercept(t.Context(), method, nil, nil, nil, func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
			return answer
		})
		require.Equal(t, answer, err)
	}
	const outages = 2
	for range outages {
		for range 10 {
			call(etcdserverpb.Auth_Authenticate_FullMethodName, rpctypes.ErrGRPCAuthFailed)
		}
		call(etcdserverpb.KV_Range_FullMethodName, nil)
	}
	require.Equal(t, outages, strings.Count(out.String(), "invalid user ID or password"))
}
