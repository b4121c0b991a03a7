package console

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// newClient reaches the admin API without a socket, yet through its own check
// of token and role.
func newClient(api http.Handler) adminv1connect.AdminServiceClient {
	return adminv1connect.NewAdminServiceClient(inProcess{api}, "http://in-process")
}

type tokenKey struct{}

// withToken names the token for the calls made under the returned context.
func withToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

type inProcess struct{ api http.Handler }

func (p inProcess) Do(request *http.Request) (*http.Response, error) {
	token, _ := request.Context().Value(tokenKey{}).(string)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Del("Accept-Encoding")
	answer := &recording{header: http.Header{}, status: http.StatusOK}
	p.api.ServeHTTP(answer, request)
	return &http.Response{StatusCode: answer.status, Header: answer.header, Body: io.NopCloser(&answer.Buffer)}, request.Body.Close()
}

type recording struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recording) Header() http.Header    { return r.header }
func (r *recording) WriteHeader(status int) { r.status = status }

// Flush lets a streaming method answer. The caller reads it all afterwards.
func (r *recording) Flush() {}
