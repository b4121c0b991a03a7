package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// sendTimeout is the least that the Standard Webhooks specification recommends.
	sendTimeout = 15 * time.Second
	// A short answer is read to its end, so that the connection can be used again.
	maxAnswerBytes = 4 << 10
	answerTimeout  = time.Second
)

// refusal is an answer other than 2xx.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	answer := fmt.Sprintf("the receiver answered %d %s", r.status, http.StatusText(r.status))
	if r.status/100 == 3 {
		return answer + "; redirects are not followed, so give the final URL"
	}
	return answer
}

func newHTTPClient() *http.Client {
	return &http.Client{
		Timeout: sendTimeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: parallelSends, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// send makes one signed delivery. Its error never holds the URL, which may be a secret.
func (n *Notifier) send(ctx context.Context, webhook Webhook, id string, body []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := signedRequest(ctx, webhook, id, body, n.config.Now())
	if err != nil {
		return withoutURL(err)
	}
	response, err := n.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	defer time.AfterFunc(answerTimeout, cancel).Stop()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // Only the status counts.
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // 0 if there is no such number
	return &refusal{response.StatusCode, time.Duration(seconds) * time.Second}
}

func signedRequest(ctx context.Context, webhook Webhook, id string, body []byte, now time.Time) (*http.Request, error) {
	signer, err := standardwebhooks.NewWebhook(webhook.Secret)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, webhook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "rlsd")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

// withoutURL returns an error's cause without the URL, which may hold a secret. It also cuts
// off any quotation of the receiver's answer, since a bad redirect or an echo repeats the URL.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	cause, _, _ := strings.Cut(err.Error(), ` "`)
	return fmt.Errorf("%.200s", strings.TrimSuffix(cause, ":"))
}
