package envoy

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// Check answers an envoy.service.auth.v3.CheckRequest. It charges nothing.
func (a *Adapter) Check(ctx context.Context, request, response []byte) ([]byte, error) {
	var headers checkedHeaders
	if err := headers.decode(request); err != nil {
		return nil, malformed(err)
	}
	x := a.borrow()
	defer a.giveBack(x, request)
	verdict := a.limiter.CheckKey(headers.authorization, headers.apiKey)
	switch {
	case headers.public:
		x.checkPassed("", "", a.forged(headers.names), &headers.overrides)
	case verdict.Outcome == limiter.Allowed:
		x.checkPassed(verdict.KeyOwner, verdict.KeyID, a.forged(headers.names), &headers.overrides)
	default:
		x.answer.Render(&verdict, answer.NoHeaders, cmp.Or(header(ctx, answer.RequestIDHeader), string(headers.requestID)))
		x.checkFailed(&verdict)
	}
	return append(response, x.out...), nil
}

// checkedHeaders are those of the client's headers that a key check reads.
type checkedHeaders struct {
	authorization, apiKey, requestID []byte
	overrides                        overrides
	// names has the name of every header.
	names [][]byte
	// public is set by the route's context extension rlsd.public, which a client cannot send.
	public bool
}

// overrides has, for each of answer.OverrideHeaders, all of its values with a comma after each.
type overrides [3][]byte

// forged picks the headers that the gateway must remove. Contour cannot name them by a pattern itself.
func (a *Adapter) forged(names [][]byte) [][]byte {
	return slices.DeleteFunc(names, func(name []byte) bool { return !a.forgedHeaders.Match(name) })
}

func (c *checkedHeaders) decode(data []byte) (err error) {
	const attributes, contextExtensions, request, http, headers, headerMap = 1, 10, 4, 2, 3, 13
	readPairs(read(data, &err), c.addHeader, attributes, request, http, headers)
	readPairs(read(data, &err), c.addHeader, attributes, request, http, headerMap, 1)
	readPairs(read(data, &err), func(name, value []byte) {
		c.public = c.public || string(name) == limiter.PublicEntry && string(value) == "true"
	}, attributes, contextExtensions)
	return err
}

func (c *checkedHeaders) addHeader(name, value []byte) {
	c.names = append(c.names, name)
	switch string(name) {
	case "authorization":
		c.authorization = value
	case "x-api-key":
		c.apiKey = value
	case answer.RequestIDHeader:
		c.requestID = value
	}
	for i, override := range answer.OverrideHeaders() {
		if string(name) == override {
			c.overrides[i] = append(append(c.overrides[i], value...), ',')
		}
	}
}

// readPairs follows a path of field numbers down to a list of names and values.
func readPairs(r reader, add func(name, value []byte), path ...protowire.Number) {
	for r.next() {
		switch {
		case !r.isBytes(path[0]):
		case len(path) > 1:
			readPairs(r.nested(), add, path[1:]...)
		default:
			add(r.pair(true))
		}
	}
}

// The fields of envoy.service.auth.v3.CheckResponse.
const (
	checkStatusField    = 1
	deniedResponseField = 2
	okResponseField     = 3
	checkMetadataField  = 4
)

// checkPassed lets a request in. One on a public route has no account and no key.
func (w *writer) checkPassed(account, keyID string, forged [][]byte, overrides *overrides) {
	const headersToRemove = 5
	w.wrapped(checkStatusField, int64(codes.OK))
	ok := w.open(okResponseField)
	for _, name := range forged {
		// Envoy removes headers after it has set them, so naming either of these would remove its true value.
		if account == "" || string(name) != answer.AccountHeader && string(name) != answer.KeyIDHeader {
			w.bytes(headersToRemove, name)
		}
	}
	// The rate-limit call that follows would carry only the first of a repeated header, and Contour
	// cannot remove the others. So they are replaced by one header that lists them all.
	for i, name := range answer.OverrideHeaders() {
		if list := bytes.TrimSuffix(overrides[i], []byte(",")); bytes.ContainsRune(list, ',') {
			w.overwriteHeader(name, bytes.ToValidUTF8(list, []byte("!")))
		}
	}
	if account == "" {
		w.close(ok)
		return
	}
	w.overwriteHeader(answer.AccountHeader, []byte(account))
	w.overwriteHeader(answer.KeyIDHeader, []byte(keyID))
	w.close(ok)
	metadata := w.open(checkMetadataField)
	w.structField("account", account)
	w.structField("key_id", keyID)
	w.close(metadata)
}

func (x *exchange) checkFailed(verdict *limiter.Verdict) {
	const httpStatus, body = 1, 3
	code := codes.Unauthenticated
	if verdict.Outcome == limiter.Suspended {
		code = codes.PermissionDenied
	}
	x.wrapped(checkStatusField, int64(code))
	denied := x.open(deniedResponseField)
	x.wrapped(httpStatus, int64(x.answer.Status))
	for _, h := range x.answer.Headers {
		x.overwriteHeader(h.Name, h.Value)
	}
	x.bytes(body, x.answer.Body)
	x.close(denied)
}

// overwriteHeader writes a HeaderValueOption, which is field 2 of both kinds of response.
func (w *writer) overwriteHeader(name string, value []byte) {
	const header, appendAction = 1, 3
	option := w.open(2)
	w.header(header, name, value)
	w.number(appendAction, int64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
	w.close(option)
}
