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
        # The facts of a request. The key check has overwritten the first two headers, so a client cannot choose them.
        - entries:
          - requestHeader: { headerName: x-account-id, descriptorKey: account }
          - requestHeader: { headerName: x-rlsd-key-id, descriptorKey: rlsd.key_id }
          - remoteAddress: {}
          - requestHeader: { headerName: ":method", descriptorKey: rlsd.method }
          - requestHeader: { headerName: ":path", descriptorKey: rlsd.path }
        # Each of the rest stands alone, because a missing header drops its whole descriptor.
        # Many frameworks let the first three override the method. The last becomes the correlation id of a 429.
        - &override-1 { entries: [{ requestHeader: { headerName: x-http-method-override, descriptorKey: rlsd.method } }] }
        - &override-2 { entries: [{ requestHeader: { headerName: x-http-method, descriptorKey: rlsd.method } }] }
        - &override-3 { entries: [{ requestHeader: { headerName: x-method-override, descriptorKey: rlsd.method } }] }
        - &request-id { entries: [{ requestHeader: { headerName: x-request-id, descriptorKey: request_id } }] }
  routes:
  - conditions: [{ prefix: / }]
    services:
    - { name: api, port: 8080 }
    responseHeadersPolicy: { remove: [x-rlsd-cost] }

  # A public route needs no key. Rules can still limit it by address and endpoint. Give an exact
  # path, since some servers would leave a prefix on a path with ..%2f in it.
  #- conditions: [{ exact: /login }]
  #  services:
  #  - { name: api, port: 8080 }
  #  responseHeadersPolicy: { remove: [x-rlsd-cost] }
  #  # Do not disable the check instead: it also removes the headers that a client forged.
  #  authPolicy: { context: { rlsd.public: "true" } }
  #  rateLimitPolicy:
  #    global:
  #      descriptors:
  #      - entries:
  #        - genericKey: { key: rlsd.public, value: "true" }
  #        - remoteAddress: {}
  #        - requestHeader: { headerName: ":method", descriptorKey: rlsd.method }
  #        - requestHeader: { headerName: ":path", descriptorKey: rlsd.path }
  #      - *override-1
  #      - *override-2
  #      - *override-3
  #      - *request-id
