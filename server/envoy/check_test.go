package envoy

import (
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/tiers"
)

func checkOf(http *authv3.AttributeContext_HttpRequest) *authv3.CheckRequest {
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: http}}}
}

func sending(name, value string) *authv3.CheckRequest {
	return checkOf(&authv3.AttributeContext_HttpRequest{
		Headers: map[string]string{name: value, "x-request-id": "request-1", "x-account-id": "victim", "user-agent": "???"},
	})
}

func (s service) checked(request proto.Message) *authv3.CheckResponse {
	var response authv3.CheckResponse
	s.exchange(s.Check, request, &response)
	require.NoError(s.t, response.ValidateAll())
	return &response
}

func TestCheckNamesTheKeysAccount(t *testing.T) {
	s := start(t)
	s.AddKey("secret", "acme")
	for _, request := range []proto.Message{
		sending("authorization", "API secret"),
		sending("x-api-key", "secret"),
		withBytes(t, sending("authorization", "Bearer secret"), "???", "\xff\xfe\xfd"),
		checkOf(&authv3.AttributeContext_HttpRequest{HeaderMap: &corev3.HeaderMap{
			Headers: []*corev3.HeaderValue{{Key: "authorization", RawValue: []byte("API secret")}},
		}}),
	} {
		response := s.checked(request)
		require.EqualValues(t, codes.OK, response.Status.Code)
		require.Equal(t, map[string]any{"account": "acme", "key_id": "k-1"}, response.DynamicMetadata.AsMap())
		require.True(t, proto.Equal(&authv3.OkHttpResponse{Headers: []*corev3.HeaderValueOption{{
			Header:       &corev3.HeaderValue{Key: "x-account-id", Value: "acme"},
			AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		}, {
			Header:       &corev3.HeaderValue{Key: "x-rlsd-key-id", Value: "k-1"},
			AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		}}}, response.GetOkResponse()))
	}
	require.Zero(t, s.Used("acme"))
}

func TestCheckDeniesWithTheJSONError(t *testing.T) {
	s := start(t)
	s.AddKey("secret", "acme")
	s.EditGrant("acme", func(g *tiers.Grant) { g.Suspended = true })
	requireDenial := func(value string, code codes.Code, status typev3.StatusCode, name string) {
		response := s.checked(sending("authorization", value))
		require.EqualValues(t, code, response.Status.Code)
		require.Nil(t, response.DynamicMetadata)
		require.Equal(t, status, response.GetDeniedResponse().Status.Code)
		body := parseError(t, []byte(response.GetDeniedResponse().Body))
		require.Equal(t, []string{name, "request-1"}, []string{body.Code, body.CorrelationID})
	}
	for _, value := range []string{"", "API", "API unknown"} {
		requireDenial(value, codes.Unauthenticated, typev3.StatusCode_Unauthorized, "UNAUTHORIZED")
	}
	requireDenial("API secret", codes.PermissionDenied, typev3.StatusCode_Forbidden, "ACCOUNT_SUSPENDED")
	require.NotNil(t, s.checked(&authv3.CheckRequest{}).GetDeniedResponse())
}

func TestCheckNamesTheForgedHeadersAlsoOnAPublicRoute(t *testing.T) {
	s := start(t)
	s.AddKey("secret", "acme")
	request := checkOf(&authv3.AttributeContext_HttpRequest{Headers: map[string]string{
		"x-api-key": "secret", "x-account-id": "victim", "x.account_id": "victim", "x-rlsd-ticket": "old", "x_account_name": "own", "rlsd.public": "true",
	}})
	require.ElementsMatch(t, []string{"x.account_id", "x-rlsd-ticket"}, s.checked(request).GetOkResponse().GetHeadersToRemove())

	delete(request.Attributes.Request.Http.Headers, "x-api-key")
	require.NotNil(t, s.checked(request).GetDeniedResponse())
	request.Attributes.ContextExtensions = map[string]string{"rlsd.public": "true"}
	public := s.checked(request).GetOkResponse()
	require.ElementsMatch(t, []string{"x-account-id", "x.account_id", "x-rlsd-ticket"}, public.GetHeadersToRemove())
	require.Empty(t, public.GetHeaders())
}

func TestCheckJoinsTheOverridesThatEnvoySendsOneByOne(t *testing.T) {
	request := checkOf(&authv3.AttributeContext_HttpRequest{HeaderMap: &corev3.HeaderMap{Headers: []*corev3.HeaderValue{
		{Key: "x-http-method", RawValue: []byte("P\xffT")}, {Key: "x-method-override", RawValue: []byte("PUT")}, {Key: "x-http-method", RawValue: []byte("POST")},
	}}})
	request.Attributes.ContextExtensions = map[string]string{"rlsd.public": "true"}
	headers := start(t).checked(request).GetOkResponse().GetHeaders()
	require.Len(t, headers, 1)
	require.Equal(t, []string{"x-http-method", "P!T,POST"}, []string{headers[0].Header.Key, headers[0].Header.Value})
}
