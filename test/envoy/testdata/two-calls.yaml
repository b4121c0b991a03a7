# Printed by `rlsd envoy-config`, whose flags set the addresses. See docs/envoy.md.
# rlsd checks the API key, then meters the key's account.
static_resources:
  listeners:
  - name: api
    address: { socket_address: { address: "127.0.0.1", port_value: 10000 } }
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: api
          http_protocol_options:
            # Older nginx proxies speak it by default, and would get a 426.
            accept_http_10: true
            # Apache HttpClient 5.4 offers this on every plain GET, and would get a 403.
            ignore_http_11_upgrade: [{ prefix: TLS/ }]

          # No client is internal, not even on loopback or a private network, so
          # Envoy makes every request id itself and ignores x-envoy-* controls.
          use_remote_address: true
          internal_address_config:
            cidr_ranges: [{ address_prefix: 0.0.0.0, prefix_len: 32 }]
          always_set_request_id_in_response: true
          early_header_mutation_extensions:
          - name: envoy.http.early_header_mutation.header_mutation
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove: x-account-id

          route_config:
            virtual_hosts:
            - name: api
              domains: ["*"]
              routes:
              - match: { prefix: / }
                route: { cluster: upstream }
              rate_limits:
              - actions:
                - metadata:
                    descriptor_key: "account"
                    metadata_key:
                      key: envoy.filters.http.ext_authz
                      path: [{ key: account }]
                    # Without a default, a request with no account would pass unmetered.
                    default_value: anonymous

          http_filters:
          - name: envoy.filters.http.ext_authz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              transport_api_version: V3
              failure_mode_allow: false
              status_on_error: { code: ServiceUnavailable }
              allowed_headers:
                patterns: [{ exact: authorization }, { exact: x-request-id }]
              grpc_service:
                envoy_grpc: { cluster_name: rlsd }
                timeout: 1s
                retry_policy:
                  # A key check counts nothing, so it is always safe to repeat.
                  retry_on: connect-failure,refused-stream,reset,unavailable
                  num_retries: 3
                  # Envoy also takes max_interval as the timeout of each try.
                  retry_back_off: { base_interval: 0.005s, max_interval: 1s }
                  host_selection_retry_max_attempts: 5
                  retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
          - name: envoy.filters.http.ratelimit
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: api
              timeout: 1s
              failure_mode_deny: true
              status_on_error: { code: ServiceUnavailable }
              rate_limited_as_resource_exhausted: true
              rate_limit_service:
                transport_api_version: V3
                grpc_service:
                  envoy_grpc: { cluster_name: rlsd }
                  initial_metadata: [{ key: x-request-id, value: "%REQ(x-request-id)%" }]
                  retry_policy:
                    # Only where rlsd cannot have seen the call, or it could count twice.
                    retry_on: connect-failure,refused-stream,reset-before-request
                    num_retries: 3
                    # Envoy also takes max_interval as the timeout of each try.
                    retry_back_off: { base_interval: 0.005s, max_interval: 1s }
                    host_selection_retry_max_attempts: 5
                    retry_host_predicate:
                    - name: envoy.retry_host_predicates.previous_hosts
                      typed_config:
                        "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

          # The response filter. It sees Envoy's own replies, never the upstream's.
          local_reply_config:
            mappers:
            - filter: { response_flag_filter: { flags: [RL] } }
              body_format_override:
                json_format:
                  error:
                    code: RATE_LIMITED
                    message: Too many requests. Slow down.
                    retry_after_seconds: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:retry_after_seconds)%"
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: https://listingsapi.com/docs/error-codes#rate_limited
            - filter:
                and_filter:
                  filters:
                  - response_flag_filter: { flags: [RLSE, UAEX] }
                  - status_code_filter: { comparison: { op: EQ, value: { default_value: 503, runtime_key: rlsd.unavailable } } }
              body_format_override:
                json_format:
                  error:
                    code: SERVICE_UNAVAILABLE
                    message: The service is temporarily unavailable. Try again shortly.
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: https://listingsapi.com/docs/error-codes#service_unavailable

          access_log:
          - name: envoy.access_loggers.stdout
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
              log_format:
                json_format:
                  time: "%START_TIME%"
                  correlation_id: "%REQ(x-request-id)%"
                  client: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"
                  method: "%REQ(:METHOD)%"
                  path: "%PATH(NQ)%"
                  status: "%RESPONSE_CODE%"
                  flags: "%RESPONSE_FLAGS%"
                  duration_ms: "%DURATION%"
                  account: "%REQ(x-account-id)%"
                  plan: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:plan)%"
                  window: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:window)%"

  clusters:
  - name: upstream
    connect_timeout: 1s
    type: STATIC
    load_assignment:
      cluster_name: upstream
      endpoints:
      - lb_endpoints:
        - endpoint: { address: { socket_address: { address: "127.0.0.1", port_value: 8080 } } }

  - name: rlsd
    connect_timeout: 0.5s
    type: STATIC
    load_assignment:
      cluster_name: rlsd
      endpoints:
      - lb_endpoints:
        - endpoint: { address: { socket_address: { address: "127.0.0.1", port_value: 8081 } } }
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: { http2_protocol_options: {} }
    # A draining replica says so for 2 s, and its first such answer takes it out.
    # An idle cluster would otherwise be checked once a minute.
    health_checks:
    - grpc_health_check: {}
      interval: 0.25s
      no_traffic_interval: 0.25s
      timeout: 1s
      unhealthy_threshold: 2
      healthy_threshold: 1
    common_lb_config:
      # Never fall back to unhealthy replicas, however few are healthy.
      healthy_panic_threshold: { value: 0 }
      # By default Envoy's workers hear of a change in health up to 1 s late.
      update_merge_window: 0s
    # The defaults, 1,024 calls and 3 retries at once, would fail calls in a burst.
    circuit_breakers:
      thresholds:
      - { max_connections: 100000, max_pending_requests: 100000, max_requests: 100000, max_retries: 100000 }
