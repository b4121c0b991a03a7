package admin

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func TestFewTransfersRunAtOnce(t *testing.T) {
	f := newFixture(t)
	for method, what := range map[string]string{
		"Import": "imports", "Export": "exports", "StreamExport": "streamed exports", "ExportUsageHistory": "exports of usage history",
	} {
		// Each slow request stops partway through its body. A stream's begins with five bytes of framing.
		contentType, beginning := "application/json", []string{" ", "{}"}
		if method == "StreamExport" || method == "ExportUsageHistory" {
			contentType, beginning = "application/connect+json", []string{"\x00", "\x00"}
		}
		var slow errgroup.Group
		var uploads []*io.PipeWriter
		for range maxTransfers {
			body, upload := io.Pipe()
			defer upload.Close()
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, f.server.URL+"/rlsd.admin.v1.AdminService/"+method, body)
			require.NoError(t, err)
			// With Expect, the body is taken only once the request has its place.
			request.Header = http.Header{"Content-Type": {contentType}, "Authorization": {"Bearer " + rootToken}, "Expect": {"100-continue"}}
			slow.Go(func() error {
				response, err := (&http.Transport{ExpectContinueTimeout: time.Hour, DisableKeepAlives: true}).RoundTrip(request)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				_, err = io.Copy(io.Discard, response.Body)
				return err
			})
			// The client reads the first byte early, to see whether there is a body.
			for _, part := range beginning {
				_, err = io.WriteString(upload, part)
				require.NoError(t, err)
			}
			uploads = append(uploads, upload)
		}
		code, answer := f.post(method, rootToken, "{}")
		require.Equal(t, http.StatusTooManyRequests, code)
		require.Contains(t, answer, "already running 2 "+what)
		code, _ = f.post("WhoAmI", rootToken, "{}")
		require.Equal(t, http.StatusOK, code)

		for _, upload := range uploads {
			upload.Close()
		}
		require.NoError(t, slow.Wait())
		require.Eventually(t, func() bool {
			code, _ := f.post(method, rootToken, "{}")
			return code != http.StatusTooManyRequests
		}, time.Minute, 10*time.Millisecond)
	}
}
