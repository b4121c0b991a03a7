package server

import (
	"context"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
)

// checkRequest is the two headers that matter in an envoy.service.auth.v3.CheckRequest.
type checkRequest struct {
	authorization string
	requestID     []byte
}

func (c *checkRequest) decode(data []byte) (err error) {
	const attributes, request, http, headers, headerMap = 1, 4, 2, 3, 13
	c.readHeaders(read(data, &err), attributes, request, http, headers)
	c.readHeaders(read(data, &err), attributes, request, http, headerMap, 1)
	return err
}

// readHeaders follows a path of field numbers down to a list of headers.
func (c *checkRequest) readHeaders(r reader, path ...protowire.Number) {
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
			c.authorization = string(value)
		case "x-request-id":
			c.requestID = append(c.requestID[:0], value...)
		}
	}
}

func (c *checkRequest) key() string {
	scheme, key, _ := strings.Cut(c.authorization, " ")
	if strings.EqualFold(scheme, "API") || strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return ""
}

// check answers with an envoy.service.auth.v3.CheckResponse.
func (s *Server) check(ctx context.Context, decode func(any) error) (any, error) {
	var request checkRequest
	if err := s.receive(decode, &request); err != nil {
		return nil, err
	}
	if !s.started.Load() {
		return nil, s.refuse(codes.Unavailable, notReady)
	}
	w := writer{make([]byte, 0, 128)}
	if account, ok := s.config.Tiers.Authenticate(request.key(), s.config.Now()); ok {
		s.metrics.keysAccepted.Inc()
		w.checkPassed(account)
	} else {
		s.metrics.keysRejected.Inc()
		w.checkFailed(correlationID(ctx, request.requestID))
	}
	return &encoded{data: w.out}, nil
}

func (w *writer) checkPassed(account string) {
	const okResponse, dynamicMetadata, stringValue = 3, 4, 3
	w.checkStatus(codes.OK)
	ok := w.open(okResponse)
	w.overwriteHeader("x-account-id", account)
	w.close(ok)
	metadata := w.open(dynamicMetadata)
	w.structField("account", func() { w.string(stringValue, account) })
	w.close(metadata)
}

func (w *writer) checkFailed(correlationID string) {
	const deniedResponse = 2
	w.checkStatus(codes.Unauthenticated)
	denied := w.open(deniedResponse)
	status := w.open(1)
	w.number(1, int64(typev3.StatusCode_Unauthorized))
	w.close(status)
	w.overwriteHeader("content-type", "application/json")
	w.overwriteHeader("www-authenticate", "Bearer")
	body := w.open(3)
	w.unauthorizedBody(correlationID)
	w.close(body)
	w.close(denied)
}

func (w *writer) checkStatus(code codes.Code) {
	status := w.open(1)
	w.number(1, int64(code))
	w.close(status)
}

// overwriteHeader writes a HeaderValueOption, which is field 2 of both kinds of response.
func (w *writer) overwriteHeader(name, value string) {
	option := w.open(2)
	header := w.open(1)
	w.string(1, name)
	w.string(2, value)
	w.close(header)
	w.number(3, int64(corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD))
	w.close(option)
}
