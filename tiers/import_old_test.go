package tiers

import (
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
)

func (f *fixture) restore(backup *adminv1.State) [3]int32 {
	response := must(f.Import(f.ctx, &adminv1.ImportRequest{State: backup}))
	require.Empty(f.t, response.Problems)
	return tally(response)
}

func TestOldBackupLeavesTokensRevoked(t *testing.T) {
	f := newFixture(t)
	create := func(name string) string {
		return must(f.CreateToken(f.ctx, &adminv1.CreateTokenRequest{Name: name, Role: adminv1.Role_ROLE_ADMIN})).Secret
	}
	left, leaked := create("left"), create("billing")
	old := f.export()
	must(f.RevokeToken(f.ctx, &adminv1.RevokeTokenRequest{Name: "left"}))
	must(f.RevokeToken(f.ctx, &adminv1.RevokeTokenRequest{Name: "billing"}))
	rotated := create("billing")
	recent := f.export()

	for _, backups := range [][]*adminv1.State{{recent}, {recent, old}, {old, recent}} {
		restored := startOn(t, etcdtest.Start(t))
		for _, backup := range backups {
			restored.restore(backup)
		}
		requireSame(t, recent, restored.export())
		require.Equal(t, [3]int32{0, 0, 8}, restored.restore(recent))
	}
	require.Equal(t, [3]int32{0, 0, 7}, f.restore(old))
	for secret, want := range map[string]bool{left: false, leaked: false, rotated: true} {
		_, works := f.Identify(secret)
		require.Equal(t, want, works)
	}
	require.Len(t, must(f.ListTokens(f.ctx, &adminv1.ListTokensRequest{})).Tokens, 1)
	require.Equal(t, []string{"~ token billing: admin -> admin revoked at 2027-03-01T12:00:00Z"},
		f.audit(&adminv1.ListAuditRequest{Action: "token.revoke"})[0].Changes)

	hash := hashSecret(left)
	must(f.etcd.Txn(f.ctx).Then(clientv3.OpPut(revokedKey(hash[:]), "edited by hand"), f.mirror.Touch()).Commit())
	require.Equal(t, [3]int32{0, 0, 7}, f.restore(old), "a damaged record of a revocation still counts")
}

func TestOldBackupDoesNotMakeACustomerADayPass(t *testing.T) {
	f := newFixture(t)
	account := must(f.StartDayPass(f.ctx, &adminv1.StartDayPassRequest{})).Account
	old := f.export()
	f.addContract(account, 500, nil, nil)
	f.advance(2 * day)
	f.restore(old)
	require.NoError(t, f.removeEndedPasses(f.ctx))
	require.EqualValues(t, 500, f.perMinute(account))
}
