image:
  # Both are required: build the image with `make image` and push it to your registry.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 3
# How long a stopping replica goes on answering, while the gateway learns that it is leaving.
drainSeconds: 5

adminToken:
  # A Secret with the key `token`. If empty, the chart makes one and keeps it across
  # upgrades. Tools that only render the chart, such as Argo CD, need an existing one.
  existingSecret: ""

etcd:
  # Give either these, as HOST:PORT, or bundled.enabled.
  endpoints: []
  # A Secret with ca.crt turns on TLS. With clientCertificate it also has tls.crt and tls.key.
  tlsSecret: ""
  clientCertificate: false
  # A Secret with the keys `username` and `password`.
  userSecret: ""
  # Compacting needs etcd's root role. Turn it off only if etcd compacts by itself.
  compact: true
  # Three members with no TLS and no users, which only the network policy protects.
  bundled:
    enabled: false
    image: gcr.io/etcd-development/etcd:v3.7.4
    storage: 8Gi
    storageClass: ""
    resources:
      requests: { cpu: 250m, memory: 512Mi }

tls:
  # A Secret with tls.crt, tls.key and ca.crt, as cert-manager writes it. It secures both ports.
  secret: ""
  # The name in that certificate. The default is the Service's, NAME.NAMESPACE.svc.cluster.local.
  serverName: ""
  # Accept on the gRPC port only clients that ca.crt signed.
  mutual: true
  # The same on the admin port, except for probes and /metrics.
  mutualAdmin: false

networkPolicy:
  enabled: true
  # Who may call the gRPC port, as NetworkPolicy peers. A caller can spend or refund any account's quota.
  gateways:
  - namespaceSelector:
      matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: In, values: [envoy-gateway-system, istio-system, projectcontour] }
  # Who may call the admin port. kubectl port-forward always may.
  admins:
  - namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: monitoring }

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # For the ServiceMonitor and the PrometheusRule, if your Prometheus selects by label.
  labels: {}

# Further variables, as in a container's env: any flag of `rlsd serve`, or OTEL_ settings.
env: []

# The memory limit is enough for 1,000,000 accounts. A CPU limit would add latency to every request.
resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 1536Mi }

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
