package client

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	// maxDenialBytes is far more than the API's own 429 takes.
	maxDenialBytes    = 64 << 10
	maxBackoffSeconds = 30
)

// readDenial consumes and closes a 429.
func readDenial(response *http.Response, attempt int) *RateLimitError {
	defer response.Body.Close()
	var body struct {
		Error struct {
			RetryAfterSeconds json.Number `json:"retry_after_seconds"`
			CorrelationID     string      `json:"correlation_id"`
		} `json:"error"`
	}
	// A 429 from a proxy, or for HEAD, lacks this body. The headers stand in for it.
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxDenialBytes))
	_ = json.Unmarshal(content, &body)
	return &RateLimitError{
		CorrelationID: cmp.Or(body.Error.CorrelationID, response.Header.Get("X-Request-Id")),
		RetryAfter:    chooseWait(string(body.Error.RetryAfterSeconds), response.Header.Get("Retry-After"), attempt),
		Attempts:      attempt,
	}
}

func chooseWait(fromBody, fromHeader string, attempt int) time.Duration {
	for _, text := range []string{fromBody, fromHeader} {
		if stated, err := strconv.ParseFloat(text, 64); err == nil && stated >= 0 {
			return seconds(stated)
		}
	}
	if date, err := http.ParseTime(fromHeader); err == nil {
		return max(time.Until(date), 0)
	}
	return seconds(min(math.Exp2(float64(attempt-1)), maxBackoffSeconds) + rand.Float64())
}

// seconds stops at 68 years, so that a huge wait cannot wrap around to a short one.
func seconds(count float64) time.Duration {
	return time.Duration(min(count, math.MaxInt32) * float64(time.Second))
}
