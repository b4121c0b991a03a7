# Step 1: kubectl apply this before the next step, since Contour exits if its
# configuration names an ExtensionService that does not exist.
# It needs Contour 1.33.6 or later. See docs/kubernetes.md.
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata:
  name: rlsd
  namespace: rlsd
spec:
  # With TLS: h2, and a validation block with caSecret and subjectName.
  protocol: h2c
  services:
  - { name: rlsd, port: 8081 }
  timeoutPolicy: { response: 1s }
  # The defaults, 1,024 calls at once, would fail calls in a burst.
  circuitBreakerPolicy: { maxConnections: 100000, maxPendingRequests: 100000, maxRequests: 100000 }
