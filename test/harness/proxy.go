package harness

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// LinkState is what a Proxy does with the bytes that it is given.
type LinkState int

const (
	// Healthy passes everything on, including what was held back.
	Healthy LinkState = iota
	// Cut closes every connection, old and new.
	Cut
	// Stalled keeps connections open, and holds back both directions.
	Stalled
	// Deaf delivers requests, and holds back the replies.
	Deaf
)

// Proxy is a TCP link to one address, which a test can break and mend.
type Proxy struct {
	Address string

	mu      sync.Mutex
	changed *sync.Cond
	state   LinkState
	open    map[net.Conn]bool
}

// StartProxy returns a Healthy link to target.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Address: FreeAddress(t), open: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	listener, err := net.Listen("tcp", p.Address)
	require.NoError(t, err)
	var tasks sync.WaitGroup
	tasks.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			tasks.Go(func() { p.connect(client, target) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.Set(Cut)
		tasks.Wait()
	})
	return p
}

// Set takes effect on every connection before it returns.
func (p *Proxy) Set(state LinkState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.state = state
	if state == Cut {
		p.closeAll()
	}
	p.changed.Broadcast()
}

// Reset closes the open connections, and goes on taking new ones.
func (p *Proxy) Reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeAll()
	p.changed.Broadcast()
}

func (p *Proxy) closeAll() {
	for conn := range p.open {
		conn.Close()
	}
	clear(p.open)
}

func (p *Proxy) connect(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	if p.state == Cut {
		p.mu.Unlock()
		return
	}
	p.open[client], p.open[server] = true, true
	p.mu.Unlock()

	var replies sync.WaitGroup
	replies.Go(func() { p.pipe(server, client, true) })
	p.pipe(client, server, false)
	replies.Wait()
}

// pipe holds back the end of a connection as it does its bytes.
func (p *Proxy) pipe(from, to net.Conn, replies bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		p.mu.Lock()
		for p.open[from] && (p.state == Stalled || p.state == Deaf && replies) {
			p.changed.Wait()
		}
		p.mu.Unlock()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
