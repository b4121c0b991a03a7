package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// lagIsAProblem is far beyond the usual lag of a quarter of a second, so that a busy moment fails no script.
const lagIsAProblem = 5 * time.Second

// EtcdState is what is wrong with etcd, as far as one replica can tell.
type EtcdState struct {
	// Refusals say why changes are refused although etcd answers.
	Refusals []string
	// Alarm is etcd's NOSPACE alarm.
	Alarm bool
	// UsageInMemory says that the journal has paused to leave space in etcd.
	UsageInMemory bool
	// FailingMembers are the addresses of the members that are down or cut off.
	FailingMembers []string
}

func (m *methods) GetClusterStatus(context.Context, *adminv1.GetClusterStatusRequest) (*adminv1.GetClusterStatusResponse, error) {
	state := m.cluster.Status()
	var etcd EtcdState
	if m.etcdState != nil {
		etcd = m.etcdState()
	}
	response := &adminv1.GetClusterStatusResponse{
		EtcdReachable: state.EtcdReachable, EtcdBytes: state.EtcdBytes, EtcdBytesInUse: state.EtcdBytesInUse, EtcdQuotaBytes: state.EtcdQuotaBytes,
		EtcdProblems: etcd.Refusals, EtcdAlarm: etcd.Alarm, RegisteredAccounts: int64(m.store.Accounts()), Damaged: m.store.Damaged(),
		Problems: storageProblems(state, etcd),
	}
	for _, member := range state.Members {
		message := &adminv1.Member{
			Id: member.ID, Address: member.Address, Version: member.Version, State: member.State, Self: member.Self,
			Share: member.Share, Lag: durationpb.New(member.Lag), Started: timestamppb.New(member.Started),
		}
		if member.ClockError != 0 {
			message.ClockError = durationpb.New(member.ClockError)
		}
		response.Members = append(response.Members, message)
		response.Problems = append(response.Problems, memberProblems(member, state)...)
	}
	for _, address := range state.Foreign {
		response.Problems = append(response.Problems, fmt.Sprintf(
			"the replica at %s speaks another version of the peer protocol, so this one answers no calls; run one release on all replicas", address))
	}
	if len(response.Damaged) > 0 {
		response.Problems = append(response.Problems, "etcd holds damaged records, which count as absent; delete them, and import them from an export")
	}
	return response, nil
}

func storageProblems(state cluster.Status, etcd EtcdState) []string {
	problems := slices.Clone(etcd.Refusals)
	if !state.EtcdReachable && len(problems) == 0 {
		problems = append(problems, "etcd is down or has lost its quorum, so changes fail and new usage is only in memory; "+
			"limits are still enforced, so keep the replicas running and repair etcd")
	}
	for _, address := range etcd.FailingMembers {
		problems = append(problems, fmt.Sprintf("etcd's member at %s is down or cut off from its peers; repair or replace it", address))
	}
	if etcd.UsageInMemory {
		problems = append(problems, "new usage is only in memory, and a crash would lose it, because etcd or its disk is nearly full; free space, or raise etcd's quota")
	} else if state.EtcdReachable && state.UnwrittenFor > lagIsAProblem {
		problems = append(problems, fmt.Sprintf("this replica's usage of the last %v is not all in etcd, and a crash would lose it; see its log", state.UnwrittenFor.Round(time.Second)))
	}
	return problems
}

func memberProblems(member cluster.MemberStatus, state cluster.Status) (problems []string) {
	switch {
	case member.State == "unreachable":
		problems = append(problems, fmt.Sprintf("the replica at %s does not answer; start it again, or check the network", member.Address))
	case member.ClockError != 0:
		problems = append(problems, clockProblem(member))
	case member.State == "standby":
		problems = append(problems, fmt.Sprintf("the replica at %s is on standby, because it cannot use etcd; see its log", member.Address))
	case member.Lag > lagIsAProblem && state.EtcdReachable:
		problems = append(problems, fmt.Sprintf("the replica at %s is %v behind the others; see its log", member.Address, member.Lag.Round(time.Second)))
	}
	return problems
}

func clockProblem(member cluster.MemberStatus) string {
	direction, consequence := "ahead of", ""
	if member.ClockError < 0 {
		direction = "behind"
	}
	if member.State == "standby" {
		consequence = ", so it owns nothing"
	}
	return fmt.Sprintf("the clock of the replica at %s is %v %s the others'%s; set the clocks right",
		member.Address, member.ClockError.Abs().Round(time.Second), direction, consequence)
}
