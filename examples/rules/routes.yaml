# These take the place of the one route that `rlsd envoy-config` prints.

# Logging in needs no key, so this route leaves out the host's descriptors and the guard.
- match: { path: /login }
  route:
    cluster: upstream
    rate_limits:
    - actions:
      - generic_key: { descriptor_key: route, descriptor_value: login }
      - remote_address: {}
    - actions:
      - remote_address: {}
    - &overall
      actions:
      - generic_key: { descriptor_key: traffic, descriptor_value: all }
  typed_per_filter_config:
    envoy.filters.http.ratelimit:
      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
      vh_rate_limits: IGNORE
    rlsd.guard: { "@type": type.googleapis.com/envoy.config.route.v3.FilterConfig, disabled: true }

- match: { path_separated_prefix: /reports }
  route:
    cluster: upstream
    rate_limits:
    - actions:
      - generic_key: { descriptor_key: route, descriptor_value: reports }
      # rlsd reads this entry as the account of the request's key.
      - generic_key: { descriptor_key: rlsd.key, descriptor_value: "-" }
    - *overall

- match: { prefix: / }
  route:
    cluster: upstream
    rate_limits: [*overall]
