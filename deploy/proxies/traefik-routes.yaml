# Puts rlsd in front of an API. It is dynamic configuration for Traefik, and needs
# the entry points of traefik.yaml. See docs/proxies.md.

# Each replica's --http-listen.
{{ $replicas := list "127.0.0.1:8083" }}

# Public routes need no key. Rules can still limit them by address and endpoint.
# This is a regular expression for their paths, such as `^(/login$|/docs/)`.
{{ $public := `` }}

# Pages from these origins may call the API from a browser, as in: list "https://app.example.com"
{{ $origins := list }}

http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [rlsd]
      service: api
    {{- if $public }}
    public:
      # Some servers would leave a public directory on a path with ..%2f or ..; in it.
      rule: {{ printf "PathRegexp(`%s`) && !PathRegexp(`(?i)(\\.|%%(25)*2e){2}`)" $public | quote }}
      middlewares: [rlsd-public]
      service: api
    {{- end }}
    {{- if $origins }}
    # rlsd-cors would answer the preflights of every origin. Those of the others need a key.
    other-origins:
      rule: Method(`OPTIONS`) && HeaderRegexp(`Access-Control-Request-Method`, `.`){{ range $origins }} && !Header(`Origin`, `{{ . }}`){{ end }}
      priority: 1000000
      middlewares: [rlsd-prepare, rlsd-auth]
      service: api
    {{- end }}
    rlsd:
      entryPoints: [rlsd]
      rule: PathPrefix(`/auth`)
      middlewares: [rlsd-unavailable]
      service: rlsd

  middlewares:
    rlsd:
      chain:
        middlewares: [{{ if $origins }}rlsd-cors, {{ end }}rlsd-prepare, rlsd-auth]
    rlsd-public:
      chain:
        middlewares: [{{ if $origins }}rlsd-cors, {{ end }}rlsd-prepare, rlsd-auth-public]
    {{- if $origins }}
    # It comes first, so that a browser's preflight needs no key and costs nothing.
    rlsd-cors:
      headers:
        accessControlAllowOriginList: {{ toJson $origins }}
        accessControlAllowMethods: [GET, HEAD, POST, PUT, PATCH, DELETE]
        # A browser does not take * to include Authorization.
        accessControlAllowHeaders: [Authorization, "*"]
        accessControlExposeHeaders: [RateLimit, RateLimit-Policy, Retry-After, X-Request-Id]
        accessControlMaxAge: 7200
        addVaryHeader: true
    {{- end }}
    # An empty value removes a header.
    rlsd-prepare:
      headers:
        customRequestHeaders:
          # forwardAuth adds no header of its own, so the token joins the request for that one step.
          X-Rlsd-Gateway-Token: {{ env "RLSD_GATEWAY_TOKEN" | quote }}
          # A trusted load balancer would pass on a client's own, and forwardAuth would believe them.
          X-Forwarded-Method: ""
          X-Forwarded-Uri: ""
        customResponseHeaders:
          X-Rlsd-Cost: ""
    {{- range $name, $path := dict "rlsd-auth" "/auth" "rlsd-auth-public" "/auth/public" }}
    {{ $name }}:
      forwardAuth:
        address: http://127.0.0.1:10001{{ $path }}
        # The entry point has already removed the X-Forwarded headers of a caller that it does not trust.
        trustForwardHeader: true
        maxResponseBodySize: 65536
        authRequestHeaders: [Authorization, X-Api-Key, X-Http-Method-Override, X-Http-Method, X-Method-Override, Traceparent, X-Rlsd-Gateway-Token]
        # The API gets these headers from rlsd alone. Many APIs read X_Account_Id or
        # X.Account.Id as X-Account-Id, so any punctuation counts as a dash.
        authResponseHeadersRegex: '(?i)^x[\W_](account[\W_]id$|request[\W_]id$|rlsd[\W_])|^x([^a-z0-9-](http[\W_])?method|-http[^a-z0-9-]method|-(http-)?method[^a-z0-9-]override$)'
    {{- end }}
    # Traefik cannot write a body of its own, so the client gets an empty 503 when no replica answers.
    rlsd-unavailable:
      errors: { status: ["500", "502", "504"], statusRewrites: { "500": 503, "502": 503, "504": 503 }, service: noop@internal }

  services:
    api:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:8080" }]

    # The healthy replicas take turns, and a call that fails is repeated on the next one in the list.
    rlsd:
      weighted:
        healthCheck: {}
        services:
        {{- range $i, $_ := $replicas }}
        - { name: rlsd-{{ $i }}-or-next }
        {{- end }}
    {{- range $i, $address := $replicas }}
    rlsd-{{ $i }}-or-next:
      failover:
        service: rlsd-{{ $i }}
        fallback: rlsd-{{ mod (add1 $i) (len $replicas) }}
        # Traefik reports some broken connections as a 500. rlsd never answers with one.
        errors: { status: ["500-504"] }
        healthCheck: {}
    rlsd-{{ $i }}:
      loadBalancer:
        servers: [{ url: "http://{{ $address }}" }]
        serversTransport: rlsd
        healthCheck: { path: /healthcheck, interval: 250ms, timeout: 1s }
    {{- end }}

  serversTransports:
    rlsd:
      forwardingTimeouts: { dialTimeout: 1s, responseHeaderTimeout: 1s }
