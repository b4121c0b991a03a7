# Puts rlsd in front of an API. It is dynamic configuration for Traefik. See docs/proxies.md.
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [rlsd]
      service: api
  services:
    api:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:8080" }]
  middlewares:
    # forwardAuth adds no header of its own, so the token joins the request for that one step.
    rlsd:
      chain:
        middlewares: [rlsd-add-token, rlsd-auth, rlsd-remove-token]
    rlsd-add-token:
      headers:
        customRequestHeaders:
          X-Rlsd-Gateway-Token: {{ env "RLSD_GATEWAY_TOKEN" | quote }}
    rlsd-auth:
      forwardAuth:
        address: http://127.0.0.1:8083/auth
        trustForwardHeader: false
        authRequestHeaders: [Authorization, X-Api-Key, X-Rlsd-Gateway-Token]
        authResponseHeaders: [X-Account-Id]
    rlsd-remove-token:
      headers:
        customRequestHeaders:
          X-Rlsd-Gateway-Token: ""
