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
              # After a reset or a timeout, rlsd may have had the call. It recognises a repeat that would
              # take a second slot, or apply an estimate, a cost or a refund twice.
              retry_on: connect-failure,refused-stream,reset,unavailable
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
        # It keeps the API's X-Rlsd-Cost from the client, and saves it for the second call.
        name: rlsd.cost
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
          response_rules: [{header: x-rlsd-cost, remove: true, on_header_present: {metadata_namespace: rlsd, key: cost}}]
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
        # If a client hangs up while the next filter waits for rlsd, Envoy drops the answer with its ticket.
        # This filter then repeats the request's facts, so that rlsd frees its slot and its estimate.
        name: rlsd.hangup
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
            # The key may be in either header. The third entry stands in when both are missing.
            - request_headers: {descriptor_key: rlsd.key, header_name: authorization, skip_if_absent: true}
            - request_headers: {descriptor_key: rlsd.key, header_name: x-api-key, skip_if_absent: true}
            - generic_key: {descriptor_key: rlsd.key, descriptor_value: "-"}
            - remote_address: {}
            - request_headers: {descriptor_key: rlsd.method, header_name: ":method"}
            # Many frameworks let these headers override the method.
            - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true}
            - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true}
            - request_headers: {descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true}
            - request_headers: {descriptor_key: rlsd.path, header_name: ":path"}
            - generic_key: {descriptor_key: rlsd.reports_end, descriptor_value: "true"}
          rate_limit_service:
            transport_api_version: V3
            grpc_service:
              envoy_grpc: {cluster_name: rlsd}
              initial_metadata:
              - {key: x-request-id, value: "%REQ(x-request-id)%"}
              # It tells the call that follows a response from the one before the request.
              - {key: x-rlsd-response, value: "%RESPONSE_CODE% %RESPONSE_FLAGS%"}
              # Envoy ignores a per_try_timeout in a cluster's retry policy.
              - {key: x-envoy-upstream-rq-per-try-timeout-ms, value: "1000"}
              # rlsd recognises the calls for one request by this. It would otherwise use x-request-id, which this gateway may let a client choose.
              - { key: idempotency-key, value: "%HOSTNAME% %CONNECTION_ID% %START_TIME(%s.%9f)% %REQ(x-request-id)%" }
  - applyTo: HTTP_FILTER
    match: *router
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
          rate_limit_service: &service
            transport_api_version: V3
            grpc_service:
              envoy_grpc: {cluster_name: rlsd}
              initial_metadata:
              - {key: x-request-id, value: "%REQ(x-request-id)%"}
              # It tells the call that follows a response from the one before the request.
              - {key: x-rlsd-response, value: "%RESPONSE_CODE% %RESPONSE_FLAGS%"}
              # Envoy ignores a per_try_timeout in a cluster's retry policy.
              - {key: x-envoy-upstream-rq-per-try-timeout-ms, value: "1000"}
              # rlsd recognises the calls for one request by this. It would otherwise use x-request-id, which this gateway may let a client choose.
              - { key: idempotency-key, value: "%HOSTNAME% %CONNECTION_ID% %START_TIME(%s.%9f)% %REQ(x-request-id)%" }
  - applyTo: HTTP_FILTER
    match: *router
    patch:
      operation: INSERT_BEFORE
      value:
        # The filter above skips direct responses, redirects and routes that yield no
        # descriptor. This one refuses every request that rlsd has not approved.
        # An RBAC filter could do the same, but would add 4% to Envoy's work on every request.
        name: rlsd.guard
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
          abort: {http_status: 403, percentage: {numerator: 100}}
          # By default, the runtime settings that tune injected faults could turn the guard off.
          abort_percent_runtime: rlsd.guard.abort_percent
          abort_http_status_runtime: rlsd.guard.http_status
          max_active_faults_runtime: rlsd.guard.max_active_faults
          headers:
          - { name: x-account-id, present_match: false }
          # Public routes need no key. Put their exact paths in the first parentheses, as in (/login|/signup).
          - name: ":path"
            invert_match: true
            string_match: &public { safe_regex: { regex: '()(\?\C*)?' } }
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
            # If a client repeats one of these headers, Envoy tells rlsd only the first. So the API gets only that one too.
            - append: {header: {key: x-http-method-override, value: "%REQ(x-http-method-override)%"}, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true}
            - append: {header: {key: x-http-method, value: "%REQ(x-http-method)%"}, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true}
            - append: {header: {key: x-method-override, value: "%REQ(x-method-override)%"}, append_action: OVERWRITE_IF_EXISTS, keep_empty_value: true}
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
                      response.code_details == 'fault_filter_abort' && response.code == 403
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
        # The facts of a request that needs a key. rlsd matches its rules against them, so a new rule needs no change here.
        - actions:
          - header_value_match: { descriptor_key: rlsd.public, descriptor_value: "false", expect_match: false, headers: [{ name: ":path", string_match: *public }] }
          # The key may be in either header. The third entry stands in when both are missing.
          - request_headers: {descriptor_key: rlsd.key, header_name: authorization, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.key, header_name: x-api-key, skip_if_absent: true}
          - generic_key: {descriptor_key: rlsd.key, descriptor_value: "-"}
          - remote_address: {}
          - request_headers: {descriptor_key: rlsd.method, header_name: ":method"}
          # Many frameworks let these headers override the method.
          - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.path, header_name: ":path"}
          # This promises the second call, which frees the request's slot.
          - generic_key: {descriptor_key: rlsd.reports_end, descriptor_value: "true"}
        # The facts of a request on a public route.
        - actions:
          - header_value_match: { descriptor_key: rlsd.public, descriptor_value: "true", headers: [{ name: ":path", string_match: *public }] }
          - remote_address: {}
          - request_headers: {descriptor_key: rlsd.method, header_name: ":method"}
          # Many frameworks let these headers override the method.
          - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method-override, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.method, header_name: x-http-method, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.method, header_name: x-method-override, skip_if_absent: true}
          - request_headers: {descriptor_key: rlsd.path, header_name: ":path"}
        # The second call, when the request ends. Envoy makes it only if rlsd's answer had a ticket.
        - apply_on_stream_done: true
          actions:
          - metadata: {descriptor_key: rlsd.ticket, metadata_key: {key: envoy.filters.http.ratelimit, path: [{key: ticket}]}}
          - metadata: {descriptor_key: rlsd.cost, skip_if_absent: true, metadata_key: {key: rlsd, path: [{key: cost}]}}
          # A request that got no connection to the API is given its estimate back.
          - extension:
              name: envoy.rate_limit_descriptors.expr
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.rate_limit_descriptors.expr.v3.Descriptor
                descriptor_key: rlsd.reached
                text: has(upstream.local_address)
                skip_if_error: true
        response_headers_to_remove:
          [ratelimit, ratelimit-policy, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset, x-ratelimit-second-limit, x-ratelimit-second-remaining, x-ratelimit-second-reset, x-ratelimit-minute-limit, x-ratelimit-minute-remaining, x-ratelimit-minute-reset, x-ratelimit-hour-limit, x-ratelimit-hour-remaining, x-ratelimit-hour-reset, x-ratelimit-day-limit, x-ratelimit-day-remaining, x-ratelimit-day-reset, x-ratelimit-month-limit, x-ratelimit-month-remaining, x-ratelimit-month-reset]
