# Step 3: put in your own host and Service, and kubectl apply it.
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
    # A route with a global policy of its own must repeat these descriptors, or it is not metered.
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
