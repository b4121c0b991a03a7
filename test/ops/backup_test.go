package ops_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

func TestAnExportRestoresContractsKeysAndTokensIntoAnEmptyEtcd(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	original := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, original, "3")
	key, token := original.CreateKey(t, "acme"), createToken(t, original, "support", viewer)
	require.Equal(t, 3, admitted(t, "acme", 4, original))
	backup := original.Run(t, "export")

	restored := harness.StartRlsd(t, harness.RlsdOptions{Etcd: harness.StartEtcd(t, 1).Endpoints()})
	restored.Run(t, "import", writeFile(t, backup))
	require.Equal(t, backup, restored.Run(t, "export"))
	status, _ := get(t, restored.HTTP, restored.AdminURL+"/openapi.json", token)
	require.Equal(t, 200, status)

	// Usage is not in an export, so the day begins anew.
	gateway := harness.StartPatientEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), restored))
	gateway.WaitHealthy(t, 1)
	for _, want := range []int{200, 200, 200, 429} {
		require.Equal(t, want, gateway.Get(t, "/listings", key).Status)
	}
}

func TestACopyOfTheDataDirectoryRestoresUsageAndAuditToo(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	original := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, original, "10")
	require.Equal(t, 4, admitted(t, "acme", 4, original))
	audit := original.Run(t, "audit")
	require.Zero(t, original.Stop(t))

	restored := harness.NewRlsd(t, harness.RlsdOptions{})
	require.NoError(t, os.CopyFS(restored.DataDir, os.DirFS(original.DataDir)))
	restored.Start(t)
	require.Equal(t, 6, admitted(t, "acme", 10, restored))
	require.Equal(t, audit, restored.Run(t, "audit"))
}

func TestABackupMovesEverythingFromOneNodeToThreeAndBack(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(2 * time.Minute)
	single := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, single, "10")
	key, token := single.CreateKey(t, "acme"), createToken(t, single, "support", viewer)
	require.Equal(t, 4, admitted(t, "acme", 4, single))
	accounts, audit := single.Run(t, "export"), single.Run(t, "audit", "acme")
	file := filepath.Join(t.TempDir(), "rlsd.backup")
	require.Contains(t, single.Run(t, "backup", file), "accounts: 1")
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())

	three := startReplicas(t, harness.StartEtcd(t, 1), 3)
	three[0].Run(t, "restore", file)
	require.Equal(t, accounts, three[0].Run(t, "export"))
	require.Equal(t, audit, three[0].Run(t, "audit", "acme"))
	for _, replica := range three {
		harness.WaitFor(t, "the key to work", func() bool { return keyWorks(t, replica, key) })
	}
	waitUntilUsageIsShared(t, three...)
	require.Equal(t, 3, admitted(t, "acme", 3, three...))
	status, _ := get(t, three[2].HTTP, three[2].AdminURL+"/openapi.json", token)
	require.Equal(t, 200, status)

	// The way back goes through a pipe, and over the accounts that the single node still has.
	single.Run(t, "account", "subscribe", "stray", "listings", "growth")
	restore := single.Command(t, "restore", "-", "--replace")
	restore.Stdin = strings.NewReader(three[1].Run(t, "backup", "-"))
	require.NoError(t, restore.Run())
	require.Equal(t, accounts, single.Run(t, "export"))
	require.Equal(t, 3, admitted(t, "acme", 10, single))
}

func TestARestoreThatIsRefusedWritesNothing(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, replica, "10")
	editorToken := createToken(t, replica, "sales", adminv1.Role_ROLE_EDITOR)
	good := replica.Run(t, "backup", "-")
	replica.Run(t, "account", "subscribe", "later", "listings", "growth")
	accounts, audit := replica.Run(t, "export"), replica.Run(t, "audit")

	middle := len(good) / 2
	for content, want := range map[string]string{
		"":                 "cut short",
		good[:middle]:      "cut short",
		good[:len(good)-1]: "cut short",
		good[:middle] + string([]byte{^good[middle]}) + good[middle+1:]: "not a whole backup",
		good + good: "damaged",
		accounts:    "an export goes to 'rlsd import'",
	} {
		require.Contains(t, refusal(t, replica, "restore", writeFile(t, content), "--replace"), want)
	}
	file := writeFile(t, good)
	require.Contains(t, refusal(t, replica, "restore", file), "--replace")
	require.Regexp(t, "^Would restore a backup", replica.Run(t, "restore", file, "--replace", "--dry-run"))
	for _, command := range [][]string{{"restore", file, "--replace"}, {"backup", "-"}} {
		asEditor := replica.Command(t, command...)
		asEditor.Env = append(asEditor.Env, "RLSD_ADMIN_TOKEN="+editorToken)
		printed, _ := asEditor.CombinedOutput()
		require.Contains(t, string(printed), "admin role")
	}
	require.Equal(t, accounts, replica.Run(t, "export"))
	require.Equal(t, audit, replica.Run(t, "audit"))
}

func TestAnInterruptedRestoreServesNoHalfOfTheDataAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	key := replica.CreateKey(t, "acme")
	content := []byte(replica.Run(t, "backup", "-"))
	send := func(request *adminv1.RestoreRequest) (*adminv1.RestoreResponse, error) {
		stream, err := replica.Admin().Restore(t.Context())
		require.NoError(t, err)
		require.NoError(t, stream.Send(request))
		return stream.CloseAndReceive()
	}
	checked, err := send(&adminv1.RestoreRequest{Data: content, Replace: true})
	require.NoError(t, err)
	_, err = send(&adminv1.RestoreRequest{Data: content[:len(content)/2], Replace: true, Checked: checked.GetSummary()})
	require.ErrorContains(t, err, "has not finished, and no replica can start")
	waitForMetric(t, "rlsd_restore_unfinished", 1, replica)
	require.True(t, keyWorks(t, replica, key))

	replica.Kill()
	replica.Launch(t)
	harness.WaitFor(t, "the commands to say what to do", func() bool {
		return strings.Contains(refusal(t, replica, "account", "list"), "run 'rlsd restore FILE --replace' again")
	})
	require.False(t, replica.Ready())
	replica.Run(t, "restore", writeFile(t, string(content)), "--replace")
	require.True(t, keyWorks(t, replica, key))
}

func TestARestoreThatLosesItsServerSaysThatItMustBeRepeated(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	file := writeFile(t, replica.Run(t, "backup", "-"))
	// The first call checks the file, and the link breaks during the second.
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: replica.AdminAddress})
	var calls atomic.Int32
	link := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if calls.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, request)
	}))
	defer link.Close()
	require.Contains(t, refusal(t, replica, "restore", file, "--server", link.Listener.Addr().String()), "no replica can start until it is repeated")
}

func TestABackupHoldsTheUsageThatReplicasCouldNotWrite(t *testing.T) {
	t.Parallel()
	for name, stopWrites := range map[string]func(*testing.T, *harness.Etcd, []*harness.Rlsd){
		"the journal yields": func(t *testing.T, etcd *harness.Etcd, replicas []*harness.Rlsd) {
			fillWithHistory(t, etcd.Client(t), "/other/key", 55)
			waitForMetric(t, "rlsd_journal_yielding", 1, replicas...)
		},
		"etcd is full": func(t *testing.T, etcd *harness.Etcd, replicas []*harness.Rlsd) {
			raiseAlarm(t, etcd.Client(t), "/other/")
			waitForMetric(t, "rlsd_etcd_alarm", 1, replicas...)
		},
		"etcd is down": func(_ *testing.T, etcd *harness.Etcd, _ []*harness.Rlsd) { etcd.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.AvoidHourBoundary(2 * time.Minute)
			etcd := startSmallEtcd(t)
			replicas := startReplicas(t, etcd, 2)
			replicas[0].Run(t, "plan", "set", "launch", "--minute", "unlimited", "--hour", "5", "--day", "5")
			// So many accounts give each replica some to own.
			spend := func(calls, want int, replica *harness.Rlsd) {
				for i := range 20 {
					require.Equal(t, want, admitted(t, fmt.Sprint("account-", i), calls, replica), i)
				}
			}
			spend(1, 1, replicas[0])
			stopWrites(t, etcd, replicas)
			spend(2, 2, replicas[0])
			file := filepath.Join(t.TempDir(), "rlsd.backup")
			replicas[0].Run(t, "backup", file, "--partial")
			spend(3, 2, replicas[0])

			restored := harness.StartRlsd(t, harness.RlsdOptions{})
			restored.Run(t, "restore", file)
			spend(3, 2, restored)
		})
	}
}
