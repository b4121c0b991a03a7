# Step 1: add these to the Helm values of Envoy Gateway, and restart it. They turn on
# its global rate limit with none of its own pods.
# It needs Envoy Gateway 1.8 or later. See docs/kubernetes.md.
config:
  envoyGateway:
    extensionApis: { enableBackend: true }
    provider:
      type: Kubernetes
      kubernetes:
        rateLimitDeployment: { replicas: 0 }
    rateLimit:
      # The defaults are 20 ms, and letting the request through.
      timeout: 1s
      failClosed: true
      # Envoy Gateway wants this set, but nothing connects to it.
      backend: { type: Redis, redis: { url: "unused:6379" } }
