package envoy_test

import (
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"example.com/rlsd/deploy/envoy"
)

var update = flag.Bool("update", false, "rewrite the committed YAML files")

func TestCommittedFilesAreTheRendering(t *testing.T) {
	for file, variant := range map[string]envoy.Variant{
		"envoy.yaml": envoy.Keys, "envoy-jwt.yaml": envoy.JWT, "envoy-minimal.yaml": envoy.Minimal,
	} {
		config := envoy.Default()
		config.Variant = variant
		rendered, err := config.Render()
		require.NoError(t, err)
		if *update {
			require.NoError(t, os.WriteFile(file, rendered, 0o644))
		}
		committed, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Equal(t, string(rendered), string(committed), "run: go test ./deploy/envoy -update")
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for cause, change := range map[string]func(*envoy.Config){
		`unknown variant "full"`:      func(c *envoy.Config) { c.Variant = "full" },
		"account key is empty":        func(c *envoy.Config) { c.AccountKey = "" },
		"needs an issuer":             func(c *envoy.Config) { c.Variant, c.JWT.Issuer = envoy.JWT, "" },
		`listen address ":80"`:        func(c *envoy.Config) { c.Listen = ":80" },
		"only on an IP address":       func(c *envoy.Config) { c.Listen = "localhost:80" },
		`admin address "9901"`:        func(c *envoy.Config) { c.Admin = "9901" },
		`upstream address "http://a`:  func(c *envoy.Config) { c.Upstream = "http://a:80" },
		`rlsd address "b:70000"`:      func(c *envoy.Config) { c.Rlsd = []string{"a:1", "b:70000"} },
		"at least one rlsd":           func(c *envoy.Config) { c.Rlsd = nil },
		"failing open as well":        func(c *envoy.Config) { c.AdmitUnchecked = true },
		"needs the keys variant":      func(c *envoy.Config) { c.Variant, c.FailOpen, c.AdmitUnchecked = envoy.JWT, true, true },
		"cannot be stripped":          func(c *envoy.Config) { c.FailOpen, c.AdmitUnchecked, c.StripKey = true, true, true },
		"at least 1ms":                func(c *envoy.Config) { c.UpstreamTimeout = -1 },
		"domain is empty":             func(c *envoy.Config) { c.Domain = "" },
		"give both the quota path":    func(c *envoy.Config) { c.QuotaPath = "/quota" },
		"quota of an API key":         func(c *envoy.Config) { c.Variant, c.QuotaPath = envoy.JWT, "/quota" },
		"control character":           func(c *envoy.Config) { c.GatewayToken = "a\nb" },
		`"/docs/*" is not a plain`:    func(c *envoy.Config) { c.Public = []string{"/docs/*"} },
		`"" is not a plain`:           func(c *envoy.Config) { c.Public = []string{""} },
		"open the whole API":          func(c *envoy.Config) { c.Public = []string{"/"} },
		`"https://a.com/" is neither`: func(c *envoy.Config) { c.CORSOrigins = []string{"https://a.com/"} },
		`"a.com" is neither`:          func(c *envoy.Config) { c.CORSOrigins = []string{"a.com"} },
		"not a whole URL":             func(c *envoy.Config) { c.DocURL = "/errors" },
		"needs the CA":                func(c *envoy.Config) { c.TLS = envoy.TLS{Cert: "c", Key: "k"} },
		"a certificate and its key":   func(c *envoy.Config) { c.TLS = envoy.TLS{CA: "ca", Cert: "c"} },
		"give a server name":          func(c *envoy.Config) { c.TLS.CA, c.Rlsd = "ca", []string{"a:1", "b:1"} },
	} {
		config := envoy.Default()
		change(&config)
		_, err := config.Render()
		require.ErrorContains(t, err, cause)
	}
}

func TestSettingsStayText(t *testing.T) {
	config := envoy.Default()
	config.TLS.CA = "a \"b\" }\nadmin: #c"
	rendered, err := config.Render()
	require.NoError(t, err)
	asJSON, err := yaml.YAMLToJSONStrict(rendered)
	require.NoError(t, err)
	require.Contains(t, string(asJSON), `{"filename":"a \"b\" }\nadmin: #c"}`)
}

func TestTheReadingsOfAClaimsName(t *testing.T) {
	for claim, paths := range map[string][][]string{
		"sub":                      {{"sub"}},
		"org.id":                   {{"org.id"}, {"org", "id"}},
		"org..id":                  {{"org..id"}},
		"https://a.com/org":        {{"https://a.com/org"}},
		"https://a.com/claims.org": {{"https://a.com/claims.org"}, {"https://a.com/claims", "org"}},
	} {
		require.Equal(t, paths, envoy.Tokens{Claim: claim}.ClaimPaths())
	}
}
