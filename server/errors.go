package server

import (
	"context"
	"encoding/json"
	"unicode/utf8"

	"github.com/google/uuid"
	"google.golang.org/grpc/metadata"
)

// The Listings API's documented JSON errors.

const (
	maxCorrelationIDBytes = 128
	errorDocs             = "https://listingsapi.com/docs/error-codes#"
)

func (w *writer) rateLimitedBody(wait int64, correlationID string) {
	w.text(`{"error":{"code":"RATE_LIMITED","message":"Too many requests. Slow down.","retry_after_seconds":`).decimal(wait)
	w.endError(correlationID, "rate_limited")
}

func (w *writer) unauthorizedBody(correlationID string) {
	w.text(`{"error":{"code":"UNAUTHORIZED","message":"Send a valid API key as 'Authorization: API <key>'."`)
	w.endError(correlationID, "unauthorized")
}

func (w *writer) endError(correlationID, anchor string) {
	quoted, _ := json.Marshal(correlationID) // a string always encodes
	w.text(`,"correlation_id":`)
	w.out = append(w.out, quoted...)
	w.text(`,"doc_url":"` + errorDocs).text(anchor).text(`"}}`)
}

// correlationID is the call's x-request-id, else the id in its message, else a
// new one. One that is too long, or that JSON cannot hold, is replaced.
func correlationID(ctx context.Context, inMessage []byte) string {
	var id string
	if values := metadata.ValueFromIncomingContext(ctx, "x-request-id"); len(values) > 0 && values[0] != "" {
		id = values[0]
	} else {
		id = string(inMessage)
	}
	if id == "" || len(id) > maxCorrelationIDBytes || !utf8.ValidString(id) {
		return uuid.NewString()
	}
	return id
}
