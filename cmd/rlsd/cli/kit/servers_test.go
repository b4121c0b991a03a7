package kit

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestOfSeveralServersTheFirstThatIsReadyGetsAWriteAndNoOtherDoes(t *testing.T) {
	t.Setenv("RLSD_ADMIN_TOKEN", "secret")
	calls := make(chan string, 10)
	serve := func(name string, status int) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls <- name + " " + path.Base(r.URL.Path)
			if path.Base(r.URL.Path) != "WhoAmI" {
				panic(http.ErrAbortHandler) // the write may have been made
			}
			w.Header().Set("Content-Type", "application/proto")
			w.WriteHeader(status)
		}))
		t.Cleanup(server.Close)
		return server
	}
	starting, ready, spare, dead := serve("starting", http.StatusServiceUnavailable), serve("ready", http.StatusOK), serve("spare", http.StatusOK), serve("dead", 0)
	dead.Close()

	client := AdminClient{server: strings.Join([]string{dead.URL, starting.URL, ready.URL, spare.URL}, ", "), timeout: time.Minute}
	require.NoError(t, client.connect(t.Context()))
	_, err := client.TopUp(t.Context(), &adminv1.TopUpRequest{})
	require.Error(t, err)
	require.Equal(t, []string{"starting WhoAmI", "ready WhoAmI", "ready TopUp"}, []string{<-calls, <-calls, <-calls})
	require.Empty(t, calls)

	client = AdminClient{server: dead.URL + "," + starting.URL, timeout: time.Minute}
	err = client.connect(t.Context())
	require.ErrorContains(t, err, dead.URL+": ")
	require.ErrorContains(t, err, starting.URL+": ")

	client = AdminClient{server: ready.URL + ",rlsd.invalid:1", timeout: time.Minute}
	require.ErrorContains(t, client.connect(t.Context()), "in the clear")
}
