package httpapi

import (
	"net/http"
	"strconv"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// domain is that of the calls that /auth and /quota make, and of the shipped Envoy configuration.
const domain = "api"

// Auth checks a client's key and charges its account, for Traefik's forwardAuth
// and Caddy's forward_auth. They pass a denial on to the client as it is.
func (a *API) Auth(w http.ResponseWriter, r *http.Request, _ []byte) error {
	return a.authorize(w, r, writeAnswer)
}

// NginxAuth is Auth for nginx's auth_request, which drops the body and takes any
// status but 401 and 403 for a failure. So both travel in headers.
func (a *API) NginxAuth(w http.ResponseWriter, r *http.Request, _ []byte) error {
	return a.authorize(w, r, func(w http.ResponseWriter, rendered *answer.Answer) {
		setHeaders(w, rendered)
		if rendered.Status != http.StatusOK {
			w.Header().Set("X-Rlsd-Status", strconv.Itoa(rendered.Status))
			w.Header().Set("X-Rlsd-Error", string(rendered.Body))
			w.WriteHeader(http.StatusForbidden)
		}
	})
}

// authorize takes no setting from the query or from a header, since proxies pass on the client's.
func (a *API) authorize(w http.ResponseWriter, r *http.Request, write func(http.ResponseWriter, *answer.Answer)) error {
	x := a.borrow()
	defer a.exchanges.Put(x)
	address := a.describeClient(&x.call, r)
	x.call.AddDescriptor().Add([]byte(limiter.AddressEntry), address)
	if err := a.decideForClient(w, r, x); err != nil {
		return err
	}
	if verdict := &x.call.Verdict; verdict.Outcome == limiter.Allowed {
		w.Header().Set(answer.AccountHeader, verdict.KeyOwner)
		if verdict.ShadowDenied {
			w.Header().Set("X-Rlsd-Shadow-Denied", "true")
		}
	}
	write(w, &x.answer)
	return nil
}

// describeClient adds a descriptor for the client's key, and one for the key with the address, which it returns.
func (a *API) describeClient(call *limiter.Call, r *http.Request) (address []byte) {
	call.Domain, call.Stage, address = []byte(domain), limiter.Before, []byte(a.trusted.clientAddress(r))
	key, authorization, apiKey := []byte(limiter.KeyEntry), []byte(r.Header.Get("Authorization")), []byte(r.Header.Get("X-Api-Key"))
	byKey := call.AddDescriptor()
	byKey.Add(key, authorization)
	byKey.Add(key, apiKey)
	// A call has one identity, so this entry needs no value of its own.
	byBoth := call.AddDescriptor()
	byBoth.Add(key, nil)
	byBoth.Add([]byte(limiter.AddressEntry), address)
	return address
}

// decideForClient always returns the request's id, because not every proxy makes one.
func (a *API) decideForClient(w http.ResponseWriter, r *http.Request, x *exchange) error {
	if err := a.limiter.Decide(r.Context(), &x.call); err != nil {
		return err
	}
	id := answer.CorrelationID(r.Header.Get(answer.RequestIDHeader))
	w.Header().Set(answer.RequestIDHeader, id)
	w.Header().Set("Cache-Control", "no-store")
	x.answer.Render(&x.call.Verdict, a.style, id)
	return nil
}
