// Package deploy_test keeps the deployment files true to their sources. The
// checks that need other programs are in the script named check.
package deploy_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"example.com/rlsd/deploy/envoy"
)

var update = flag.Bool("update", false, "rewrite the generated files")

const generatedNote = "# Generated from deploy/envoy by `go test ./deploy -update`. Change your own copy.\n"

func requireCurrent(t *testing.T, path, content string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(generatedNote+content), 0o644))
	}
	if read(t, path) != generatedNote+content {
		t.Errorf("%s is out of date; run: go test ./deploy -update", path)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func TestComposesEnvoyConfigIsCurrent(t *testing.T) {
	config := envoy.Default()
	config.Listen, config.Upstream = "0.0.0.0:10000", "upstream:8080"
	config.Rlsd = []string{"rlsd-1:8081", "rlsd-2:8081", "rlsd-3:8081"}
	config.GatewayToken = "THE-TOKEN"
	rendered, err := config.Render()
	require.NoError(t, err)
	// Envoy reads the token from its container's environment, so the file holds no secret.
	requireCurrent(t, "compose/envoy.yaml", strings.ReplaceAll(string(rendered), config.GatewayToken, "%ENVIRONMENT(RLSD_GATEWAY_TOKEN)%"))
}

// The recipes embed the very filters that the tests run in a real Envoy.
func TestGatewayRecipesAreCurrent(t *testing.T) {
	config := envoy.Default()
	config.Rlsd, config.Public = []string{"rlsd.rlsd.svc.cluster.local:8081"}, []string{"/login"}
	rendered, err := config.Render()
	require.NoError(t, err)
	var bootstrap yaml.Node
	require.NoError(t, yaml.Unmarshal(rendered, &bootstrap))
	filters := valueOf(&bootstrap, "http_filters")
	// The recipes choose public routes by path, so they give the guard more headers, and mark the facts in their own way.
	guard, descriptors := named(t, filters, "rlsd.guard"), valueOf(&bootstrap, "rate_limits")
	dropKey(valueOf(guard, "typed_config"), "headers")
	publicActions := valueOf(valueOf(valueOf(&bootstrap, "routes"), "rlsd.public"), "actions")
	pieces := map[string]*yaml.Node{
		"Cluster":      named(t, valueOf(&bootstrap, "clusters"), "rlsd"),
		"Mutations":    valueOf(&bootstrap, "mutations"),
		"Cost":         named(t, filters, "rlsd.cost"),
		"Hangup":       named(t, filters, "rlsd.hangup"),
		"RateLimit":    named(t, filters, "envoy.filters.http.ratelimit"),
		"Guard":        guard,
		"Facts":        valueOf(descriptors.Content[0], "actions"),
		"PublicFacts":  allButTheFirst(publicActions),
		"SecondCall":   allButTheFirst(descriptors),
		"QuotaHeaders": valueOf(&bootstrap, "response_headers_to_remove"),
		"LocalReply":   valueOf(&bootstrap, "local_reply_config"),
	}
	templates := template.New("")
	include := func(spaces int, name string, data any) (string, error) {
		var text strings.Builder
		err := templates.ExecuteTemplate(&text, name, data)
		return withMargin(spaces, text.String()), err
	}
	_, err = templates.Funcs(template.FuncMap{"indent": indent, "include": include}).ParseGlob("gateways/templates/*.yaml")
	require.NoError(t, err)
	for _, name := range []string{"envoy-gateway.yaml", "istio.yaml"} {
		var recipe strings.Builder
		require.NoError(t, templates.ExecuteTemplate(&recipe, name, pieces))
		requireCurrent(t, "gateways/"+name, recipe.String())
	}
}

// valueOf finds the first value with that key, at any depth.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Value == key {
			return node.Content[i+1]
		}
		if found := valueOf(child, key); found != nil {
			return found
		}
	}
	return nil
}

func named(t *testing.T, list *yaml.Node, name string) *yaml.Node {
	for _, item := range list.Content {
		if valueOf(item, "name").Value == name {
			return item
		}
	}
	t.Fatalf("Envoy's configuration has nothing named %s", name)
	return nil
}

func indent(spaces int, node *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := encoder.Encode(node)
	return withMargin(spaces, text.String()), err
}

func withMargin(spaces int, text string) string {
	margin := strings.Repeat(" ", spaces)
	return margin + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n"+margin)
}

func allButTheFirst(list *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: list.Content[1:]}
}

func dropKey(mapping *yaml.Node, key string) {
	at := slices.IndexFunc(mapping.Content, func(node *yaml.Node) bool { return node.Value == key })
	mapping.Content = slices.Delete(mapping.Content, at, at+2)
}
