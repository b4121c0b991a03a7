// Package answer words a verdict for the API's client: the HTTP status, the
// quota headers and the JSON errors. Every protocol takes them from here, so a
// client gets the same answer through any gateway.
package answer

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
)

const (
	// AccountHeader tells the API whose request it is. A gateway takes it as rlsd's approval.
	AccountHeader = "x-account-id"
	// KeyIDHeader names the request's API key, for a gateway that checks the key in a call of its own.
	KeyIDHeader = "x-rlsd-key-id"
	// TicketHeader gives the API the ticket with which it can report the request's cost.
	TicketHeader = "x-rlsd-ticket"
	// CostHeader carries that cost.
	CostHeader = "x-rlsd-cost"
	// RequestIDHeader carries the id that becomes an error's correlation_id.
	RequestIDHeader = "x-request-id"
	// IdempotencyHeader carries an id under which a refund, a late cost or a hold applies at most once.
	IdempotencyHeader = "idempotency-key"

	maxCorrelationIDBytes = 128
)

// Error is the documented JSON error, inside its envelope.
type Error struct {
	Code              string `json:"code"`
	Message           string `json:"message"`
	RetryAfterSeconds int64  `json:"retry_after_seconds,omitempty"`
	CorrelationID     string `json:"correlation_id"`
	DocURL            string `json:"doc_url"`
}

// Header is a response header. Its value is valid until the Answer is used again.
type Header struct {
	Name  string
	Value []byte
}

// Answer is what the client should get. It is meant to be reused, so that an
// allowed request costs no allocation.
type Answer struct {
	Status  int
	Headers []Header
	// Error and Body are empty if the request may pass.
	Error Error
	Body  []byte

	// text holds the headers' values.
	text   []byte
	policy policy
	body   bytes.Buffer
}

// Render words a verdict. Only a denial needs the request's id.
func (a *Answer) Render(verdict *limiter.Verdict, style HeaderStyle, requestID string) {
	a.reset()
	a.quotaHeaders(verdict, style)
	switch verdict.Outcome {
	case limiter.Allowed:
	case limiter.RateLimited:
		wait := verdict.Cause.Wait
		a.deny(http.StatusTooManyRequests, Error{Code: "RATE_LIMITED", Message: verdict.Settings.Message, RetryAfterSeconds: wait}, verdict.Settings, requestID)
		a.addNumber("retry-after", wait)
	case limiter.Unauthorized:
		a.deny(http.StatusUnauthorized, Error{Code: "UNAUTHORIZED", Message: "Send a valid API key as 'Authorization: API <key>'."}, verdict.Settings, requestID)
		a.add("www-authenticate", append(a.text, "Bearer"...))
	case limiter.Suspended:
		a.deny(http.StatusForbidden, Error{Code: "ACCOUNT_SUSPENDED", Message: "This account is suspended. Contact support."}, verdict.Settings, requestID)
	}
}

// RenderUnavailable words the error for a request that got no verdict.
func (a *Answer) RenderUnavailable(settings *tiers.Settings, requestID string) {
	a.reset()
	a.deny(http.StatusServiceUnavailable, Error{Code: "SERVICE_UNAVAILABLE", Message: "The service is temporarily unavailable. Try again shortly."}, settings, requestID)
}

func (a *Answer) reset() {
	a.Status, a.Headers, a.Error, a.Body, a.text = http.StatusOK, a.Headers[:0], Error{}, nil, a.text[:0]
}

func (a *Answer) deny(status int, e Error, settings *tiers.Settings, requestID string) {
	e.CorrelationID, e.DocURL = CorrelationID(requestID), settings.DocURL
	if !strings.Contains(e.DocURL, "#") {
		e.DocURL += "#" + strings.ToLower(e.Code)
	}
	a.Status, a.Error = status, e

	a.body.Reset()
	encoder := json.NewEncoder(&a.body)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // Strings and numbers always encode.
		Error *Error `json:"error"`
	}{&a.Error})
	a.Body = bytes.TrimSuffix(a.body.Bytes(), []byte("\n"))
	a.add("content-type", append(a.text, "application/json"...))
}

// RequestID is the id from a call's header, or else from its entry request_id,
// which is for gateways that can send no header.
func RequestID(header string, call *limiter.Call) string {
	if header != "" {
		return header
	}
	return string(call.Value("request_id"))
}

// CorrelationID is the request's id, or a new one if that is empty, too long or not UTF-8.
func CorrelationID(requestID string) string {
	if requestID == "" || len(requestID) > maxCorrelationIDBytes || !utf8.ValidString(requestID) {
		return uuid.NewString()
	}
	return requestID
}

// add takes a.text with the header's value appended.
func (a *Answer) add(name string, extended []byte) {
	a.Headers = append(a.Headers, Header{Name: name, Value: extended[len(a.text):]})
	a.text = extended
}

func (a *Answer) addNumber(name string, value int64) {
	a.add(name, strconv.AppendInt(a.text, value, 10))
}
