# Attaches rlsd to the Gateway "eg" of Envoy Gateway. See docs/deploy.md.
# It needs extensionApis.enableEnvoyPatchPolicy: true in Envoy Gateway's own configuration.
#
# The names are those of an HTTP listener on port 80 from Envoy Gateway 1.10 on.
# Before that, both tcp-80 and http-80 are NAMESPACE/GATEWAY/LISTENER. For HTTPS,
# /default_filter_chain is /filter_chains/0, and the routes keep that longer name.
# `egctl config envoy-proxy all` shows yours.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: rlsd
  namespace: default
spec:
  targetRef: { group: gateway.networking.k8s.io, kind: Gateway, name: eg }
  type: JSONPatch
  jsonPatches:
  - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
    name: rlsd
    operation:
      op: add
      path: ""
      value:
{{ indent 8 .Cluster }}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/http_filters/0
      value:
{{ indent 8 .KeyCheck }}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/http_filters/1
      value:
{{ indent 8 .RateLimit }}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/local_reply_config
      value:
{{ indent 8 .LocalReply }}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/always_set_request_id_in_response
      value: true
  - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
    name: http-80
    operation:
      op: add
      jsonPath: $.virtual_hosts[*]
      path: rate_limits
      value:
{{ indent 6 .Descriptors }}
