package admin

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/backup"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/tiers/store"
)

// methods is the AdminService. Each method reads its request, calls the model
// or the cluster, and converts the answer.
type methods struct {
	webhooks     *webhooks.Notifier
	store        *store.Store
	cluster      *cluster.Cluster
	rules        Rules
	backups      *backup.Service
	etcdProblems func() ([]string, bool)
	now          func() time.Time
}

// writeRequest is what every write's request has.
type writeRequest interface {
	GetReason() string
	GetDryRun() bool
}

func intent(action string, request writeRequest) store.Intent {
	return store.Intent{Action: action, Reason: request.GetReason(), DryRun: request.GetDryRun()}
}

func (m *methods) GetClusterStatus(context.Context, *adminv1.GetClusterStatusRequest) (*adminv1.GetClusterStatusResponse, error) {
	state := m.cluster.Status()
	response := &adminv1.GetClusterStatusResponse{
		EtcdReachable: state.EtcdReachable, EtcdBytes: state.EtcdBytes, EtcdBytesInUse: state.EtcdBytesInUse, EtcdQuotaBytes: state.EtcdQuotaBytes,
		RegisteredAccounts: int64(m.store.Accounts()),
	}
	if m.etcdProblems != nil {
		response.EtcdProblems, response.EtcdAlarm = m.etcdProblems()
	}
	response.Damaged = m.store.Damaged()
	for _, member := range state.Members {
		response.Members = append(response.Members, &adminv1.Member{
			Id: member.ID, Address: member.Address, Version: member.Version, State: member.State, Self: member.Self,
			Share: member.Share, Lag: durationpb.New(member.Lag), Started: timestamppb.New(member.Started),
		})
	}
	return response, nil
}
