package harness

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// EtcdNetwork carries what etcd's members send to each other, so that a test can
// cut one of them off from its peers while its clients still reach it.
type EtcdNetwork struct {
	mu sync.Mutex
	// links has a context for each member, by its peer URL, which ends when the member is cut off.
	links map[string]link
}

type link struct {
	ctx context.Context
	cut context.CancelFunc
}

// NewEtcdNetwork puts a proxy in front of each member's peer port. Call it before the members start.
func NewEtcdNetwork(t testing.TB, etcd *Etcd) *EtcdNetwork {
	t.Helper()
	n := &EtcdNetwork{links: map[string]link{}}
	for _, member := range etcd.Members {
		n.Mend(member)
		behind := &url.URL{Scheme: "http", Host: FreeAddress(t)}
		member.Args[slices.Index(member.Args, "--listen-peer-urls")+1] = behind.String()
		listener, err := net.Listen("tcp", member.PeerURL[len("http://"):])
		require.NoError(t, err)
		server := &http.Server{Handler: n.proxy(member.PeerURL, behind)}
		go func() { _ = server.Serve(listener) }() // It ends with the test.
		t.Cleanup(func() { server.Close() })
	}
	return n
}

func (n *EtcdNetwork) proxy(peerURL string, behind *url.URL) http.Handler {
	forward := httputil.NewSingleHostReverseProxy(behind)
	forward.FlushInterval, forward.ErrorLog = -1, log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		// A member names itself in this header.
		for _, end := range []string{peerURL, request.Header.Get("X-PeerURLs")} {
			n.mu.Lock()
			link, known := n.links[end]
			n.mu.Unlock()
			if !known {
				continue
			}
			if link.ctx.Err() != nil {
				panic(http.ErrAbortHandler)
			}
			defer context.AfterFunc(link.ctx, cancel)()
		}
		forward.ServeHTTP(w, request.WithContext(ctx))
	})
}

// CutOff ends all traffic between a member and its peers.
func (n *EtcdNetwork) CutOff(member *EtcdMember) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.links[member.PeerURL].cut()
}

// Mend lets a member reach its peers again.
func (n *EtcdNetwork) Mend(member *EtcdMember) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var l link
	l.ctx, l.cut = context.WithCancel(context.Background())
	n.links[member.PeerURL] = l
}
