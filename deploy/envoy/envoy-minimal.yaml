# Printed by `rlsd envoy-config --variant minimal`, whose flags set the addresses. See docs/envoy.md.
# The rate limit alone. It authenticates nobody: until a filter of yours sets
# the account as metadata, all requests share the account "anonymous".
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
          # Otherwise /public/../private would take the route of /public.
          normalize_path: true

          # No client is internal, not even on loopback or a private network, so
          # Envoy makes every request id itself and ignores x-envoy-* controls.
          use_remote_address: true
          internal_address_config:
            cidr_ranges: [{ address_prefix: 0.0.0.0, prefix_len: 32 }]
          always_set_request_id_in_response: true
          # The API trusts x-account-id and x-rlsd-*, so a client must never supply them.
          # Nor may it send look-alikes such as x_account_id, which many APIs read as the same header.
          early_header_mutation_extensions:
          - name: envoy.http.early_header_mutation.header_mutation
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove_on_match: { key_matcher: { safe_regex: { regex: "x[!-.^-`|~](account[!-.^-`|~]id|rlsd[!-.^-`|~][!-~]*)" } } }
              - remove_on_match: { key_matcher: { safe_regex: { regex: "x([!-,.^-`|~](request[!-.^-`|~]id|(http[!-.^-`|~])?method[!-~]*)|-(request|http|(http-)?method)[!-,.^-`|~](id|override|method[!-~]*))" } } }
              # If a client repeats one of these headers, Envoy tells rlsd only the first. So the API gets only that one too.
              - append: { header: { key: x-http-method-override, value: "%REQ(x-http-method-override)%" }, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true }
              - append: { header: { key: x-http-method, value: "%REQ(x-http-method)%" }, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true }
              - append: { header: { key: x-method-override, value: "%REQ(x-method-override)%" }, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true }

          route_config:
            # The API's own quota headers would double or contradict those of rlsd.
            response_headers_to_remove: [ratelimit, ratelimit-policy, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset, x-ratelimit-second-limit, x-ratelimit-second-remaining, x-ratelimit-second-reset, x-ratelimit-minute-limit, x-ratelimit-minute-remaining, x-ratelimit-minute-reset, x-ratelimit-hour-limit, x-ratelimit-hour-remaining, x-ratelimit-hour-reset, x-ratelimit-day-limit, x-ratelimit-day-remaining, x-ratelimit-day-reset, x-ratelimit-month-limit, x-ratelimit-month-remaining, x-ratelimit-month-reset]
            typed_per_filter_config:
              # A route's own rate_limits add to those of its host, instead of replacing them.
              envoy.filters.http.ratelimit:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimitPerRoute
                vh_rate_limits: INCLUDE
            virtual_hosts:
            - name: api
              domains: ["*"]
              rate_limits:
              # The facts of a request. rlsd matches its rules against them, so a new rule needs no change here.
              - actions:
                - metadata:
                    descriptor_key: "account"
                    metadata_key: { key: envoy.filters.http.ext_authz, path: [{ key: account }] }
                    # Without a default, a request with no account would never reach rlsd.
                    default_value: anonymous
                - remote_address: {}
                - request_headers: { descriptor_key: rlsd.method, header_name: ":method" }
                # Many frameworks let these headers override the method.
                - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.path, header_name: ":path" }
                # This promises the second call, which frees the request's slot.
                - generic_key: { descriptor_key: rlsd.reports_end, descriptor_value: "true" }
              # The second call, when the request ends. Envoy makes it only if rlsd's answer had a ticket.
              - apply_on_stream_done: true
                actions:
                - metadata: { descriptor_key: rlsd.ticket, metadata_key: { key: envoy.filters.http.ratelimit, path: [{ key: ticket }] } }
                - metadata: { descriptor_key: rlsd.cost, skip_if_absent: true, metadata_key: { key: rlsd, path: [{ key: cost }] } }
                # A request that got no connection to the API is given its estimate back.
                - extension:
                    name: envoy.rate_limit_descriptors.expr
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                      descriptor_key: rlsd.reached
                      text: has(upstream.local_address)
                      skip_if_error: true
              routes:
              - match: { prefix: / }
                route:
                  cluster: upstream
                  # Only the start of the answer has a deadline, so a streamed one runs until it pauses for idle_timeout.
                  timeout: 0s
                  idle_timeout: 300s
                  retry_policy: { per_try_timeout: 60s }

          http_filters:
          # It keeps the API's X-Rlsd-Cost from the client, and saves it for the second call.
          - name: rlsd.cost
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
              response_rules: [{ header: x-rlsd-cost, remove: true, on_header_present: { metadata_namespace: rlsd, key: cost } }]
          # If a client hangs up while the next filter waits for rlsd, Envoy drops the answer with its ticket.
          # This filter then repeats the request's facts, so that rlsd frees its slot and its estimate.
          - name: rlsd.hangup
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: "api"
              stat_prefix: hangup
              timeout: 2s
              rate_limits:
              - apply_on_stream_done: true
                actions:
                # For any other request the lookup fails, and Envoy makes no call.
                - extension:
                    name: envoy.rate_limit_descriptors.expr
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                      descriptor_key: rlsd.abandoned
                      text: "{true: true}[!has(upstream.local_address) && (!has(response.code) || response.code == 0) && !('envoy.filters.http.ratelimit' in metadata.filter_metadata)]"
                - metadata:
                    descriptor_key: "account"
                    metadata_key: { key: envoy.filters.http.ext_authz, path: [{ key: account }] }
                    # Without a default, a request with no account would never reach rlsd.
                    default_value: anonymous
                - remote_address: {}
                - request_headers: { descriptor_key: rlsd.method, header_name: ":method" }
                # Many frameworks let these headers override the method.
                - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true }
                - request_headers: { descriptor_key: rlsd.path, header_name: ":path" }
                - generic_key: { descriptor_key: rlsd.reports_end, descriptor_value: "true" }
              rate_limit_service:
                transport_api_version: V3
                grpc_service:
                  envoy_grpc: { cluster_name: rlsd }
                  initial_metadata:
                  - { key: x-request-id, value: "%REQ(x-request-id)%" }
                  # It tells the call that follows a response from the one before the request.
                  - { key: x-rlsd-response, value: "%RESPONSE_CODE% %RESPONSE_FLAGS%" }
                  # Envoy ignores a per_try_timeout in a cluster's retry policy.
                  - { key: x-envoy-upstream-rq-per-try-timeout-ms, value: "1000" }
          - name: envoy.filters.http.ratelimit
            typed_config: &limiter
              "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
              domain: "api"
              timeout: 2s
              failure_mode_deny: true
              status_on_error: { code: ServiceUnavailable }
              rate_limited_as_resource_exhausted: true
              # The response filter adds it to a 429, and not to a 401 or 403.
              disable_x_envoy_ratelimited_header: true
              rate_limit_service: &service
                transport_api_version: V3
                grpc_service:
                  envoy_grpc: { cluster_name: rlsd }
                  initial_metadata:
                  - { key: x-request-id, value: "%REQ(x-request-id)%" }
                  # It tells the call that follows a response from the one before the request.
                  - { key: x-rlsd-response, value: "%RESPONSE_CODE% %RESPONSE_FLAGS%" }
                  # Envoy ignores a per_try_timeout in a cluster's retry policy.
                  - { key: x-envoy-upstream-rq-per-try-timeout-ms, value: "1000" }
          # The filter above skips direct responses, redirects and routes that yield no descriptor.
          # This one chooses what rlsd.guard does. A call that failed open leaves no trace, so when
          # failing open, the guard cannot refuse a request for the API, and meters it instead.
          - name: rlsd.choose
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.set_filter_state.v3.Config
              on_request_headers:
              - object_key: rlsd.choice
                factory_key: envoy.string
                format_string:
                  text_format_source:
                    inline_string: >-
                      %CEL('envoy.filters.http.ratelimit' in metadata.filter_metadata
                      && 'account' in metadata.filter_metadata['envoy.filters.http.ratelimit'] ? 'pass' :
                      !xds.listener_metadata.filter_metadata['rlsd.limiter'].failure_mode_deny
                      && xds.cluster_name != '' ? 'meter' : 'refuse')%
          - name: rlsd.guard
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
              extension_config:
                name: composite
                typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.http.composite.v3.Composite }
              xds_matcher:
                matcher_tree:
                  input:
                    name: choice
                    typed_config: { "@type": type.googleapis.com/envoy.extensions.matching.common_inputs.network.v3.FilterStateInput, key: rlsd.choice }
                  exact_match_map:
                    map:
                      pass:
                        action: { name: pass, typed_config: { "@type": type.googleapis.com/envoy.extensions.filters.common.matcher.action.v3.SkipFilter } }
                      meter:
                        action:
                          name: meter
                          typed_config:
                            "@type": type.googleapis.com/envoy.extensions.filters.http.composite.v3.ExecuteFilterAction
                            typed_config:
                              name: rlsd.meter
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                                domain: "api"
                                stat_prefix: guard
                                timeout: 1s
                                # These facts promise no second call, since the filter that makes it may be off.
                                rate_limits:
                                - actions:
                                  - metadata:
                                      descriptor_key: "account"
                                      metadata_key: { key: envoy.filters.http.ext_authz, path: [{ key: account }] }
                                      # Without a default, a request with no account would never reach rlsd.
                                      default_value: anonymous
                                  - remote_address: {}
                                  - request_headers: { descriptor_key: rlsd.method, header_name: ":method" }
                                  # Many frameworks let these headers override the method.
                                  - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true }
                                  - request_headers: { descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true }
                                  - request_headers: { descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true }
                                  - request_headers: { descriptor_key: rlsd.path, header_name: ":path" }
                                rate_limited_as_resource_exhausted: true
                                disable_x_envoy_ratelimited_header: true
                                rate_limit_service: *service
                on_no_match:
                  action:
                    name: refuse
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.composite.v3.ExecuteFilterAction
                      typed_config:
                        name: rlsd.refuse
                        typed_config:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                          abort: { http_status: 403, percentage: { numerator: 100 } }
                          # By default, the runtime settings that tune injected faults could turn the guard off.
                          abort_percent_runtime: rlsd.guard.abort_percent
                          abort_http_status_runtime: rlsd.guard.http_status
                          max_active_faults_runtime: rlsd.guard.max_active_faults
          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

          # The response filter. It sees Envoy's own replies, never the upstream's.
          local_reply_config:
            mappers:
            # Envoy takes every refusal for a 429, or RESOURCE_EXHAUSTED in gRPC. rlsd's code tells them apart.
            - filter:
                and_filter:
                  filters:
                  - metadata_filter: { matcher: { filter: envoy.filters.http.ratelimit, path: [{ key: code }], value: { string_match: { exact: ACCOUNT_SUSPENDED } } }, match_if_key_not_found: false }
                  - header_filter: { header: { name: content-type, string_match: { prefix: application/grpc } } }
              status_code: 403
              headers_to_add: [{ header: { key: grpc-status, value: "7" } }]
            - filter:
                metadata_filter: { matcher: { filter: envoy.filters.http.ratelimit, path: [{ key: code }], value: { string_match: { exact: ACCOUNT_SUSPENDED } } }, match_if_key_not_found: false }
              status_code: 403
            - filter: { response_flag_filter: { flags: [RL] } }
              headers_to_add: [{ header: { key: x-envoy-ratelimited, value: "true" } }]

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
                  account: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:account)%"
                  plan: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:plan)%"
                  meter: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:meter)%"
                  window: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:window)%"
                  rule: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:rule)%"
                  key_id: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:key_id)%"
                  shadow_denied: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:shadow_denied)%"

    # rlsd.guard reads the rate-limit filter's failure mode here. Without this, it stays closed.
    metadata: { filter_metadata: { rlsd.limiter: *limiter } }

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
        # Envoy would rebuild a filter's own retry policy for every call, so it is kept here.
        retry_policy:
          # After a reset or a timeout, rlsd may have had the call. It recognises a repeat that would
          # take a second slot, or apply an estimate, a cost or a refund twice.
          retry_on: connect-failure,refused-stream,reset,unavailable
          num_retries: 1
          retry_back_off: { base_interval: 0.005s }
          host_selection_retry_max_attempts: 5
          retry_host_predicate:
          - name: envoy.retry_host_predicates.previous_hosts
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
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
      - max_connections: 100000
        max_pending_requests: 100000
        max_requests: 100000
        # There is room to repeat a lost replica's share of the calls, but not all of a flood.
        retry_budget: { budget_percent: { value: 50 }, min_retry_concurrency: 1000 }
