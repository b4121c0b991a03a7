# It stands in for what Istio's agent gives the gateway's Envoy. The test adds the pod's labels.
node:
  id: router~10.0.0.1~gateway.istio-ingress~istio-ingress.svc.cluster.local
  cluster: istio-ingress
  metadata: { NAMESPACE: istio-ingress, CLUSTER_ID: Kubernetes }
dynamic_resources:
  ads_config: { api_type: GRPC, grpc_services: [{ envoy_grpc: { cluster_name: xds-grpc } }] }
  cds_config: { ads: {} }
  lds_config: { ads: {} }
static_resources:
  clusters:
  - name: xds-grpc
    http2_protocol_options: {}
    load_assignment:
      cluster_name: xds-grpc
      endpoints: [{ lb_endpoints: [{ endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 15010 } } } }] }]
