apiVersion: networking.istio.io/v1
kind: Gateway
metadata: { name: api, namespace: default }
spec:
  selector: { istio: ingress }
  servers: [{ port: { number: 80, name: http, protocol: HTTP }, hosts: [api.example.com] }]
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: { name: api, namespace: default }
spec:
  hosts: [api.example.com]
  gateways: [api]
  http: [{ route: [{ destination: { host: api, port: { number: 8080 } } }] }]
---
# Only Istio's own build of Envoy has this filter.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: { name: plain-envoy, namespace: istio-system }
spec:
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      listener: { filterChain: { filter: { name: envoy.filters.network.http_connection_manager, subFilter: { name: istio.alpn } } } }
    patch: { operation: REMOVE }
