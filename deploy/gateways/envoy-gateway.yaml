# Generated from deploy/envoy by `go test ./deploy -update`. Change your own copy.
# Attaches rlsd to the Gateway "eg" of Envoy Gateway. See docs/deploy.md.
# It needs extensionApis.enableEnvoyPatchPolicy: true in Envoy Gateway's own configuration.
#
# The names are those of an HTTP listener on port 80 from Envoy Gateway 1.10 on.
# Before that, both tcp-80 and http-80 are NAMESPACE/GATEWAY/LISTENER. For HTTPS,
# /default_filter_chain is /filter_chains/0, and the routes keep that longer name.
# `egctl config envoy-proxy all` shows yours.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: rlsd
  namespace: default
spec:
  targetRef: { group: gateway.networking.k8s.io, kind: Gateway, name: eg }
  type: JSONPatch
  jsonPatches:
  - type: type.googleapis.com/envoy.config.cluster.v3.Cluster
    name: rlsd
    operation:
      op: add
      path: ""
      value:
        name: rlsd
        connect_timeout: 0.5s
        cluster_type:
          name: envoy.cluster.dns
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.clusters.dns.v3.DnsCluster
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
          - {max_connections: 100000, max_pending_requests: 100000, max_requests: 100000, max_retries: 100000}
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/http_filters/0
      value:
        name: envoy.filters.http.ext_authz
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          transport_api_version: V3
          failure_mode_allow: false
          status_on_error: {code: ServiceUnavailable}
          allowed_headers:
            patterns: [{exact: authorization}, {exact: x-request-id}]
          grpc_service:
            envoy_grpc: {cluster_name: rlsd}
            timeout: 1s
            retry_policy:
              # A key check counts nothing, so it is always safe to repeat.
              retry_on: connect-failure,refused-stream,reset,unavailable
              num_retries: 3
              # Envoy also takes max_interval as the timeout of each try.
              retry_back_off: {base_interval: 0.005s, max_interval: 1s}
              host_selection_retry_max_attempts: 5
              retry_host_predicate:
              - name: envoy.retry_host_predicates.previous_hosts
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/http_filters/1
      value:
        name: envoy.filters.http.ratelimit
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
          domain: api
          timeout: 1s
          failure_mode_deny: true
          status_on_error: {code: ServiceUnavailable}
          rate_limited_as_resource_exhausted: true
          rate_limit_service:
            transport_api_version: V3
            grpc_service:
              envoy_grpc: {cluster_name: rlsd}
              initial_metadata: [{key: x-request-id, value: "%REQ(x-request-id)%"}]
              retry_policy:
                # Only where rlsd cannot have seen the call, or it could count twice.
                retry_on: connect-failure,refused-stream,reset-before-request
                num_retries: 3
                # Envoy also takes max_interval as the timeout of each try.
                retry_back_off: {base_interval: 0.005s, max_interval: 1s}
                host_selection_retry_max_attempts: 5
                retry_host_predicate:
                - name: envoy.retry_host_predicates.previous_hosts
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/local_reply_config
      value:
        mappers:
        - filter: {response_flag_filter: {flags: [RL]}}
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
              - response_flag_filter: {flags: [RLSE, UAEX]}
              - status_code_filter: {comparison: {op: EQ, value: {default_value: 503, runtime_key: rlsd.unavailable}}}
          body_format_override:
            json_format:
              error:
                code: SERVICE_UNAVAILABLE
                message: The service is temporarily unavailable. Try again shortly.
                correlation_id: "%REQ(x-request-id)%"
                doc_url: https://listingsapi.com/docs/error-codes#service_unavailable
  - type: type.googleapis.com/envoy.config.listener.v3.Listener
    name: tcp-80
    operation:
      op: add
      path: /default_filter_chain/filters/0/typed_config/always_set_request_id_in_response
      value: true
  - type: type.googleapis.com/envoy.config.route.v3.RouteConfiguration
    name: http-80
    operation:
      op: add
      jsonPath: $.virtual_hosts[*]
      path: rate_limits
      value:
      - actions:
        - metadata:
            descriptor_key: "account"
            metadata_key:
              key: envoy.filters.http.ext_authz
              path: [{key: account}]
            # Without a default, a request with no account would pass unmetered.
            default_value: anonymous
