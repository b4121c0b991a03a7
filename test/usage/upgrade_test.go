package usage_test

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	notifyv1 "example.com/rlsd/gen/rlsd/notify/v1"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

// format2Day is a closed day of format 2 on which acme alone was admitted.
func format2Day(t *testing.T, admitted int64) *historyv1.Chunk {
	deflate := func(plain ...byte) []byte {
		var packed bytes.Buffer
		writer, err := flate.NewWriter(&packed, flate.DefaultCompression)
		require.NoError(t, err)
		_, err = writer.Write(plain)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return packed.Bytes()
	}
	return &historyv1.Chunk{
		Lengths: deflate(0, 4), Suffixes: deflate([]byte("acme")...),
		Admitted: deflate(binary.AppendVarint(nil, admitted)...), Denied: deflate(0), ShadowDenied: deflate(0),
	}
}

// The fixtures in test/ops were made on a New Year's Day, and have no event waiting. This has what they lack.
func TestAnUpgradeInMarchCountsTheYearAndDeliversWhatWasWaiting(t *testing.T) {
	t.Parallel()
	delivered := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		delivered <- r.Header.Get("Webhook-Id") + " " + string(body)
	}))
	t.Cleanup(receiver.Close)

	now, etcd := at(t, "2031-03-10 12:00:00"), harness.StartEtcd(t, 1)
	client, today, march := etcd.Client(t), at(t, "2031-03-10 00:00:00").Unix(), at(t, "2031-03-01 00:00:00").Unix()
	const used, counterOnly, historyOnly = 0, 1, 2
	stored := map[string]proto.Message{
		"/rlsd/cluster/secret":   &journalv1.Secret{Value: "old"},
		"/rlsd/cluster/snapshot": &journalv1.Snapshot{Generation: "G", ClosedThrough: today/(24*3600) - 1},
		// The month has 300 from earlier days, and 20 from today.
		"/rlsd/snapshots/G/0000000000000001": &journalv1.Deltas{
			Keys: []byte("acme"), KeyLengths: []uint32{4, 0, 0}, SecondSteps: []int64{march, today - march, 0},
			Amounts: []int64{300, 20, 20}, Effects: []byte{counterOnly, counterOnly, historyOnly},
		},
		"/rlsd/cluster/journal/old/0000000000000001": &journalv1.Deltas{
			Keys: []byte("acme"), KeyLengths: []uint32{4}, SecondSteps: []int64{now.Unix() - 7200}, Amounts: []int64{1}, Effects: []byte{used},
		},
		"/rlsd/tiers/webhooks/wh-old":                                           &notifyv1.Webhook{Url: receiver.URL, Secret: "whsec_c2VjcmV0"},
		fmt.Sprintf("/rlsd/notify/wh-old/pending/%016x-msg_old", now.Unix()-60): &notifyv1.Delivery{Body: []byte(`{"text":"waiting"}`)},
	}
	for date, admitted := range map[string]int64{"2030-12-31": 50_000, "2031-01-15": 4000, "2031-03-02": 300} {
		stored["/rlsd/history/days/"+date+"/G"] = &historyv1.Part{Chunks: "F/G/" + date + "/", Bytes: 100}
		stored["/rlsd/history/chunks/F/G/"+date+"/acme"] = format2Day(t, admitted)
	}
	for key, message := range stored {
		encoded, err := proto.Marshal(message)
		require.NoError(t, err)
		_, err = client.Put(t.Context(), key, string(record.Seal(append([]byte{2}, encoded...))))
		require.NoError(t, err)
	}
	// The replica will then repeat every step, as after a crash.
	require.NoError(t, migrate.Run(t.Context(), client, 2, now))

	replica, _ := replicatest.Start(t, etcd, func() time.Time { return now })
	usage, err := replica.Admin().GetUsage(t.Context(), &adminv1.GetUsageRequest{Account: "acme"})
	require.NoError(t, err)
	counts := usage.GetUsage().GetUsed()
	require.Equal(t, []int64{0, 21, 321, 4321}, []int64{counts.GetHour(), counts.GetDay(), counts.GetMonth(), counts.GetYear()})
	require.Equal(t, `account,meter,from,until,plan,included,admitted,overage,shadow_denied
acme,requests,2031-01-01T00:00:00Z,2031-02-01T00:00:00Z,,,4000,0,0
acme,requests,2031-03-01T00:00:00Z,2031-04-01T00:00:00Z,launch,unlimited,321,0,0
`, exported(t, replica, &adminv1.ExportUsageHistoryRequest{By: adminv1.Period_PERIOD_BILLING, From: stamp(t, "2031-01-01 00:00:00")}))
	require.Equal(t, `msg_old {"text":"waiting"}`, <-delivered)
}
