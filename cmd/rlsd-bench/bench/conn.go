package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	requestID = "9f2c1e64-2b1a-4b0e-9f1a-2c7d5e8a1b3c"

	// HTTP/2's defaults.
	initialWindow   = 65_535
	headerTableSize = 4096
	maxFrameBytes   = 16_384

	receiveWindow = 1 << 30
	bufferSize    = 64 << 10
	// maxStreams is Envoy's default circuit breaker. Further calls wait their
	// turn, and the wait counts as latency.
	maxStreams = 1024
)

// conn makes unary gRPC calls on one HTTP/2 connection. It stands in for
// grpc-go's client, which costs as much as the servers being measured.
type conn struct {
	socket   net.Conn
	framer   *http2.Framer
	protocol Protocol
	accounts *deck

	// Only the goroutine in receive uses these.
	in         *bufio.Reader
	decoder    *hpack.Decoder
	grpcStatus string // from the header block being read
	ending     bool   // whether that block ends its stream
	unacked    uint32 // bytes received since the last window update
	tally      tally

	mu           sync.Mutex
	out          *bufio.Writer
	headers      []byte // the next call's header block
	laterHeaders []byte // the block once the server has indexed its fields
	request      []byte
	waiting      []time.Time // when each unsent call was due
	open         map[uint32]call
	nextStream   uint32
	streamLimit  int
	sendWindow   int
}

type call struct {
	due     time.Time
	partial []byte // a response that spans frames
	counts  counts
}

func dial(ctx context.Context, address string, cfg Config, accounts *deck) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: cfg.Timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	scheme := "http"
	if cfg.TLS != nil {
		secure := cfg.TLS.Clone()
		secure.NextProtos = []string{http2.NextProtoTLS}
		secure.ServerName, _, _ = net.SplitHostPort(address)
		socket, scheme = tls.Client(socket, secure), "https"
	}
	c := &conn{
		socket:      socket,
		protocol:    cfg.Protocol,
		accounts:    accounts,
		in:          bufio.NewReaderSize(socket, bufferSize),
		tally:       newTally(),
		out:         bufio.NewWriterSize(socket, bufferSize),
		request:     slices.Clone(cfg.Protocol.request),
		open:        map[uint32]call{},
		nextStream:  1,
		streamLimit: maxStreams,
		sendWindow:  initialWindow,
	}
	c.framer = http2.NewFramer(c.out, c.in)
	c.framer.SetReuseFrames()
	c.decoder = hpack.NewDecoder(headerTableSize, func(f hpack.HeaderField) {
		if f.Name == "grpc-status" {
			c.grpcStatus = f.Value
		}
	})
	c.headers, c.laterHeaders = encodeHeaders(scheme, address, cfg)
	if err := c.handshake(cfg.Timeout); err != nil {
		socket.Close()
		return nil, fmt.Errorf("%s did not answer as a gRPC server (check the port, and whether it uses TLS): %w", address, err)
	}
	return c, nil
}

// encodeHeaders returns the header block of a connection's first call, and that of all later ones.
func encodeHeaders(scheme, address string, cfg Config) (first, later []byte) {
	headers := []hpack.HeaderField{
		{Name: ":method", Value: "POST"},
		{Name: ":scheme", Value: scheme},
		{Name: ":path", Value: cfg.Protocol.path},
		{Name: ":authority", Value: address},
		{Name: "content-type", Value: "application/grpc"},
		{Name: "te", Value: "trailers"},
	}
	if cfg.Deadline > 0 {
		headers = append(headers, hpack.HeaderField{Name: "grpc-timeout", Value: fmt.Sprintf("%dm", cfg.Deadline.Milliseconds())})
	}
	if cfg.Token != "" {
		headers = append(headers, hpack.HeaderField{Name: "x-rlsd-gateway-token", Value: cfg.Token})
	}
	if cfg.RequestID {
		// Never indexed, so the server decodes it on each call as it would a new id.
		headers = append(headers, hpack.HeaderField{Name: "x-request-id", Value: requestID, Sensitive: true})
	}
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	encode := func() []byte {
		block.Reset()
		for _, header := range headers {
			_ = encoder.WriteField(header) // a bytes.Buffer does not fail
		}
		return slices.Clone(block.Bytes())
	}
	return encode(), encode()
}

// handshake waits for the server's settings, which say how many calls it takes at once.
func (c *conn) handshake(timeout time.Duration) error {
	err := c.socket.SetDeadline(time.Now().Add(timeout))
	c.out.WriteString(http2.ClientPreface) //nolint:errcheck // Flush reports it
	err = cmp.Or(err,
		c.framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: receiveWindow}),
		c.framer.WriteWindowUpdate(0, receiveWindow),
		c.out.Flush())
	if err != nil {
		return err
	}
	return cmp.Or(c.readFrame(), c.socket.SetDeadline(time.Time{}))
}

// queue adds a call for the next flush.
func (c *conn) queue(due time.Time) {
	c.mu.Lock()
	c.waiting = append(c.waiting, due)
	c.mu.Unlock()
}

// flush sends, in one write, as many waiting calls as the server has room for.
func (c *conn) flush() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := min(len(c.waiting), max(c.streamLimit-len(c.open), 0), c.sendWindow/len(c.request))
	for _, due := range c.waiting[:n] {
		if c.nextStream > math.MaxInt32 {
			return errors.New("a connection ran out of stream ids: use more connections or a shorter run")
		}
		c.protocol.fill(c.request, c.accounts)
		if err := c.writeRequest(); err != nil {
			return err
		}
		c.open[c.nextStream] = call{due: due}
		c.headers = c.laterHeaders
		c.nextStream += 2
		c.sendWindow -= len(c.request)
	}
	if n == len(c.waiting) {
		c.waiting = c.waiting[:0]
	} else {
		c.waiting = c.waiting[n:]
	}
	return c.out.Flush()
}

func (c *conn) writeRequest() error {
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{StreamID: c.nextStream, BlockFragment: c.headers, EndHeaders: true})
	for rest := c.request; err == nil && len(rest) > 0; {
		size := min(len(rest), maxFrameBytes)
		err = c.framer.WriteData(c.nextStream, size == len(rest), rest[:size])
		rest = rest[size:]
	}
	return err
}
