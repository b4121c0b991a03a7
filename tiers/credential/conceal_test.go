package credential

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
)

type names map[string]string

func (n names) KeyName(text string) (string, bool) { return n[text], n[text] != "" }

func TestConcealReplacesOnlyKeys(t *testing.T) {
	const own = "rlk_ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	keys := names{"Imported-Key": "acme/main", "with/odd=marks": "globex/main", own: "acme/k-1"}
	standIn := Conceal(nil, own)
	require.Regexp(t, `^\(key \.\.\.WXYZ/[0-9a-f]{16}\)$`, standIn)
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for text, want := range map[string]string{
		own: standIn, "Bearer " + own: "Bearer " + standIn, basic("api:" + own): "Basic " + standIn,
		"Imported-Key": "(key acme/main)", basic("Imported-Key:"): "Basic (key acme/main)",
		"with/odd=marks": "(key globex/main)", "API with/odd=marks": "API (key globex/main)",
		"/search?a=Imported-Key&b=" + own + "&page=2": "/search?a=(key acme/main)&b=" + standIn + "&page=2",
		"/search?api_key=another-value":               "/search?api_key=another-value",
		"charlt_onward":                               "charlt_onward",
	} {
		require.Equal(t, want, Conceal(keys, text))
		require.Equal(t, want, Conceal(keys, want), "concealing twice changes nothing")
	}
	require.NotContains(t, Conceal(keys, "<"+own+">."), "ABCDEF")
}
