package httpapi

import (
	"net/http"
	"strconv"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

// domain is that of the calls that this package makes for a client.
const domain = rules.GatewayDomain

// Auth answers a proxy that asks before it forwards a request. The proxy chooses among
// its forms by the path alone, since it passes on the client's query and headers.
type Auth struct {
	*API
	// Public is for a route that needs no key. Only the rules on addresses and endpoints apply.
	Public bool
	// Nginx is for auth_request, which drops the body and takes any status but 401 and 403 for a
	// failure. Both then travel in headers. Traefik and Caddy pass a denial on to the client as it is.
	Nginx bool
}

// Serve checks the client's key and charges its account. It never takes a slot,
// because these proxies make no second call that would free it.
func (a Auth) Serve(w http.ResponseWriter, r *http.Request, _ []byte) error {
	x := a.borrow()
	defer a.exchanges.Put(x)
	x.call.Domain, x.call.Stage = []byte(domain), limiter.Before
	a.addFacts(x.call.AddDescriptor(), r)
	if err := a.decideForClient(w, r, x); err != nil {
		return err
	}
	verdict := &x.call.Verdict
	for name, value := range answer.ForAPI(verdict) {
		w.Header().Set(name, value)
	}
	if verdict.ShadowDenied {
		w.Header().Set("X-Rlsd-Shadow-Denied", "true")
	}

	if !a.Nginx || x.answer.Status == http.StatusOK {
		writeAnswer(w, &x.answer)
		return nil
	}
	setHeaders(w, &x.answer)
	w.Header().Set("X-Rlsd-Status", strconv.Itoa(x.answer.Status))
	w.Header().Set("X-Rlsd-Error", string(x.answer.Body))
	w.WriteHeader(http.StatusForbidden)
	return nil
}

// addFacts describes the client's request as Envoy would.
func (a Auth) addFacts(d *limiter.Descriptor, r *http.Request) {
	if a.Public {
		add(d, limiter.PublicEntry, "true")
	} else {
		addCredentials(d, r)
	}
	add(d, rules.AddressKey, a.trusted.clientAddress(r))
	add(d, limiter.PathEntry, lastValue(r, "X-Forwarded-Uri"))
	add(d, limiter.MethodEntry, lastValue(r, "X-Forwarded-Method"))
	for _, override := range answer.OverrideHeaders() {
		for _, method := range r.Header.Values(override) {
			add(d, limiter.MethodEntry, method)
		}
	}
}

// lastValue is the value that a proxy wrote, even if it left the client's own in front.
func lastValue(r *http.Request, header string) string {
	if values := r.Header[header]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func addCredentials(d *limiter.Descriptor, r *http.Request) {
	add(d, limiter.KeyEntry, r.Header.Get("Authorization"))
	add(d, limiter.KeyEntry, r.Header.Get("X-Api-Key"))
}

func add(d *limiter.Descriptor, key, value string) { d.Add([]byte(key), []byte(value)) }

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
