package answer

import (
	"iter"

	"example.com/rlsd/server/limiter"
)

// ForAPI yields the headers that the gateway adds to a request that may pass.
func ForAPI(verdict *limiter.Verdict) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if verdict.Outcome != limiter.Allowed || verdict.KeyOwner != "" && !yield(AccountHeader, verdict.KeyOwner) {
			return
		}
		if verdict.Ticket != "" {
			yield(TicketHeader, verdict.Ticket)
		}
	}
}

// Metadata yields the fields from which a gateway builds its own error, its access log and
// its second call. A value is a string, an int64 or a bool. A request that simply passes has none.
func (a *Answer) Metadata(verdict *limiter.Verdict) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		more := true
		field := func(name string, value any) { more = more && yield(name, value) }
		text := func(name, value string) {
			if value != "" {
				field(name, value)
			}
		}
		text("ticket", verdict.Ticket)
		switch {
		case verdict.ShadowDenied:
			field("shadow_denied", true)
		case verdict.Outcome == limiter.RateLimited:
			field("retry_after_seconds", a.Error.RetryAfterSeconds)
		case verdict.Outcome == limiter.Allowed:
			return
		}
		text("code", a.Error.Code)
		text("message", a.Error.Message)
		text("doc_url", a.Error.DocURL)
		text("account", verdict.Account)
		text("plan", verdict.Plan)
		cause := &verdict.Cause
		if !cause.Limit.Window.Valid() {
			return
		}
		text("window", cause.Limit.Window.String())
		if cause.Rule != nil {
			text("rule", cause.Rule.Label())
		} else {
			text("meter", cause.Limit.Meter)
			text("key_id", cause.KeyID)
		}
	}
}
