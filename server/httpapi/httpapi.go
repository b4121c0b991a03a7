// Package httpapi serves the limiter's decisions over plain HTTP: /json as
// envoyproxy/ratelimit has it, /auth for proxies that ask before they forward,
// /cost for the API, and /quota for the API's customers.
package httpapi

import (
	"encoding/json"
	"net/http"
	"sync"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/codes"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/envoy"
	"example.com/rlsd/server/limiter"
)

// API holds the handlers. One that returns an error has written nothing: give the error to Fail.
type API struct {
	limiter   *limiter.Limiter
	envoy     *envoy.Adapter
	style     answer.HeaderStyle
	trusted   TrustedProxies
	exchanges sync.Pool
}

// New returns an API whose answers have quota headers in this style.
func New(l *limiter.Limiter, style answer.HeaderStyle, trusted TrustedProxies) *API {
	return &API{limiter: l, envoy: envoy.New(l, style), style: style, trusted: trusted, exchanges: sync.Pool{New: func() any { return &exchange{} }}}
}

// exchange is the working memory of one request.
type exchange struct {
	call   limiter.Call
	answer answer.Answer
}

func (a *API) borrow() *exchange {
	x := a.exchanges.Get().(*exchange)
	x.call.Reset()
	return x
}

// Fail answers a request that got no verdict. A fault of rlsd's may reach the
// API's client, so it takes the documented form. Any other is the gateway's to mend.
func (a *API) Fail(w http.ResponseWriter, r *http.Request, failure codes.Code, cause string) {
	status := http.StatusBadRequest
	switch failure {
	case codes.InvalidArgument:
	case codes.Unauthenticated:
		status = http.StatusUnauthorized
	default:
		var unavailable answer.Answer
		unavailable.RenderUnavailable(a.limiter.Settings(), r.Header.Get(answer.RequestIDHeader))
		writeAnswer(w, &unavailable)
		return
	}
	writeJSON(w, status, map[string]any{"error": map[string]string{"code": code.Code(failure).String(), "message": cause}})
}

func setHeaders(w http.ResponseWriter, rendered *answer.Answer) {
	for _, h := range rendered.Headers {
		w.Header().Set(h.Name, string(h.Value))
	}
}

func writeAnswer(w http.ResponseWriter, rendered *answer.Answer) {
	setHeaders(w, rendered)
	w.WriteHeader(rendered.Status)
	_, _ = w.Write(rendered.Body) // Nothing can be done for a client that has gone.
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Nothing can be done for a client that has gone.
}
