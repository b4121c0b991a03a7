# Generated from deploy/envoy by `go test ./deploy -update`. Change your own copy.
# Attaches rlsd to every host of the gateway that `helm install istio-ingress` makes in
# the namespace istio-ingress. After `istioctl install`, the namespace is istio-system and
# the label istio: ingressgateway. The gateway dials rlsd's pods directly, so keep them
# out of the mesh. It needs Istio 1.29 or later. See docs/kubernetes.md.

# Istio skips a patch that matches nothing. This policy then refuses every request.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: rlsd
  namespace: istio-ingress
spec:
  selector:
    matchLabels: { istio: ingress }
  action: DENY
  rules:
  - when: [{ key: "experimental.envoy.filters.http.rlsd[attached]", notValues: ["yes"] }]
---
# It has no selector, so it covers every gateway of the namespace, whatever its labels.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: rlsd
  namespace: istio-ingress
spec:
  configPatches:
  - applyTo: CLUSTER
    match: { context: GATEWAY }
    patch:
      operation: ADD
      value:
        name: rlsd
        connect_timeout: 0.5s
        type: STRICT_DNS
        dns_lookup_family: V4_PREFERRED
        dns_refresh_rate: 1s
        load_assignment:
          cluster_name: rlsd
          endpoints:
          - lb_endpoints:
            - endpoint: {address: {socket_address: {address: "rlsd.rlsd.svc.cluster.local", port_value: 8081}}}
        typed_extension_protocol_options:
          envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
            "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
            explicit_http_config: {http2_protocol_options: {}}
            # Envoy would rebuild a filter's own retry policy for every call, so it is kept here.
            retry_policy:
              # In these cases rlsd has counted nothing. The filters add "reset" where it is safe.
              retry_on: connect-failure,refused-stream,reset-before-request,unavailable
              num_retries: 1
              retry_back_off: {base_interval: 0.005s}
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
          healthy_panic_threshold: {value: 0}
          # By default Envoy's workers hear of a change in health up to 1 s late.
          update_merge_window: 0s
        # The defaults, 1,024 calls and 3 retries at once, would fail calls in a burst.
        circuit_breakers:
          thresholds:
          - max_connections: 100000
            max_pending_requests: 100000
            max_requests: 100000
            # There is room to repeat a lost replica's share of the calls, but not all of a flood.
            retry_budget: {budget_percent: {value: 50}, min_retry_concurrency: 1000}
  - applyTo: HTTP_FILTER
    match: &router
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: { name: envoy.filters.http.router }
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.ratelimit
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
          domain: "api"
          timeout: 2s
          # To fail open, use --fail-open: with this line alone changed, rlsd.guard still refuses.
          failure_mode_deny: true
          status_on_error: {code: ServiceUnavailable}
          rate_limited_as_resource_exhausted: true
          # The response filter adds it to a 429, and not to a 401 or 403.
          disable_x_envoy_ratelimited_header: true
          rate_limit_service:
            transport_api_version: V3
            grpc_service:
              envoy_grpc: {cluster_name: rlsd}
              initial_metadata:
              - {key: x-request-id, value: "%REQ(x-request-id)%"}
              # It tells the call that follows a response from the one before the request.
              - {key: x-rlsd-response, value: "%RESPONSE_CODE% %RESPONSE_FLAGS%"}
              # This is "reset" only before the request. So Envoy repeats that call after a
              # timeout or a crash, but never a refund or a late cost that may have applied.
              - {key: x-envoy-retry-on, value: "reset%RESPONSE_CODE_DETAILS%"}
              # Envoy ignores a per_try_timeout in a cluster's retry policy.
              - {key: x-envoy-upstream-rq-per-try-timeout-ms, value: "1000"}
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
        # The filter above skips direct responses, redirects and routes that yield no
        # descriptor. This one refuses every request that rlsd has not approved.
        name: rlsd.guard
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          rules:
            action: DENY
            policies:
              not-approved:
                permissions: [{any: true}]
                principals:
                - header: {name: x-account-id, present_match: false}
  - applyTo: HTTP_FILTER
    match: { context: GATEWAY }
    patch:
      operation: INSERT_FIRST
      value:
        # It leaves the mark that the policy above wants.
        name: rlsd.attached
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
          request_rules:
          - header: x-account-id
            remove: true
            on_header_present: &mark { metadata_namespace: envoy.filters.http.rlsd, key: attached, value: "yes" }
            on_header_missing: *mark
  - applyTo: HTTP_FILTER
    match: { context: GATEWAY }
    patch:
      operation: INSERT_FIRST
      value:
        # The API trusts x-account-id and x-rlsd-*, so a client must supply neither them nor look-alikes.
        name: rlsd.forged
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
          mutations:
            request_mutations:
            - remove_on_match: {key_matcher: {safe_regex: {regex: "x[!-.^-`|~](account[!-.^-`|~]id|rlsd[!-.^-`|~][!-~]*)"}}}
            - remove_on_match: {key_matcher: {safe_regex: {regex: "x([!-,.^-`|~](request[!-.^-`|~]id|(http[!-.^-`|~])?method[!-~]*)|-(request|http|(http-)?method)[!-,.^-`|~](id|override|method[!-~]*))"}}}
  - applyTo: NETWORK_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter: { name: envoy.filters.network.http_connection_manager }
    patch:
      operation: MERGE
      value:
        name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          always_set_request_id_in_response: true
          local_reply_config:
            mappers:
            # Envoy takes every refusal for a 429, or RESOURCE_EXHAUSTED in gRPC. rlsd's code tells them apart.
            - filter:
                and_filter:
                  filters:
                  - metadata_filter: {matcher: {filter: envoy.filters.http.ratelimit, path: [{key: code}], value: {string_match: {exact: ACCOUNT_SUSPENDED}}}, match_if_key_not_found: false}
                  - header_filter: {header: {name: content-type, string_match: {prefix: application/grpc}}}
              status_code: 403
              headers_to_add: [{header: {key: grpc-status, value: "7"}}]
            - filter:
                metadata_filter: {matcher: {filter: envoy.filters.http.ratelimit, path: [{key: code}], value: {string_match: {exact: ACCOUNT_SUSPENDED}}}, match_if_key_not_found: false}
              status_code: 403
              body_format_override:
                json_format:
                  error:
                    code: ACCOUNT_SUSPENDED
                    message: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:message)%"
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:doc_url)%"
            - filter:
                and_filter:
                  filters:
                  - metadata_filter: {matcher: {filter: envoy.filters.http.ratelimit, path: [{key: code}], value: {string_match: {exact: UNAUTHORIZED}}}, match_if_key_not_found: false}
                  - header_filter: {header: {name: content-type, string_match: {prefix: application/grpc}}}
              status_code: 401
              headers_to_add: [{header: {key: grpc-status, value: "16"}}]
            - filter:
                metadata_filter: {matcher: {filter: envoy.filters.http.ratelimit, path: [{key: code}], value: {string_match: {exact: UNAUTHORIZED}}}, match_if_key_not_found: false}
              status_code: 401
              body_format_override:
                json_format:
                  error:
                    code: UNAUTHORIZED
                    message: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:message)%"
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:doc_url)%"
            - filter: {response_flag_filter: {flags: [RL]}}
              headers_to_add: [{header: {key: x-envoy-ratelimited, value: "true"}}]
              body_format_override:
                json_format:
                  error:
                    code: RATE_LIMITED
                    message: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:message)%"
                    retry_after_seconds: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:retry_after_seconds)%"
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: "%DYNAMIC_METADATA(envoy.filters.http.ratelimit:doc_url)%"
            # rlsd has no part in the errors below, so their link is that of --doc-url.
            - filter:
                and_filter:
                  filters:
                  - response_flag_filter: {flags: [RLSE, UAEX]}
                  - status_code_filter: {comparison: {op: EQ, value: {default_value: 503, runtime_key: rlsd.unavailable}}}
              body_format_override:
                json_format:
                  error:
                    code: SERVICE_UNAVAILABLE
                    message: The service is temporarily unavailable. Try again shortly.
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: "https://listingsapi.com/docs/error-codes#service_unavailable"
            - filter:
                extension_filter:
                  name: envoy.access_loggers.extension_filters.cel
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                    expression: >-
                      response.code_details == 'rbac_access_denied_matched_policy[not-approved]'
              body_format_override:
                json_format:
                  error:
                    code: FORBIDDEN
                    message: The gateway has no metered or public route for this request.
                    correlation_id: "%REQ(x-request-id)%"
                    doc_url: "https://listingsapi.com/docs/error-codes#forbidden"
  - applyTo: VIRTUAL_HOST
    match: { context: GATEWAY }
    patch:
      operation: MERGE
      value:
        rate_limits:
        - actions: &account
          # rlsd reads these three as one entry: the key's account, or else auth=failed.
          - request_headers: {descriptor_key: rlsd.key, header_name: authorization, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.key, header_name: x-api-key, skip_if_absent: true}
          - generic_key: {descriptor_key: rlsd.key, descriptor_value: "-"}
        # These two count only where a rule matches them.
        - actions:
          - generic_key: {descriptor_key: rlsd.key, descriptor_value: "-"}
          - remote_address: {}
        - actions:
          - remote_address: {}
        response_headers_to_remove:
          [ratelimit, ratelimit-policy, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset, x-ratelimit-second-limit, x-ratelimit-second-remaining, x-ratelimit-second-reset, x-ratelimit-minute-limit, x-ratelimit-minute-remaining, x-ratelimit-minute-reset, x-ratelimit-hour-limit, x-ratelimit-hour-remaining, x-ratelimit-hour-reset, x-ratelimit-day-limit, x-ratelimit-day-remaining, x-ratelimit-day-reset, x-ratelimit-month-limit, x-ratelimit-month-remaining, x-ratelimit-month-reset]
