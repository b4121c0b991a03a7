# Step 3: the BackendTrafficPolicies that you have keep working, so this file is optional.
# It checks rlsd's keys on the Gateway "eg", and gives each account 10 requests a minute.
# The limit is the policy's: Envoy Gateway's descriptors name no account, so plans do not apply.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: BackendTrafficPolicy
metadata:
  name: rlsd
  namespace: default
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: eg }]
  rateLimit:
    global:
      rules:
      # The key check has overwritten this header, so a client cannot choose it.
      - clientSelectors: [{ headers: [{ name: x-account-id, type: Distinct }] }]
        limit: { requests: 10, unit: Minute }
        # Otherwise each route would count on its own.
        shared: true
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: rlsd
  namespace: default
spec:
  targetRefs: [{ group: gateway.networking.k8s.io, kind: Gateway, name: eg }]
  extAuth:
    failOpen: false
    statusOnError: 503
    timeout: 1s
    grpc:
      backendRefs: [{ group: gateway.envoyproxy.io, kind: Backend, name: rlsd, namespace: envoy-gateway-system }]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: Backend
metadata:
  name: rlsd
  namespace: envoy-gateway-system
spec:
  endpoints: [{ fqdn: { hostname: rlsd.envoy-gateway-system.svc.cluster.local, port: 8081 } }]
  tls:
    sni: rlsd.envoy-gateway-system
    caCertificateRefs: [{ group: "", kind: Secret, name: envoy }]
    clientCertificateRef: { name: envoy }
    alpnProtocols: [h2]
---
apiVersion: gateway.networking.k8s.io/v1beta1
kind: ReferenceGrant
metadata:
  name: rlsd
  namespace: envoy-gateway-system
spec:
  from: [{ group: gateway.envoyproxy.io, kind: SecurityPolicy, namespace: default }]
  to: [{ group: gateway.envoyproxy.io, kind: Backend, name: rlsd }]
