package envoy

import (
	"cmp"
	"context"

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
	if verdict := a.limiter.CheckKey(headers.authorization, headers.apiKey); verdict.Outcome == limiter.Allowed {
		x.checkPassed(verdict.KeyOwner)
	} else {
		x.answer.Render(&verdict, answer.NoHeaders, cmp.Or(header(ctx, answer.RequestIDHeader), string(headers.requestID)))
		x.checkFailed(&verdict)
	}
	return append(response, x.out...), nil
}

// checkedHeaders are those of the client's headers that a key check reads.
type checkedHeaders struct{ authorization, apiKey, requestID []byte }

func (c *checkedHeaders) decode(data []byte) (err error) {
	const attributes, request, http, headers, headerMap = 1, 4, 2, 3, 13
	c.readHeaders(read(data, &err), attributes, request, http, headers)
	c.readHeaders(read(data, &err), attributes, request, http, headerMap, 1)
	return err
}

// readHeaders follows a path of field numbers down to a list of headers.
func (c *checkedHeaders) readHeaders(r reader, path ...protowire.Number) {
	for r.next() {
		if !r.isBytes(path[0]) {
			continue
		}
		if len(path) > 1 {
			c.readHeaders(r.nested(), path[1:]...)
			continue
		}
		switch name, value := r.pair(true); string(name) {
		case "authorization":
			c.authorization = value
		case "x-api-key":
			c.apiKey = value
		case answer.RequestIDHeader:
			c.requestID = value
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

func (w *writer) checkPassed(account string) {
	w.wrapped(checkStatusField, int64(codes.OK))
	ok := w.open(okResponseField)
	w.overwriteHeader(answer.AccountHeader, []byte(account))
	w.close(ok)
	metadata := w.open(checkMetadataField)
	w.structField("account", account)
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
