package admin

import (
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/server/admin/adminmsg"
)

func TestErrorsNameTheirFields(t *testing.T) {
	f := newFixture(t)
	ctx, call := connect.NewClientContext(t.Context())
	call.RequestHeader().Set("Authorization", "Bearer "+rootToken)
	_, err := adminv1connect.NewAdminServiceClient(f.server.Client(), f.server.URL).Subscribe(ctx, &adminv1.SubscribeRequest{
		Account: "acme", Plan: "gold; until: no", Until: adminmsg.Timestamp(1),
	})
	require.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
	fields := adminmsg.FieldErrors(err)
	require.Len(t, fields, 2)
	require.Contains(t, fields["plan"], "unknown plan")
	require.Contains(t, fields["until"], "not after the start")
}
