package harness

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// Etcd is a cluster of etcd server processes.
type Etcd struct {
	Members []*EtcdMember
}

// EtcdMember keeps its address and its data from one launch to the next.
type EtcdMember struct {
	*Process
	// Address is the HOST:PORT for clients.
	Address string
	PeerURL string
	DataDir string
}

// EtcdBinary returns the path of the etcd server, at the version in go.mod.
func EtcdBinary(t testing.TB) string { return must(t, etcdBinary) }

// StartEtcd starts an empty cluster. The flags come last, and so override the harness's own.
func StartEtcd(t testing.TB, members int, flags ...string) *Etcd {
	t.Helper()
	etcd := NewEtcd(t, members, flags...)
	etcd.Start(t)
	return etcd
}

// NewEtcd is StartEtcd without the start.
func NewEtcd(t testing.TB, members int, flags ...string) *Etcd {
	t.Helper()
	var peers []string
	for i := range members {
		peers = append(peers, fmt.Sprintf("etcd%d=http://%s", i, FreeAddress(t)))
	}
	etcd := &Etcd{}
	for _, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		member := &EtcdMember{Address: FreeAddress(t), PeerURL: peerURL, DataDir: t.TempDir()}
		member.Process = NewProcess(t, name, append([]string{
			EtcdBinary(t), "--name", name, "--data-dir", member.DataDir, "--log-level", "warn",
			"--listen-client-urls", "http://" + member.Address, "--advertise-client-urls", "http://" + member.Address,
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
			"--initial-cluster", strings.Join(peers, ","),
		}, flags...)...)
		etcd.Members = append(etcd.Members, member)
	}
	return etcd
}

// Start launches the members that are not running, and waits until all are healthy.
func (e *Etcd) Start(t testing.TB) {
	t.Helper()
	for _, member := range e.Members {
		if !member.Running() {
			member.Launch(t)
		}
	}
	client := &http.Client{Timeout: 2 * time.Second}
	for _, member := range e.Members {
		member.waitUntil(t, "healthy", func() bool {
			return answersOK(client, "http://"+member.Address+"/health?exclude=NOSPACE")
		})
	}
}

// Kill ends every member at once. Start brings them back with their data.
func (e *Etcd) Kill() {
	for _, member := range e.Members {
		member.Kill()
	}
}

// Endpoints lists the members' addresses.
func (e *Etcd) Endpoints() []string {
	var endpoints []string
	for _, member := range e.Members {
		endpoints = append(endpoints, member.Address)
	}
	return endpoints
}

// Client returns a new client of all the members.
func (e *Etcd) Client(t testing.TB) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: e.Endpoints(), Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// Wipe kills every member and deletes its data. Start brings them back empty.
func (e *Etcd) Wipe(t testing.TB) {
	t.Helper()
	e.Kill()
	for _, member := range e.Members {
		require.NoError(t, os.RemoveAll(member.DataDir))
	}
}

// Metric is Rlsd.Metric for one of etcd's own.
func (m *EtcdMember) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	return scrape(t, http.DefaultClient, "http://"+m.Address+"/metrics", name, labels)
}

const oldEtcd = "3.4.16"

// NewOldEtcd is NewEtcd with etcd 3.4, the oldest that rlsd supports.
func NewOldEtcd(t testing.TB, flags ...string) *Etcd {
	t.Helper()
	etcd := NewEtcd(t, 1, flags...)
	etcd.Members[0].Args[0] = fromCondaForge(t, "etcd", oldEtcd)
	return etcd
}

// Etcdctl returns the path of etcd's command-line client, which comes with the old server.
func Etcdctl(t testing.TB) string {
	t.Helper()
	return filepath.Join(filepath.Dir(fromCondaForge(t, "etcd", oldEtcd)), "etcdctl")
}
