package deploy_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	clusterv3 "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listenerv3 "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/access_loggers/filters/cel/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/fault/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_mutation/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/header_to_metadata/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	managerv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/rate_limit_descriptors/expr/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/retry/host/previous_hosts/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"sigs.k8s.io/yaml"

	"example.com/rlsd/test/harness"
)

func TestEnvoyAcceptsComposesConfig(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), harness.EnvoyBinary(t), "--mode", "validate", "--config-path", "compose/envoy.yaml").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// fits decodes a snippet over base, which has the required fields that a
// gateway would supply, and applies Envoy's rules to it and all that it packs.
func fits(base proto.Message, snippet string) error {
	message := base.ProtoReflect().New().Interface()
	if err := protojson.Unmarshal([]byte(snippet), message); err != nil {
		return err
	}
	proto.Merge(message, base)
	return protorange.Range(message.ProtoReflect(), func(values protopath.Values) error {
		if nested, ok := values.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if checked, ok := nested.Interface().(interface{ ValidateAll() error }); ok {
				return checked.ValidateAll()
			}
		}
		return nil
	})
}

func someManager() proto.Message {
	return &managerv3.HttpConnectionManager{StatPrefix: "http", RouteSpecifier: &managerv3.HttpConnectionManager_RouteConfig{RouteConfig: &routev3.RouteConfiguration{}}}
}

func someHost() proto.Message { return &routev3.VirtualHost{Name: "api", Domains: []string{"*"}} }

// patches returns a recipe's second document, which follows its policy.
func patches(t *testing.T, recipe string) []byte {
	_, second, _ := strings.Cut(read(t, recipe), "\n---\n")
	return []byte(second)
}

func TestFitsRefusesBadSnippets(t *testing.T) {
	const filter = `{"name": "f", "typed_config": {"@type": "type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit", %s}}`
	require.ErrorContains(t, fits(&managerv3.HttpFilter{}, fmt.Sprintf(filter, `"domian": "api"`)), "domian")
	require.ErrorContains(t, fits(&managerv3.HttpFilter{}, fmt.Sprintf(filter, `"domain": "api"`)), "RateLimitService")
}

func TestEnvoyGatewaysSnippetsFitTheirProtos(t *testing.T) {
	var policy struct {
		Spec struct {
			JSONPatches []struct {
				Operation struct {
					Path, JSONPath string
					Value          json.RawMessage
				}
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(patches(t, "gateways/envoy-gateway.yaml"), &policy))
	require.NotEmpty(t, policy.Spec.JSONPatches)
	for _, patch := range policy.Spec.JSONPatches {
		where, value := patch.Operation.JSONPath, string(patch.Operation.Value)
		asField := fmt.Sprintf("{%q: %s}", patch.Operation.Path, value)
		switch {
		case where == "":
			require.NoError(t, fits(&clusterv3.Cluster{}, value))
		case strings.Contains(where, "http_filters"):
			require.NoError(t, fits(&managerv3.HttpFilter{}, value), where)
		case strings.HasSuffix(where, "typed_config"):
			require.NoError(t, fits(someManager(), asField), where)
		default:
			require.NoError(t, fits(someHost(), asField), where)
		}
	}
}

func TestIstiosSnippetsFitTheirProtos(t *testing.T) {
	var filter struct {
		Spec struct {
			ConfigPatches []struct {
				ApplyTo string
				Patch   struct{ Value json.RawMessage }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal(patches(t, "gateways/istio.yaml"), &filter))
	require.NotEmpty(t, filter.Spec.ConfigPatches)
	bases := map[string]proto.Message{"CLUSTER": &clusterv3.Cluster{}, "HTTP_FILTER": &managerv3.HttpFilter{}, "VIRTUAL_HOST": someHost()}
	for _, patch := range filter.Spec.ConfigPatches {
		if patch.ApplyTo != "NETWORK_FILTER" {
			require.NoError(t, fits(bases[patch.ApplyTo], string(patch.Patch.Value)), patch.ApplyTo)
			continue
		}
		// Istio merges the packed connection manager into its own.
		var network listenerv3.Filter
		require.NoError(t, protojson.Unmarshal(patch.Patch.Value, &network))
		var manager managerv3.HttpConnectionManager
		require.NoError(t, network.GetTypedConfig().UnmarshalTo(&manager))
		require.NoError(t, fits(someManager(), protojson.Format(&manager)))
	}
}
