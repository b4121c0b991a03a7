{{- define "listener patch" }}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: default/eg/http
    operation:
      op: add
{{- end }}
{{- define "host patch" }}
  - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
    name: default/eg/http
    operation:
      op: add
      jsonPath: $.virtual_hosts[*]
{{- end -}}
# Attaches rlsd to the listener "http" of the Gateway "eg" in the namespace "default".
# It needs Envoy Gateway 1.7 or later, with extensionApis.enableEnvoyPatchPolicy: true in
# its own configuration. See docs/kubernetes.md.
#
# Each default/eg/http is NAMESPACE/GATEWAY/LISTENER. With XDSNameSchemeV2, a Listener
# is named like tcp-80 instead. `egctl config envoy-proxy all` shows your names.

# Envoy Gateway skips a patch that matches nothing. This policy then refuses every request.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: rlsd
  namespace: default
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: eg }]
  authorization:
    defaultAction: Deny
    rules:
    - action: Allow
      # Only the patch can set this header, since Envoy removes it from every client's request.
      principal: { headers: [{ name: proxy-connection, values: [rlsd-attached] }] }
---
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
  # These four filters go just before the router, and so after CORS and health checks.
  {{- template "listener patch" }}
      jsonPath: $..http_filters[?(@.name == 'envoy.filters.http.router')]
      value:
{{ indent 8 .Cost }}
  {{- template "listener patch" }}
      jsonPath: $..http_filters[?(@.name == 'envoy.filters.http.router')]
      value:
{{ include 8 "hangup" . }}
  {{- template "listener patch" }}
      jsonPath: $..http_filters[?(@.name == 'envoy.filters.http.router')]
      value:
{{ include 8 "rate limit" . }}
  {{- template "listener patch" }}
      jsonPath: $..http_filters[?(@.name == 'envoy.filters.http.router')]
      value:
{{ include 8 "guard" . }}
  {{- template "listener patch" }}
      # It matches only where the guard is in place.
      jsonPath: $..filters[?(@.typed_config.http_filters[*].name == 'rlsd.guard')].typed_config.http_filters[0]
      value:
        # The API trusts x-account-id and x-rlsd-*, so a client must supply neither them nor look-alikes.
        name: rlsd.attached
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            request_mutations:
{{ indent 12 .Mutations }}
            - append: { header: { key: proxy-connection, value: rlsd-attached } }
  {{- template "listener patch" }}
      jsonPath: $..filters[?(@.name == 'envoy.filters.network.http_connection_manager')].typed_config
      path: local_reply_config
      value:
{{ indent 8 .LocalReply }}
  {{- template "listener patch" }}
      jsonPath: $..filters[?(@.name == 'envoy.filters.network.http_connection_manager')].typed_config
      path: always_set_request_id_in_response
      value: true
  {{- template "host patch" }}
      path: rate_limits
      value:
{{ include 6 "descriptors" . }}
  {{- template "host patch" }}
      path: request_headers_to_remove
      value: [proxy-connection]
  {{- template "host patch" }}
      path: response_headers_to_remove
      value:
{{ indent 8 .QuotaHeaders }}
