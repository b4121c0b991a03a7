package answer

import (
	"iter"

	"example.com/rlsd/server/limiter"
)

// Metadata yields the fields from which a gateway builds its own error and its
// access log. A value is a string, an int64 or a bool. A request that simply
// passes has none.
func (a *Answer) Metadata(verdict *limiter.Verdict) iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		more := true
		field := func(name string, value any) { more = more && yield(name, value) }
		text := func(name, value string) {
			if value != "" {
				field(name, value)
			}
		}
		switch verdict.Outcome {
		case limiter.Allowed:
			if !verdict.ShadowDenied {
				return
			}
			field("shadow_denied", true)
			text("window", verdict.Spent.Span.String())
		case limiter.RateLimited:
			field("retry_after_seconds", a.Error.RetryAfterSeconds)
			text("window", verdict.Spent.Span.String())
		case limiter.Unauthorized, limiter.Suspended:
		}
		text("code", a.Error.Code)
		text("message", a.Error.Message)
		text("doc_url", a.Error.DocURL)
		text("account", verdict.Account)
		text("plan", verdict.Plan)
		text("rule", verdict.Rule)
	}
}
