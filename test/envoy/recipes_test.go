package envoy_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"example.com/rlsd/test/harness"
)

// These tests put a recipe's patches where its gateway would, and run the result in
// Envoy. test/kubernetes runs the gateways' own control planes, which CI does not have.

type object = map[string]any

// patched is the part of a gateway's Envoy configuration that a recipe changes.
type patched struct {
	clusters, filters []any
	manager, host     object
}

// readRecipe decodes a recipe's protective policy and its patches, with rlsd at this address and /login public.
func readRecipe(t *testing.T, name, rlsd string, policy, patches any) {
	content, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "gateways", name))
	require.NoError(t, err)
	first, second, _ := strings.Cut(strings.NewReplacer(
		"rlsd.rlsd.svc.cluster.local", "127.0.0.1", ":8081", ":"+portOf(rlsd), " 8081", " "+portOf(rlsd),
		"regex: '()", "regex: '(/login)",
	).Replace(harness.Patient(string(content))), "\n---\n")
	require.NoError(t, yaml.Unmarshal([]byte(first), policy))
	require.NoError(t, yaml.Unmarshal([]byte(second), patches))
}

func portOf(address string) string { return strings.TrimPrefix(address, "127.0.0.1:") }

func typed(name, kind string, fields object) object {
	fields["@type"] = "type.googleapis.com/envoy.extensions." + kind
	return object{"name": name, "typed_config": fields}
}

// allowOnly is the filter that a gateway makes of a protective policy.
func allowOnly(principal object) object {
	policy := object{"permissions": []any{object{"any": true}}, "principals": []any{principal}}
	return typed("policy", "filters.http.rbac.v3.RBAC", object{"rules": object{"policies": object{"rlsd": policy}}})
}

func envoyGatewayRecipe(t *testing.T, rlsd string) (policyAlone, whole patched) {
	var policy struct {
		Spec struct {
			Authorization struct {
				Rules []struct {
					Principal struct {
						Headers []struct {
							Name   string
							Values []string
						}
					}
				}
			}
		}
	}
	var patches struct {
		Spec struct {
			JSONPatches []struct {
				Operation struct {
					Path, JSONPath string
					Value          any
				}
			}
		}
	}
	readRecipe(t, "envoy-gateway.yaml", rlsd, &policy, &patches)
	mark := policy.Spec.Authorization.Rules[0].Principal.Headers[0]
	policyAlone.filters = []any{allowOnly(object{"header": object{"name": mark.Name, "string_match": object{"exact": mark.Values[0]}}})}
	whole = patched{filters: slices.Clone(policyAlone.filters), manager: object{}, host: object{}}
	for _, patch := range patches.Spec.JSONPatches {
		operation := patch.Operation
		switch {
		case operation.JSONPath == "":
			whole.clusters = append(whole.clusters, operation.Value)
		case strings.HasSuffix(operation.JSONPath, "http_filters[0]"):
			whole.filters = slices.Insert(whole.filters, 0, operation.Value)
		case strings.Contains(operation.JSONPath, "http_filters"):
			whole.filters = append(whole.filters, operation.Value)
		case strings.HasSuffix(operation.JSONPath, "typed_config"):
			whole.manager[operation.Path] = operation.Value
		default:
			whole.host[operation.Path] = operation.Value
		}
	}
	return policyAlone, whole
}

func istioRecipe(t *testing.T, rlsd string) (policyAlone, whole patched) {
	var patches struct {
		Spec struct {
			ConfigPatches []struct {
				ApplyTo string
				Patch   struct {
					Operation string
					Value     object
				}
			}
		}
	}
	readRecipe(t, "istio.yaml", rlsd, &object{}, &patches)
	policyAlone.filters = []any{allowOnly(object{"sourced_metadata": object{"metadata_matcher": object{
		"filter": "envoy.filters.http.rlsd", "path": []any{object{"key": "attached"}}, "value": object{"string_match": object{"exact": "yes"}},
	}}})}
	whole.filters = slices.Clone(policyAlone.filters)
	for _, patch := range patches.Spec.ConfigPatches {
		value := patch.Patch.Value
		switch {
		case patch.ApplyTo == "CLUSTER":
			whole.clusters = append(whole.clusters, value)
		case patch.ApplyTo == "NETWORK_FILTER":
			whole.manager = value["typed_config"].(object)
		case patch.ApplyTo == "VIRTUAL_HOST":
			whole.host = value
		case patch.Patch.Operation == "INSERT_FIRST":
			whole.filters = slices.Insert(whole.filters, 0, any(value))
		default:
			whole.filters = append(whole.filters, value)
		}
	}
	return policyAlone, whole
}

func at(address string) object {
	return object{"address": object{"socket_address": object{"address": "127.0.0.1", "port_value": portOf(address)}}}
}

func staticCluster(name, address string) object {
	endpoints := []any{object{"lb_endpoints": []any{object{"endpoint": at(address)}}}}
	return object{"name": name, "load_assignment": object{"cluster_name": name, "endpoints": endpoints}}
}

// start runs a gateway that stands behind a load balancer, and keeps a client's own request id.
func (p patched) start(t *testing.T, upstream string) *harness.Envoy {
	listen, admin := harness.FreeAddress(t), harness.FreeAddress(t)
	host := object{"name": "api", "domains": []any{"*"}, "routes": []any{object{"match": object{"prefix": "/"}, "route": object{"cluster": "api"}}}}
	maps.Copy(host, p.host)
	manager := object{
		"stat_prefix": "api", "use_remote_address": true, "xff_num_trusted_hops": 1, "preserve_external_request_id": true,
		"route_config": object{"virtual_hosts": []any{host}},
		"http_filters": append(p.filters, typed("router", "filters.http.router.v3.Router", object{})),
	}
	maps.Copy(manager, p.manager)
	listener := at(listen)
	listener["filter_chains"] = []any{object{"filters": []any{typed("http", "filters.network.http_connection_manager.v3.HttpConnectionManager", manager)}}}
	bootstrap, err := json.Marshal(object{"admin": at(admin), "static_resources": object{"listeners": []any{listener}, "clusters": append(p.clusters, staticCluster("api", upstream))}})
	require.NoError(t, err)
	return harness.StartEnvoyWithYAML(t, string(bootstrap), listen, admin)
}

func TestTheRecipesPatchesWorkInEnvoy(t *testing.T) {
	t.Parallel()
	b := startBackend(t, "--rules", endpointRules)
	addresses := map[string]string{"envoy-gateway": "192.0.2.1", "istio": "192.0.2.2"}
	for account, recipe := range map[string]func(*testing.T, string) (patched, patched){"envoy-gateway": envoyGatewayRecipe, "istio": istioRecipe} {
		t.Run(account, func(t *testing.T) {
			policyAlone, whole := recipe(t, b.Address)
			key := b.CreateKey(t, account)
			forge := func(gateway *harness.Envoy, key string) harness.Response {
				request := gateway.NewRequest(t, http.MethodGet, "/", key, nil)
				harness.Forge(request.Header)
				request.Header.Set("Proxy-Connection", "rlsd-attached")
				return harness.Do(t, request)
			}
			require.Equal(t, http.StatusForbidden, forge(policyAlone.start(t, b.upstream.Address), key).Status, "the policy closes a gateway that the patches missed")

			gateway := whole.start(t, b.upstream.Address)
			requireUnauthorized(t, forge(gateway, ""))
			for range 10 {
				seen := seenByUpstream(t, forge(gateway, key)).Header
				harness.RequireNoForgery(t, seen)
				require.Equal(t, []string{account}, seen.Values("X-Account-Id"))
				require.Empty(t, seen.Values("Proxy-Connection"))
			}
			require.Equal(t, "RATE_LIMITED", requireEnvelope(t, forge(gateway, key), http.StatusTooManyRequests)["code"])

			c := caller{b, gateway, account, key, addresses[account]}
			c.limit(t)
			c.requireEndpointRules(t)
			c.requirePublicRouteIsLimited(t)
			c.requireSecondCall(t)
			b.requireEarlyHangUpsFreeTheirSlots(t, gateway, account+"-impatient")

			b.Run(t, "contract", "add", account+"-single", "--limit", "1/concurrent")
			c.credential = b.CreateKey(t, account+"-single")
			first, second := c.request(t, http.MethodGet, harness.StreamPath), c.request(t, http.MethodGet, "/")
			first.Header.Set("X-Request-Id", "chosen")
			second.Header.Set("X-Request-Id", "chosen")
			b.upstream.OpenStream(t, first)
			require.Equal(t, http.StatusTooManyRequests, harness.Do(t, second).Status, "a client cannot pass a request off as the retry of another")
		})
	}
}
