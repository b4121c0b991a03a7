package envoy_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"example.com/rlsd/test/harness"
)

// contourPolicy is the rateLimitPolicy of an HTTPProxy.
type contourPolicy struct {
	Global struct {
		Descriptors []struct {
			Entries []struct {
				RequestHeader *struct{ HeaderName, DescriptorKey string }
				GenericKey    *struct{ Key, Value string }
			}
		}
	}
}

// rateLimits translates the policy for Envoy, as Contour does.
func (p contourPolicy) rateLimits() (limits []any) {
	for _, descriptor := range p.Global.Descriptors {
		var actions []any
		for _, entry := range descriptor.Entries {
			action := object{"remote_address": object{}}
			if header := entry.RequestHeader; header != nil {
				action = object{"request_headers": object{"header_name": header.HeaderName, "descriptor_key": header.DescriptorKey}}
			} else if fixed := entry.GenericKey; fixed != nil {
				action = object{"generic_key": object{"descriptor_key": fixed.Key, "descriptor_value": fixed.Value}}
			}
			actions = append(actions, action)
		}
		limits = append(limits, object{"actions": actions})
	}
	return limits
}

// contourRecipe is what Contour makes of the recipe, with its public route uncommented.
func contourRecipe(t *testing.T, rlsd string) patched {
	content, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "gateways", "contour", "3-proxy.yaml"))
	require.NoError(t, err)
	var proxy struct {
		Spec struct {
			VirtualHost struct{ RateLimitPolicy contourPolicy }
			Routes      []struct {
				Conditions            []struct{ Prefix, Exact string }
				AuthPolicy            struct{ Context map[string]string }
				RateLimitPolicy       contourPolicy
				ResponseHeadersPolicy struct{ Remove []string }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(strings.NewReplacer("\n  #- ", "\n  - ", "\n  #  ", "\n    ").Replace(string(content))), &proxy))

	var routes []any
	for _, route := range proxy.Spec.Routes {
		match := object{"prefix": route.Conditions[0].Prefix}
		if exact := route.Conditions[0].Exact; exact != "" {
			match = object{"path": exact}
		}
		context := typed("", "filters.http.ext_authz.v3.ExtAuthzPerRoute", object{"check_settings": object{"context_extensions": route.AuthPolicy.Context}})
		// Contour puts the more specific route first.
		routes = append([]any{object{
			"match": match, "route": object{"cluster": "api", "rate_limits": route.RateLimitPolicy.rateLimits()},
			"response_headers_to_remove": route.ResponseHeadersPolicy.Remove, "typed_per_filter_config": object{"check": context["typed_config"]},
		}}, routes...)
	}
	cluster := staticCluster("rlsd", rlsd)
	cluster["http2_protocol_options"] = object{}
	service := object{"envoy_grpc": object{"cluster_name": "rlsd"}, "timeout": "60s"}
	return patched{
		clusters: []any{cluster},
		host:     object{"rate_limits": proxy.Spec.VirtualHost.RateLimitPolicy.rateLimits(), "routes": routes},
		filters: []any{
			typed("check", "filters.http.ext_authz.v3.ExtAuthz", object{"transport_api_version": "V3", "grpc_service": service}),
			typed("limit", "filters.http.ratelimit.v3.RateLimit", object{
				"domain": "api", "timeout": "60s", "failure_mode_deny": true,
				"rate_limit_service": object{"transport_api_version": "V3", "grpc_service": service},
			}),
		},
	}
}

func TestContoursDescriptorsWorkInEnvoy(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "--rules", endpointRules)
	c := caller{b, contourRecipe(t, b.Address).start(t, b.upstream.Address), "acme", b.CreateKey(t, "acme"), "192.0.2.1"}
	c.limit(t)
	c.requireEndpointRules(t)
	c.requirePublicRouteIsLimited(t)
	c.requireKeysOwnLimit(t)
	require.Equal(t, http.StatusUnauthorized, c.gateway.Get(t, "/", "").Status)

	// Contour makes no second call, so each estimate stands and no slot is taken.
	for _, remaining := range []string{"900", "800"} {
		request := c.request(t, http.MethodPost, "/chat?cost=tokens=7")
		harness.Forge(request.Header)
		response := harness.Do(t, request)
		harness.RequireNoForgery(t, seenByUpstream(t, response).Header)
		require.Contains(t, response.Header.Get("RateLimit"), `"tokens/minute";r=`+remaining)
		require.Empty(t, response.Header.Values("X-Rlsd-Cost"))
	}
}
