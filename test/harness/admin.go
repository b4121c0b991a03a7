package harness

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
)

// Admin returns a client of the admin API with the root token, safe for any goroutine.
func (r *Rlsd) Admin() adminv1connect.AdminServiceClient { return r.AdminAs(AdminToken) }

// AdminAs is Admin with another token.
func (r *Rlsd) AdminAs(token string) adminv1connect.AdminServiceClient {
	return adminv1connect.NewAdminServiceClient(bearer{r.HTTP, token}, r.AdminURL)
}

// CreateKey returns a new API key of the account, which it registers if need be.
func (r *Rlsd) CreateKey(t testing.TB, account string) string {
	t.Helper()
	created, err := r.Admin().CreateKey(t.Context(), &adminv1.CreateKeyRequest{Account: account})
	require.NoError(t, err)
	return created.GetSecret()
}

type bearer struct {
	client *http.Client
	token  string
}

func (b bearer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.client.Do(request)
}
