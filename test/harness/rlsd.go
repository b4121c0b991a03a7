package harness

import (
	"crypto/tls"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
)

// AdminToken is the root token of every rlsd that the harness starts.
const AdminToken = "root-token-of-the-test-harness-0123456789"

// RlsdOptions are the settings of one `rlsd serve`. The zero value embeds etcd.
type RlsdOptions struct {
	// Etcd lists the endpoints of an outside etcd.
	Etcd []string
	// Flags come last, and so override the harness's own.
	Flags []string
	// Env holds NAME=value, for the server and for its commands.
	Env []string
	// TLS and AdminTLS are the harness's client settings for the two ports, if Flags secure them.
	TLS, AdminTLS *tls.Config
}

// Rlsd is one replica. It keeps its addresses and its data from one launch to the next.
type Rlsd struct {
	*Process
	// Address serves gRPC. Both are HOST:PORT.
	Address, AdminAddress string
	AdminURL              string
	DataDir               string
	// Conn reaches Address, and reconnects promptly after a restart.
	Conn *grpc.ClientConn
	// HTTP reaches AdminURL. It adds no token.
	HTTP *http.Client
}

// StartRlsd starts a replica and waits until it is ready.
func StartRlsd(t testing.TB, options RlsdOptions) *Rlsd {
	t.Helper()
	r := NewRlsd(t, options)
	r.Start(t)
	return r
}

// NewRlsd is StartRlsd without the start.
func NewRlsd(t testing.TB, options RlsdOptions) *Rlsd {
	t.Helper()
	r := &Rlsd{Address: FreeAddress(t), AdminAddress: FreeAddress(t), DataDir: t.TempDir()}
	args := []string{RlsdBinary(t), "serve", "--listen", r.Address, "--admin-listen", r.AdminAddress}
	if len(options.Etcd) > 0 {
		args = append(args, "--etcd", strings.Join(options.Etcd, ","))
	} else {
		args = append(args, "--data-dir", r.DataDir)
	}
	r.Process = NewProcess(t, "rlsd "+r.Address, append(args, options.Flags...)...)
	r.Env = append([]string{"RLSD_ADMIN_TOKEN=" + AdminToken}, options.Env...)

	r.AdminURL = "http://" + r.AdminAddress
	if options.AdminTLS != nil {
		r.AdminURL = "https://" + r.AdminAddress
	}
	r.HTTP = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: options.AdminTLS}}
	t.Cleanup(r.HTTP.CloseIdleConnections)
	r.Conn = dial(t, r.Address, options.TLS)
	return r
}

// Start launches the replica, for the first time or again, and waits until it is ready.
func (r *Rlsd) Start(t testing.TB) {
	t.Helper()
	r.Launch(t)
	r.WaitReady(t)
}

// Ready reports whether /readyz answers 200.
func (r *Rlsd) Ready() bool { return answersOK(r.HTTP, r.AdminURL+"/readyz") }

// WaitReady waits for Ready.
func (r *Rlsd) WaitReady(t testing.TB) {
	t.Helper()
	r.waitUntil(t, "ready", r.Ready)
}

// Metric sums the series of a metric that have all the labels, each "name=value".
// A histogram gives its count, and a metric with no such series 0.
func (r *Rlsd) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	return scrape(t, r.HTTP, r.AdminURL+"/metrics", name, labels)
}

// Command prepares an rlsd command that manages this replica.
func (r *Rlsd) Command(t testing.TB, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), r.Args[0], args...)
	command.Env = environment(append([]string{"RLSD_SERVER=" + r.AdminAddress}, r.Env...)...)
	return command
}

// Run runs a Command, which must succeed, and returns its standard output.
func (r *Rlsd) Run(t testing.TB, args ...string) string {
	t.Helper()
	stdout, err := output(r.Command(t, args...))
	require.NoError(t, err)
	return stdout
}
