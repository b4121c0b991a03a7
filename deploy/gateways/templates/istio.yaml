# Attaches rlsd to every host of the gateway that `helm install istio-ingress` makes in
# the namespace istio-ingress. After `istioctl install`, the namespace is istio-system and
# the label istio: ingressgateway. The gateway dials rlsd's pods directly, so keep them
# out of the mesh. It needs Istio 1.29 or later. See docs/kubernetes.md.

# Istio skips a patch that matches nothing. This policy then refuses every request.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: rlsd
  namespace: istio-ingress
spec:
  selector:
    matchLabels: { istio: ingress }
  action: DENY
  rules:
  - when: [{ key: "experimental.envoy.filters.http.rlsd[attached]", notValues: ["yes"] }]
---
# It has no selector, so it covers every gateway of the namespace, whatever its labels.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: rlsd
  namespace: istio-ingress
spec:
  configPatches:
  - applyTo: CLUSTER
    match: { context: GATEWAY }
    patch:
      operation: ADD
      value:
{{ indent 8 .Cluster }}
  - applyTo: HTTP_FILTER
    match: &router
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: { name: envoy.filters.http.router }
    patch:
      operation: INSERT_BEFORE
      value:
{{ indent 8 .Cost }}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
{{ include 8 "hangup" . }}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
{{ include 8 "rate limit" . }}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
{{ include 8 "guard" . }}
  - applyTo: HTTP_FILTER
    match: { context: GATEWAY }
    patch:
      operation: INSERT_FIRST
      value:
        # It leaves the mark that the policy above wants.
        name: rlsd.attached
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
          request_rules:
          - header: x-account-id
            remove: true
            on_header_present: &mark { metadata_namespace: envoy.filters.http.rlsd, key: attached, value: "yes" }
            on_header_missing: *mark
  - applyTo: HTTP_FILTER
    match: { context: GATEWAY }
    patch:
      operation: INSERT_FIRST
      value:
        # The API trusts x-account-id and x-rlsd-*, so a client must supply neither them nor look-alikes.
        name: rlsd.forged
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            request_mutations:
{{ indent 12 .Mutations }}
  - applyTo: NETWORK_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter: { name: envoy.filters.network.http_connection_manager }
    patch:
      operation: MERGE
      value:
        name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          always_set_request_id_in_response: true
          local_reply_config:
{{ indent 12 .LocalReply }}
  - applyTo: VIRTUAL_HOST
    match: { context: GATEWAY }
    patch:
      operation: MERGE
      value:
        rate_limits:
{{ include 8 "descriptors" . }}
        response_headers_to_remove:
{{ indent 10 .QuotaHeaders }}
