// Package webhooks_test sends the events of real replicas to receivers on loopback.
package webhooks_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// secretPath stands for what a chat service puts in its URLs.
const secretPath = "/services/T0/do-not-log-this"

type delivery struct {
	header http.Header
	body   []byte

	Type, Timestamp, Text string
	Data                  map[string]any
}

func (d delivery) id() string { return d.header.Get("webhook-id") }

// receiver records what it is sent, and answers as the test says.
type receiver struct {
	id, secret string

	mu         sync.Mutex
	answer     http.HandlerFunc
	deliveries []delivery
}

func addReceiver(t *testing.T, r *harness.Rlsd, answer http.HandlerFunc, flags ...string) *receiver {
	rec := &receiver{answer: answer}
	server := httptest.NewServer(rec)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	var added struct {
		Webhook struct{ ID string }
		Secret  string
	}
	require.NoError(t, json.Unmarshal([]byte(r.Run(t, append([]string{"webhook", "add", server.URL + secretPath, "-o", "json"}, flags...)...)), &added))
	rec.id, rec.secret = added.Webhook.ID, added.Secret
	return rec
}

func (rec *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d := delivery{header: r.Header}
	d.body, _ = io.ReadAll(r.Body)
	_ = json.Unmarshal(d.body, &d) // What is missing fails the test's own checks.
	rec.mu.Lock()
	rec.deliveries = append(rec.deliveries, d)
	answer := rec.answer
	rec.mu.Unlock()
	answer(w, r)
}

func (rec *receiver) answerWith(answer http.HandlerFunc) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.answer = answer
}

func (rec *receiver) attempts() []delivery {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.deliveries)
}

// events waits for so many distinct ids, and returns each one's first delivery, in order of text.
func (rec *receiver) events(t *testing.T, count int) (events []delivery) {
	t.Helper()
	harness.WaitFor(t, "the events", func() bool {
		events = nil
		for _, d := range rec.attempts() {
			if !slices.ContainsFunc(events, func(other delivery) bool { return other.id() == d.id() }) {
				events = append(events, d)
			}
		}
		return len(events) >= count
	})
	require.Len(t, events, count)
	verifier, err := standardwebhooks.NewWebhook(rec.secret)
	require.NoError(t, err)
	for _, d := range events {
		require.NoError(t, verifier.VerifyIgnoringTimestamp(d.body, d.header))
	}
	slices.SortFunc(events, func(a, b delivery) int { return strings.Compare(a.Text, b.Text) })
	return events
}

func (rec *receiver) waitForStatus(t *testing.T, r *harness.Rlsd, state string, pending int64) (status *adminv1.WebhookStatus) {
	t.Helper()
	harness.WaitFor(t, rec.id+" to be "+state, func() bool {
		listed, err := r.Admin().ListWebhooks(t.Context(), &adminv1.ListWebhooksRequest{})
		require.NoError(t, err)
		for _, webhook := range listed.Webhooks {
			if webhook.Id == rec.id {
				status = webhook.Status
			}
		}
		return status.GetState() == state && status.GetPending() == pending
	})
	return status
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func hanging(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func endless(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		_, _ = w.Write(make([]byte, 1024))
	}
}
