# It removes a client's own x-account-id, and leaves the mark that the policy above wants.
name: rlsd.attached
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
  request_rules:
  - header: x-account-id
    remove: true
    on_header_present: { metadata_namespace: envoy.filters.http.rlsd, key: attached, value: "yes" }
    on_header_missing: { metadata_namespace: envoy.filters.http.rlsd, key: attached, value: "yes" }
