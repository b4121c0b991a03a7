// Package soak overloads a real cluster again and again, and reports its memory and goroutines.
package soak

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"example.com/rlsd/cmd/rlsd-bench/bench"
	"example.com/rlsd/test/harness"
)

const (
	accounts  = 10_000
	usualRate = 10_000
	// badClients of each kind come to each replica in each round, and open badCalls each.
	badClients = 8
	badCalls   = 1000
)

// BenchmarkSoak runs rounds of two minutes: ten times the usual load beside slow
// and vanishing clients, then the usual load again. -benchtime 10x is 20 minutes.
func BenchmarkSoak(b *testing.B) {
	etcd := harness.StartEtcd(b, 1)
	var replicas []*harness.Rlsd
	config := bench.Config{Accounts: accounts, Connections: 4, InFlight: 1, Timeout: time.Minute}
	for range 3 {
		replica := harness.StartRlsd(b, harness.RlsdOptions{Etcd: etcd.Endpoints()})
		replicas, config.Addresses = append(replicas, replica), append(config.Addresses, replica.Address)
	}
	var file bytes.Buffer
	require.NoError(b, bench.WriteAccounts(&file, accounts))
	path := filepath.Join(b.TempDir(), "accounts.csv")
	require.NoError(b, os.WriteFile(path, file.Bytes(), 0o600))
	replicas[0].Run(b, "import", path)
	var err error
	config.Protocol, err = bench.ShouldRateLimit("soak", []string{"account"})
	require.NoError(b, err)

	phase := func(name string, rate int, duration time.Duration) bench.Result {
		config.Rate, config.Duration = rate, duration
		result, err := bench.Run(b.Context(), config)
		require.NoError(b, err)
		var resident, goroutines, ownerless float64
		for _, replica := range replicas {
			resident = max(resident, replica.Metric(b, "process_resident_memory_bytes"))
			goroutines = max(goroutines, replica.Metric(b, "go_goroutines"))
			ownerless += replica.Metric(b, "rlsd_ownerless_decisions_total")
		}
		fmt.Printf("%-8s %6.0f calls/s  %d errors  p99 %8d µs  largest replica %3.0f MB, %4.0f goroutines  etcd %3.0f MB  %.0f ownerless so far\n", name,
			result.CallsPerSecond, result.Errors, result.P99Micros, resident/1e6, goroutines, replicas[0].Metric(b, "rlsd_etcd_size_bytes")/1e6, ownerless)
		return result
	}
	phase("usual", usualRate, 10*time.Second)
	for b.Loop() {
		slow, hangUp := context.WithCancel(b.Context())
		for _, replica := range replicas {
			for range badClients {
				misbehave(slow, b, replica.Address, true)
				misbehave(b.Context(), b, replica.Address, false) // rlsd has to notice these itself
			}
		}
		phase("overload", 10*usualRate, 20*time.Second)
		require.Positive(b, replicas[0].Metric(b, "rlsd_refused_calls_total"), "the bad clients reached the cap")
		hangUp()
		phase("recovery", usualRate, 40*time.Second)
		require.Zero(b, phase("usual", usualRate, 60*time.Second).Errors)
	}
}

// misbehave opens calls, sends the start of each request, and then nothing more.
// A client that does not read either has, for the server, vanished.
func misbehave(ctx context.Context, b *testing.B, address string, reads bool) {
	var frames, block bytes.Buffer
	frames.WriteString(http2.ClientPreface)
	framer, headers := http2.NewFramer(&frames, nil), hpack.NewEncoder(&block)
	require.NoError(b, framer.WriteSettings())
	for call := range uint32(badCalls) {
		block.Reset()
		for _, header := range []string{
			":method POST", ":scheme http", ":authority rlsd",
			":path " + rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, "content-type application/grpc",
		} {
			name, value, _ := strings.Cut(header, " ")
			require.NoError(b, headers.WriteField(hpack.HeaderField{Name: name, Value: value}))
		}
		require.NoError(b, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*call + 1, BlockFragment: block.Bytes(), EndHeaders: true}))
		// The first 1,000 bytes of a message of 65,536.
		require.NoError(b, framer.WriteData(2*call+1, false, append([]byte{0, 0, 1, 0, 0}, make([]byte, 1000)...)))
	}

	conn, err := net.Dial("tcp", address)
	require.NoError(b, err)
	context.AfterFunc(ctx, func() { conn.Close() })
	if reads {
		go func() { _, _ = io.Copy(io.Discard, conn) }()
	}
	_, err = frames.WriteTo(conn)
	require.NoError(b, err)
}
