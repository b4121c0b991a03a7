package admin

import (
	"context"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// methods is the AdminService: the store's own methods, and those that need the
// cluster, a stream or the caller.
type methods struct {
	*tiers.Store
	cluster *cluster.Cluster
	now     func() time.Time
}

func (m *methods) WhoAmI(ctx context.Context, _ *adminv1.WhoAmIRequest) (*adminv1.WhoAmIResponse, error) {
	caller := tiers.CallerOf(ctx)
	return &adminv1.WhoAmIResponse{Name: caller.Name, Role: caller.Role}, nil
}

func (m *methods) StreamImport(ctx context.Context, request *adminv1.StreamImportRequest, stream *connect.ServerStream[adminv1.StreamImportResponse]) error {
	report := &adminv1.StreamImportResponse{}
	result, err := m.ImportWithProgress(ctx, request.Import, func(done, total int) error {
		report.Done, report.Total = int32(done), int32(total)
		return stream.Send(report)
	})
	if err != nil {
		return err
	}
	report.Result = result
	return stream.Send(report)
}

func (m *methods) StreamExport(ctx context.Context, request *adminv1.StreamExportRequest, stream *connect.ServerStream[adminv1.StreamExportResponse]) error {
	return m.ExportParts(ctx, request.WithoutSecrets, stream.Send)
}

func (m *methods) GetClusterStatus(context.Context, *adminv1.GetClusterStatusRequest) (*adminv1.GetClusterStatusResponse, error) {
	state := m.cluster.Status()
	response := &adminv1.GetClusterStatusResponse{
		EtcdReachable: state.EtcdReachable, EtcdBytes: state.EtcdBytes, EtcdBytesInUse: state.EtcdBytesInUse, EtcdQuotaBytes: state.EtcdQuotaBytes,
		RegisteredAccounts: int64(m.Accounts()),
	}
	response.Damaged = m.Damaged()
	for _, member := range state.Members {
		response.Members = append(response.Members, &adminv1.Member{
			Id: member.ID, Address: member.Address, Version: member.Version, State: member.State, Self: member.Self,
			Share: member.Share, Lag: durationpb.New(member.Lag), Started: timestamppb.New(member.Started),
		})
	}
	return response, nil
}
