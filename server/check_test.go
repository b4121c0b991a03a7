package server

import (
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func checkOf(http *authv3.AttributeContext_HttpRequest) *authv3.CheckRequest {
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{Request: &authv3.AttributeContext_Request{Http: http}}}
}

func authorizing(value string) *authv3.CheckRequest {
	return checkOf(&authv3.AttributeContext_HttpRequest{
		Headers: map[string]string{"authorization": value, "x-request-id": "request-1", "x-account-id": "victim", "user-agent": "???"},
	})
}

func (s *service) checked(t *testing.T, request proto.Message) *authv3.CheckResponse {
	var response authv3.CheckResponse
	require.NoError(t, s.conn.Invoke(s.ctx, authv3.Authorization_Check_FullMethodName, request, &response))
	require.NoError(t, response.ValidateAll())
	return &response
}

func TestCheckNamesTheKeysAccount(t *testing.T) {
	t.Parallel()
	s := start(t)
	key, err := s.api().CreateKey(s.ctx, &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	for _, request := range []proto.Message{
		authorizing("API " + key.Secret),
		authorizing("bearer  " + key.Secret),
		withBytes(t, authorizing("Bearer "+key.Secret), "???", "\xff\xfe\xfd"),
		checkOf(&authv3.AttributeContext_HttpRequest{HeaderMap: &corev3.HeaderMap{
			Headers: []*corev3.HeaderValue{{Key: "authorization", RawValue: []byte("API " + key.Secret)}},
		}}),
	} {
		response := s.checked(t, request)
		require.EqualValues(t, codes.OK, response.Status.Code)
		require.Equal(t, map[string]any{"account": "acme"}, response.DynamicMetadata.AsMap())
		require.True(t, proto.Equal(&authv3.OkHttpResponse{Headers: []*corev3.HeaderValueOption{{
			Header:       &corev3.HeaderValue{Key: "x-account-id", Value: "acme"},
			AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
		}}}, response.GetOkResponse()))
	}
}

func TestCheckAnswersABadKeyWithAJSON401(t *testing.T) {
	t.Parallel()
	s := start(t)
	revoked, err := s.api().CreateKey(s.ctx, &adminv1.CreateKeyRequest{Account: "acme"})
	require.NoError(t, err)
	_, err = s.api().RevokeKey(s.ctx, &adminv1.RevokeKeyRequest{Id: revoked.Key.Id})
	require.NoError(t, err)
	pass, err := s.api().StartDayPass(s.ctx, &adminv1.StartDayPassRequest{})
	require.NoError(t, err)
	s.at(86399)
	require.NotNil(t, s.checked(t, authorizing("API "+pass.Secret)).GetOkResponse())
	require.Nil(t, s.checked(t, authorizing("Basic "+pass.Secret)).GetOkResponse())
	s.at(86400)

	for _, value := range []string{"", "API", "API unknown", "API " + revoked.Secret, "API " + pass.Secret} {
		response := s.checked(t, authorizing(value))
		require.EqualValues(t, codes.Unauthenticated, response.Status.Code)
		require.Nil(t, response.DynamicMetadata)
		require.Equal(t, typev3.StatusCode_Unauthorized, response.GetDeniedResponse().Status.Code)
		require.Equal(t, errorBody{"UNAUTHORIZED", "request-1"}, parseError(t, []byte(response.GetDeniedResponse().Body)))
	}
	require.NotNil(t, s.checked(t, &authv3.CheckRequest{}).GetDeniedResponse())
	require.NotContains(t, s.logs.String(), pass.Secret)
}
func withBytes(t *testing.T, message proto.Message, placeholder, replacement string) proto.Message {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	raw := &emptypb.Empty{}
	raw.ProtoReflect().SetUnknown([]byte(strings.ReplaceAll(string(data), placeholder, replacement)))
	return raw
}
