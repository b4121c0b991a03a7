package ops_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

// storedState is all that one release left in etcd. The files in testdata/stored
// are never edited: a change that fails on one would fail on users' data.
type storedState struct {
	// Now is the moment of the copy, at which it is opened again.
	Now time.Time `json:"now"`
	// Secrets were issued for this file alone.
	Key     string `json:"api_key"`
	PassKey string `json:"day_pass_key"`
	Token   string `json:"viewer_token"`

	RevokedKey   string `json:"revoked_api_key"`
	RevokedToken string `json:"revoked_token"`

	Values map[string][]byte `json:"values"`
}

const membersPrefix = "/rlsd/cluster/members/"

func storedStatePath(format int) string { return fmt.Sprintf("testdata/stored/format-%d.json", format) }

func readStoredState(t *testing.T, format int) (state storedState) {
	require.NoError(t, json.Unmarshal([]byte(readFile(t, storedStatePath(format))), &state))
	return state
}

// stateOfFormat is the stored state of a released format. The present format has no
// file until it is released, and until then this release writes the state afresh.
func stateOfFormat(t *testing.T, format int) storedState {
	if format == record.Version && !isReleased(format) {
		return writeState(t)
	}
	return readStoredState(t, format)
}

func isReleased(format int) bool {
	_, err := os.Stat(storedStatePath(format))
	return err == nil
}

// putInto leaves out the members, whose leases have ended.
func (s storedState) putInto(t *testing.T, etcd *clientv3.Client) {
	var puts []clientv3.Op
	for key, value := range s.Values {
		if !strings.HasPrefix(key, membersPrefix) {
			puts = append(puts, clientv3.OpPut(key, string(value)))
		}
	}
	_, err := etcd.Txn(t.Context()).Then(puts...).Commit()
	require.NoError(t, err)
}

func TestStoredStateOfEveryFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= record.Version; format++ {
		t.Run(filepath.Base(storedStatePath(format)), func(t *testing.T) {
			state, etcd := stateOfFormat(t, format), harness.StartEtcd(t, 1)
			state.putInto(t, etcd.Client(t))
			replica := state.requireOpensWhole(t, etcd)
			if format >= 2 {
				requireRecordsOfFormat2(t, replica)
			}
			if format >= 3 {
				requireRecordsOfFormat3(t, replica)
			}
		})
	}
}

func (s storedState) requireOpensWhole(t *testing.T, etcd *harness.Etcd) *harness.Rlsd {
	replica, _ := replicatest.Start(t, etcd, func() time.Time { return s.Now })
	require.Zero(t, replica.Metric(t, "rlsd_damaged_tier_records")+replica.Metric(t, "rlsd_damaged_cluster_records_total"))
	s.requireLimits(t, replica)
	s.requireSecrets(t, replica)
	requireAuditTrail(t, replica)
	requireUsage(t, replica)
	return replica
}

func (s storedState) requireLimits(t *testing.T, replica *harness.Rlsd) {
	const day = 24 * time.Hour
	for _, want := range []struct {
		account string
		after   time.Duration
		limits  string
	}{
		{"acme", 0, "900 unlimited 500000"},
		{"acme", 2 * day, "100 5000 50000"},
		{"acme", 400 * day, "50 3000 36000"},
		{"müller & söhne/1", 0, "20 200 2000"},
		{"müller & söhne/1", 15 * day, "10 600 7200"},
	} {
		response, err := replica.Admin().GetAccount(t.Context(), &adminv1.GetAccountRequest{Account: want.account, At: timestamppb.New(s.Now.Add(want.after))})
		require.NoError(t, err)
		inForce := response.GetView().GetInForce()
		limits := inForce.GetLimits()
		got := []string{adminmsg.FormatAmount(limits.GetPerMinute()), adminmsg.FormatAmount(limits.GetPerHour()), adminmsg.FormatAmount(limits.GetPerDay())}
		require.Equal(t, want.limits, strings.Join(got, " "), want)
		require.True(t, inForce.GetShadow(), "the service-wide switch")
	}
}

func (s storedState) requireSecrets(t *testing.T, replica *harness.Rlsd) {
	require.True(t, keyWorks(t, replica, s.Key))
	require.True(t, keyWorks(t, replica, s.PassKey))
	require.False(t, keyWorks(t, replica, s.RevokedKey))
	caller, err := replica.AdminAs(s.Token).WhoAmI(t.Context(), &adminv1.WhoAmIRequest{})
	require.NoError(t, err)
	require.Equal(t, "support", caller.GetName())
	require.Equal(t, viewer, caller.GetRole())
	_, err = replica.AdminAs(s.RevokedToken).WhoAmI(t.Context(), &adminv1.WhoAmIRequest{})
	require.ErrorContains(t, err, "revoked")
}

func requireAuditTrail(t *testing.T, replica *harness.Rlsd) {
	audit, err := replica.Admin().ListAudit(t.Context(), &adminv1.ListAuditRequest{Account: "acme"})
	require.NoError(t, err)
	var reasons []string
	for _, entry := range audit.GetEntries() {
		require.Equal(t, "root", entry.GetActor())
		require.NotEmpty(t, entry.GetChanges())
		reasons = append(reasons, entry.GetReason())
	}
	require.Equal(t, "first key, launch week, signed, signed up", strings.Join(reasons, ", "))
}

func requireUsage(t *testing.T, replica *harness.Rlsd) {
	used := func(account string) [3]int64 {
		response, err := replica.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: account})
		require.NoError(t, err)
		counts := response.GetUsage().GetUsed()
		return [3]int64{counts.GetMinute(), counts.GetHour(), counts.GetDay()}
	}
	for account, want := range map[string][3]int64{"acme": {5, 25, 325}, "never-registered": {9, 9, 9}, "müller & söhne/1": {0, 0, 7}} {
		require.Equal(t, want, used(account), account)
	}
	replica.Hit(t, "never-registered")
	require.Equal(t, [3]int64{10, 10, 10}, used("never-registered"))
}
