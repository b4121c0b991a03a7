package cli

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

// TestScriptOnThreeReplicas runs the real commands against a cluster whose clock the script moves.
func TestScriptOnThreeReplicas(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	setClock := func(to time.Time) { ahead.Store(int64(time.Until(to))) }
	setClock(time.Date(2087, 1, 4, 3, 0, 0, 0, time.UTC))
	etcd, replicas := harness.StartEtcd(t, 1), map[string]*harness.Rlsd{}
	for _, name := range []string{"a", "b", "c"} {
		replicas[name], _ = replicatest.Start(t, etcd, func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) })
	}
	for _, replica := range replicas {
		harness.WaitFor(t, "every replica to own", func() bool {
			status, _ := replica.Admin().GetClusterStatus(t.Context(), &adminv1.GetClusterStatusRequest{})
			return len(slices.DeleteFunc(status.GetMembers(), func(m *adminv1.Member) bool { return m.State != "owning" })) == len(replicas)
		})
	}
	binary := harness.RlsdBinary(t)
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/three_replicas.txtar"},
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("RLSD_ADMIN_TOKEN", harness.AdminToken)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"capture": captureFromStdout,
			// `on NAME` sends the next commands to a replica.
			"on": func(script *testscript.TestScript, _ bool, args []string) {
				script.Setenv("RLSD_LISTEN", replicas[args[0]].Address)
				script.Setenv("RLSD_SERVER", replicas[args[0]].AdminAddress)
				for _, replica := range replicas {
					// Even a dry run makes a replica catch up with every earlier write.
					_, err := replica.Admin().SetSettings(t.Context(), &adminv1.SetSettingsRequest{DryRun: true})
					script.Check(err)
				}
			},
			// `clock TIME` moves every replica's clock.
			"clock": func(script *testscript.TestScript, _ bool, args []string) {
				to, err := time.Parse(time.RFC3339, args[0])
				script.Check(err)
				setClock(to)
			},
		},
	})
}
