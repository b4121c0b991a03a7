# Step 2: install the chart with these values, as the release rlsd in the namespace
# envoy-gateway-system. rlsd then takes the labels, the certificate and the rules
# that Envoy Gateway has for its own service.
selectorLabels:
  app.kubernetes.io/name: envoy-ratelimit
  app.kubernetes.io/component: ratelimit
  app.kubernetes.io/managed-by: envoy-gateway
tls:
  secret: envoy-rate-limit
  # The certificate is for *.envoy-gateway-system.
  serverName: rlsd.envoy-gateway-system
rules:
  xds: { address: "envoy-gateway:18001", tlsSecret: envoy-rate-limit }
