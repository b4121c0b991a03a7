package ops_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

// The chart allows 1536 MiB. The worst requests must leave half of that to the
// accounts. Time is counted on the processor, so a busy machine cannot fail the test.
const (
	maxRequestMemory = 768 << 20
	maxCPUSeconds    = 40
)

// heavyRequest is sent twice at once, which is as many as a replica takes.
type heavyRequest struct {
	name, path, contentType string
	body                    []byte
	want                    string
}

func joined(count int, item func(int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func repeated(count int, item string) string { return joined(count, func(int) string { return item }) }

func heavyImports(t *testing.T) []heavyRequest {
	const path = "/rlsd.admin.v1.AdminService/Import"
	dryRun := func(name, accounts, want string) heavyRequest {
		return heavyRequest{name, path, "application/json", []byte(`{"dry_run":true,"max_differences":-1,"state":{"accounts":[` + accounts + `]}}`), want}
	}
	binary := func(name string, count int, want string) heavyRequest {
		body, err := proto.Marshal(&adminv1.ImportRequest{DryRun: true, State: &adminv1.State{Accounts: slices.Repeat([]*adminv1.Account{{}}, count)}})
		require.NoError(t, err)
		return heavyRequest{name, path, "application/proto", body, want}
	}
	contracts := joined(500, func(i int) string {
		return fmt.Sprintf(`{"limits":{"per_minute":%d,"per_hour":1,"per_day":1},"until":"%d-01-01T00:00:00Z"}`, i, 3000-i)
	})
	return []heavyRequest{
		binary("too many values", 8_000_000, "send it in parts"),
		binary("too many empty accounts", 999_000, "send it in parts"),
		binary("the most empty accounts", 499_000, "the account is missing"),
		dryRun("too many empty contracts", `{"id":"a","contracts":[`+repeated(2_000_000, "{}")+`]}`, "send it in parts"),
		dryRun("the most empty keys", `{"id":"a","keys":[`+repeated(499_000, "{}")+`]}`, "give either the key"),
		dryRun("the most new accounts", joined(200_000, func(i int) string { return fmt.Sprintf(`{"id":"a%d"}`, i) }), "200000"),
		dryRun("the largest accounts", joined(40, func(i int) string { return fmt.Sprintf(`{"id":"a%d","contracts":[%s]}`, i, contracts) }), `"created"`),
	}
}

func upload(t *testing.T, name, fileName, content, want string) heavyRequest {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", fileName)
	require.NoError(t, err)
	_, err = io.WriteString(file, content)
	require.NoError(t, err)
	require.NoError(t, form.Close())
	return heavyRequest{name, "/upload", form.FormDataContentType(), body.Bytes(), want}
}

func workbookWithStyles(t *testing.T, count int) string {
	var zipped strings.Builder
	archive := zip.NewWriter(&zipped)
	part, err := archive.Create("xl/styles.xml")
	require.NoError(t, err)
	_, err = io.WriteString(part, "<styleSheet><cellXfs>"+strings.Repeat("<xf/>", count)+"</cellXfs></styleSheet>")
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return zipped.String()
}

func heavyUploads(t *testing.T) []heavyRequest {
	rows := strings.ReplaceAll(joined(100_000, func(i int) string { return fmt.Sprintf("a%d;growth;1;2;3;2099-01-01", i) }), ",", "\n")
	return []heavyRequest{
		upload(t, "too many rows", "a.csv", "account\n"+strings.Repeat("a\n", 4_000_000), "more than 100000 rows"),
		upload(t, "too many cells", "a.csv", "account\n"+strings.Repeat(",", 8_000_000), "row is longer"),
		upload(t, "the most rows", "a.csv", "account;plan;per_minute;per_hour;per_day;until\n"+rows, "100000"),
		upload(t, "too large a workbook", "a.xlsx", workbookWithStyles(t, 6_000_000), "too large once it is unzipped"),
		upload(t, "the largest workbook", "a.xlsx", workbookWithStyles(t, 1_000_000), `id="problems"`),
	}
}

func (h heavyRequest) send(t *testing.T, r *harness.Rlsd, token string) {
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	client := &http.Client{Jar: jar}
	defer client.CloseIdleConnections()
	signedIn, err := client.PostForm(r.AdminURL+"/sign-in", url.Values{"token": {token}})
	require.NoError(t, err)
	require.NoError(t, signedIn.Body.Close())

	var both sync.WaitGroup
	for range 2 {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.AdminURL+h.path, bytes.NewReader(h.body))
		require.NoError(t, err)
		// With Expect, a refusal that comes before the body is not lost to a broken pipe.
		request.Header = http.Header{"Content-Type": {h.contentType}, "Authorization": {"Bearer " + token}, "Expect": {"100-continue"}}
		both.Go(func() {
			response, err := client.Do(request)
			if assert.NoError(t, err, h.name) {
				defer response.Body.Close()
				answer, _ := io.ReadAll(response.Body)
				assert.True(t, bytes.Contains(answer, []byte(h.want)), "%s: %.2000s", h.name, answer)
			}
		})
	}
	both.Wait()
}

func TestWorstAdminRequestsFitInMemory(t *testing.T) {
	t.Parallel()
	// In the chart's container the limit would be found by itself.
	r := harness.StartRlsd(t, harness.RlsdOptions{Env: []string{fmt.Sprint("GOMEMLIMIT=", maxRequestMemory*3/4)}})
	process, err := procfs.NewProc(r.PID())
	require.NoError(t, err)
	spent := func() (peakBytes uint64, cpuSeconds float64) {
		status, err := process.NewStatus()
		require.NoError(t, err)
		stat, err := process.Stat()
		require.NoError(t, err)
		return status.VmHWM, stat.CPUTime()
	}

	viewer, err := r.Admin().CreateToken(t.Context(), &adminv1.CreateTokenRequest{Name: "viewer", Role: adminv1.Role_ROLE_VIEWER})
	require.NoError(t, err)
	uploads := heavyUploads(t)
	refused := uploads[0]
	refused.want = "editor role"
	refused.send(t, r, viewer.GetSecret())

	for _, request := range append(heavyImports(t), uploads...) {
		_, before := spent()
		request.send(t, r, harness.AdminToken)
		peak, after := spent()
		t.Logf("%s: %.1f s on the processor, and a peak of %d MiB so far", request.name, after-before, peak>>20)
		require.Less(t, peak, uint64(maxRequestMemory), request.name)
		require.Less(t, after-before, float64(maxCPUSeconds), request.name)
	}
}
