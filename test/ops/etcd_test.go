package ops_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/test/harness"
)

const etcdPassword = "the password of rlsd in etcd"

// grantLeastPrivilege does what docs/security.md does with etcdctl.
func grantLeastPrivilege(t *testing.T, client *clientv3.Client) {
	must := func(_ any, err error) { require.NoError(t, err) }
	ctx := t.Context()
	must(client.RoleAdd(ctx, "rlsd"))
	must(client.RoleGrantPermission(ctx, "rlsd", "/rlsd/", clientv3.GetPrefixRangeEnd("/rlsd/"), clientv3.PermissionType(clientv3.PermReadWrite)))
	must(client.UserAdd(ctx, "rlsd", etcdPassword))
	must(client.UserGrantRole(ctx, "rlsd", "rlsd"))
	must(client.UserAdd(ctx, "root", "root's password"))
	must(client.UserGrantRole(ctx, "root", "root"))
	must(client.AuthEnable(ctx))
}

func TestEtcdWithMutualTLSAndALeastPrivilegeUser(t *testing.T) {
	t.Parallel()
	harness.AvoidMidnight(time.Minute)
	authority, stranger := newAuthority(t), newAuthority(t)
	server, own, wrong := authority.issue(t, "127.0.0.1"), authority.issue(t, "nobody"), stranger.issue(t, "rlsd")
	etcd := harness.NewEtcd(t, 1, "--bcrypt-cost", "4", "--cert-file", server.cert, "--key-file", server.key, "--trusted-ca-file", authority.cert)
	// The plain address remains, for the harness alone.
	member, secure := etcd.Members[0], harness.FreeAddress(t)
	member.Args = append(member.Args, "--listen-client-urls", "http://"+member.Address+",https://"+secure)
	etcd.Start(t)
	grantLeastPrivilege(t, etcd.Client(t))
	etcd.Kill()

	launch := func(flags ...string) *harness.Rlsd {
		replica := harness.NewRlsd(t, harness.RlsdOptions{Etcd: []string{secure}, Flags: patientPeers(append([]string{
			"--etcd-ca", authority.cert, "--etcd-cert", own.cert, "--etcd-key", own.key, "--etcd-compact=false",
			"--etcd-user", "rlsd", "--etcd-password-file", writeFile(t, etcdPassword+"\n"), "--log-level", "debug",
		}, flags...)...)})
		replica.Launch(t)
		return replica
	}
	a, b := launch(), launch()
	refused := map[string]*harness.Rlsd{
		"invalid user ID or password": launch("--etcd-password-file", writeFile(t, "a guess")),
		"signed by unknown authority": launch("--etcd-ca", stranger.cert),
		"certificate required":        launch("--etcd-cert", wrong.cert, "--etcd-key", wrong.key),
	}
	waitForLog(t, a, "connection refused")
	require.False(t, a.Ready())
	require.Zero(t, a.Metric(t, "rlsd_ready"))

	etcd.Start(t)
	a.WaitReady(t)
	b.WaitReady(t)
	waitForOwners(t, a, b)
	for cause, replica := range refused {
		waitForLog(t, replica, cause)
		require.False(t, replica.Ready(), cause)
		require.Zero(t, replica.Stop(t), cause)
	}

	// A restart of etcd forgets every login.
	etcd.Kill()
	etcd.Start(t)
	harness.WaitFor(t, "writes to work again", func() bool { return a.Command(t, "account", "subscribe", "acme", "listings", "growth").Run() == nil })
	limitAcme(t, a, "10")
	harness.WaitFor(t, "the watch to work again", func() bool { return strings.Contains(b.Run(t, "contract", "list"), "acme") })
	harness.WaitFor(t, "both to own again", func() bool { return a.Metric(t, "rlsd_cluster_owning")+b.Metric(t, "rlsd_cluster_owning") == 2 })
	require.Equal(t, 4, admitted(t, "acme", 4, a, b))
	require.Zero(t, a.Stop(t))
	require.Zero(t, b.Stop(t))
	a.Start(t)
	require.Equal(t, 6, admitted(t, "acme", 10, a))
	harness.WaitFor(t, "etcd's size to be known", func() bool { return a.Metric(t, "rlsd_etcd_size_bytes") > 0 })
	require.NotContains(t, a.Logs()+b.Logs(), "permission denied")
	require.NotContains(t, a.Logs(), etcdPassword)
}
