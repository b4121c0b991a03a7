package merge_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	. "example.com/rlsd/internal/admintest"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/tiers"
)

func restore(f *Fixture, backup *adminv1.State) [3]int32 {
	response := Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: backup}))
	if len(response.Problems) > 0 {
		panic(response.Problems[0].Message)
	}
	return tally(response)
}

func TestOldBackupLeavesTokensRevoked(t *testing.T) {
	f := Start(t)
	create := func(name string) string {
		return Must(f.CreateToken(f.Ctx, &adminv1.CreateTokenRequest{Name: name, Role: adminv1.Role_ROLE_ADMIN})).Secret
	}
	left, leaked := create("left"), create("billing")
	old := f.Exported()
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "left"}))
	Must(f.RevokeToken(f.Ctx, &adminv1.RevokeTokenRequest{Name: "billing"}))
	rotated := create("billing")
	recent := f.Exported()

	for _, backups := range [][]*adminv1.State{{recent}, {recent, old}, {old, recent}} {
		restored := StartOn(t, etcdtest.Start(t))
		for _, backup := range backups {
			restore(restored, backup)
		}
		RequireSame(t, recent, restored.Exported())
		require.Equal(t, [3]int32{0, 0, 8}, restore(restored, recent))
	}
	require.Equal(t, [3]int32{0, 0, 7}, restore(f, old))
	for secret, want := range map[string]bool{left: false, leaked: false, rotated: true} {
		_, works := f.Identify(secret)
		require.Equal(t, want, works)
	}
	require.Len(t, Must(f.ListTokens(f.Ctx, &adminv1.ListTokensRequest{})).Tokens, 1)
	require.Equal(t, []string{"~ token billing: admin -> admin revoked at 2027-03-01T12:00:00Z"},
		f.Entries(&adminv1.ListAuditRequest{Action: "token.revoke"})[0].Changes)

	hash := tiers.HashSecret(left)
	Must(f.Etcd.Txn(f.Ctx).Then(clientv3.OpPut("/rlsd/tiers/revoked-tokens/"+hex.EncodeToString(hash[:]), "edited by hand"), f.Mirror().Touch()).Commit())
	require.Equal(t, [3]int32{0, 0, 7}, restore(f, old), "a damaged record of a revocation still counts")
}

func TestOldBackupDoesNotMakeACustomerADayPass(t *testing.T) {
	f := Start(t)
	account := Must(f.StartDayPass(f.Ctx, &adminv1.StartDayPassRequest{})).Account
	old := f.Exported()
	f.Sign(account, 500, nil, nil)
	f.Advance(2 * Day)
	restore(f, old)
	require.NoError(t, f.RemoveEndedPasses(f.Ctx))
	require.EqualValues(t, 500, f.PerMinute(account))
}
