package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// addresses is the page's own address, and every address that it holds.
func (p *page) addresses() string {
	all := p.path
	for _, node := range elements(p.root) {
		all += " " + attr(node, "href") + attr(node, "action") + attr(node, "data-revisit")
	}
	unescaped, err := url.QueryUnescape(all)
	require.NoError(p.t, err)
	return unescaped
}

func TestSearch(t *testing.T) {
	t.Parallel()
	const imported = "c2VjcmV0+a2V5/dGhhdA=="
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	file := filepath.Join(t.TempDir(), "keys.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`accounts: [{id: moved, keys: [{secret: "`+imported+`"}]}]`), 0o600))
	r.Run(t, "import", file)
	r.Run(t, "rules", "apply", dailyRules(t))
	key, token := r.CreateKey(t, "charlt_on"), newToken(t, r, "Sales", "editor")
	run := func(name string, test func(t *testing.T, home *page)) {
		t.Run(name, func(t *testing.T) { test(t, signedIn(t, r, token).get("/")) })
	}
	pastings := []string{"%s", "%s.", "<%s>", "api_key=%s"}

	run("a key is found however it was pasted", func(t *testing.T, home *page) {
		for secret, account := range map[string]string{key: "charlt_on", imported: "moved"} {
			for _, format := range pastings {
				found := home.search(fmt.Sprintf(format, secret)).is(http.StatusOK, "That key belongs to this account")
				require.Contains(t, found.path, accountPath(account))
				require.NotContains(t, found.addresses(), secret)
			}
		}
	})
	run("a text that finds nothing goes into no address", func(t *testing.T, home *page) {
		for _, secret := range []string{harness.AdminToken, token, key[:len(key)-1], imported[1:]} {
			for _, format := range pastings {
				require.NotContains(t, home.search(fmt.Sprintf(format, secret)).addresses(), secret)
			}
			for path, field := range map[string]string{"/audit": "actor", "/contracts": "search", "/rules": "search"} {
				require.NotContains(t, home.post(path, field, secret).is(http.StatusOK, "matches").addresses(), secret)
			}
		}
		home.search(key[:len(key)-1]).is(http.StatusNotFound, "No account has that key").holds("q", "")
		home.search("<"+harness.AdminToken+">").is(http.StatusNotFound).holds("q", "")
		home.search("newcomer").press("Open this account").is(http.StatusOK, "This account is not registered")
	})
	run("an id that holds a secret's prefix", func(t *testing.T, home *page) {
		require.Equal(t, accountPath("charlt_on"), home.search("charlt_on").path)
	})
	run("the end of a key, also of a revoked one", func(t *testing.T, home *page) {
		suffix := key[len(key)-4:]
		home.search(strings.ToLower(suffix)).is(http.StatusOK, "charlt_on")
		home.search(key).follow("Revoke").press("Review the change").press("Revoke key")
		home.search("…"+suffix).is(http.StatusOK, "charlt_on")
		require.Contains(t, r.Run(t, "account", "list", "--search", suffix), "charlt_on")
	})
	run("filters take any case", func(t *testing.T, home *page) {
		found := home.get("/audit").press("Filter", "actor", "sALES", "account", "CHARLT_ON").is(http.StatusOK, "key.revoke")
		require.Equal(t, "/audit?account=CHARLT_ON&actor=sALES", found.path)
		require.Contains(t, home.post("/rules", "search", "REPORTS").part("rules"), "route=reports")
	})
	run("contracts are filtered, and renewed from their list", func(t *testing.T, home *page) {
		soon := time.Now().AddDate(0, 0, 10).Format(time.DateOnly)
		r.Run(t, "contract", "add", "ending", "--minute", "1", "--hour", "2", "--day", "3", "--until", soon, "--note", "Order 77")
		r.Run(t, "contract", "add", "lasting", "--minute", "1", "--hour", "2", "--day", "3")
		list := home.get("/contracts").is(http.StatusOK, "lasting")
		for _, filter := range [][]string{{"search", "ORDER 7"}, {"search", "endi"}, {"show", "30"}} {
			found := list.press("Filter", filter...)
			require.NotContains(t, found.part("contracts"), "lasting")
			require.Contains(t, found.follow("Renew").is(http.StatusOK, "Order 77").path, "/contract/renew?account=ending")
		}
		require.NotContains(t, r.Run(t, "contract", "list", "--search", "order"), "lasting")
	})
}
