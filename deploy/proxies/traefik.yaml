# Traefik's static configuration for traefik-routes.yaml. See docs/proxies.md.
entryPoints:
  api:
    address: 127.0.0.1:10000
    asDefault: true
    # Behind a load balancer, name its addresses here and in `rlsd serve --trusted-proxies`.
    # forwardedHeaders: { trustedIPs: [10.0.0.0/8] }

  # forwardAuth can call only one address, so it calls Traefik itself here, which picks a replica.
  rlsd:
    address: 127.0.0.1:10001
    # What forwardAuth says of the client's request must reach rlsd unchanged.
    forwardedHeaders: { trustedIPs: [127.0.0.1], notAppendXForwardedFor: true }

providers:
  file: { filename: traefik-routes.yaml }
