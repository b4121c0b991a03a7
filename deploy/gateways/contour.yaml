# Attaches rlsd to one HTTPProxy of Contour. See docs/deploy.md.
# First add this to Contour's own configuration file, and restart Contour:
#
#   rateLimitService:
#     extensionService: rlsd/rlsd
#     domain: api
#     failOpen: false
#     enableResourceExhaustedCode: true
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
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: api
  namespace: default
spec:
  virtualhost:
    fqdn: api.example.com
    # Contour checks keys only on a host with TLS, and not on a route with permitInsecure.
    tls: { secretName: api-tls }
    authorization:
      extensionRef: { name: rlsd, namespace: rlsd }
      responseTimeout: 1s
      failOpen: false
    rateLimitPolicy:
      global:
        descriptors:
        - entries:
          # The key check has overwritten this header, so a client cannot choose it.
          - requestHeader: { headerName: x-account-id, descriptorKey: account }
        # It becomes the correlation id of a 429. It stands alone because a missing
        # header drops its whole descriptor.
        - entries:
          - requestHeader: { headerName: x-request-id, descriptorKey: request_id }
  routes:
  - conditions: [{ prefix: / }]
    services:
    - { name: api, port: 8080 }
