image:
  # Both are required: build the image with `make image` and push it to your registry.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 3
# How long a stopping replica goes on answering, while the gateway learns that it is leaving.
drainSeconds: 5
# How long the cluster's DNS may cache the replicas' addresses. A rollout waits for it at each step.
dnsCacheSeconds: 30

adminToken:
  # A Secret with the key `token`. If empty, the chart makes one and keeps it across
  # upgrades. Tools that only render the chart, such as Argo CD, need an existing one.
  existingSecret: ""

# Lets people sign in to the console with the company's login. See docs/sign-in.md.
oidc:
  issuer: ""
  clientID: ""
  # A Secret with the key `clientSecret`.
  existingSecret: ""
  # Each member is group:NAME, a verified e-mail address, or *@DOMAIN.
  admins: []
  editors: []
  viewers: []
  groupsClaim: groups
  # Asked for besides the usual ones.
  scopes: []

# rlsd answers only gateways that it trusts. With neither a token nor mutual TLS, the chart
# trusts the network while networkPolicy is enabled.
gatewayToken:
  # A Secret with the key `token`, which gateways must then send.
  existingSecret: ""
# Trust the network even with networkPolicy off, if something else keeps strangers from the pods.
trustNetwork: false

http:
  # Serve /auth, /json and /quota on port 8083, to the same callers as the gRPC port.
  enabled: false

rules:
  # A ConfigMap of rule files. An edit applies with no restart.
  configMap: ""
  xds:
    # HOST:PORT of a server that sends rules by xDS, as Envoy Gateway does.
    address: ""
    # A Secret with ca.crt, tls.crt and tls.key, for mutual TLS to that server.
    tlsSecret: ""
    # Do without TLS. Whoever answers at the address then sets the limits.
    plaintext: false

etcd:
  # Give either these, as HOST:PORT, or bundled.enabled.
  endpoints: []
  # A Secret with ca.crt turns on TLS. With clientCertificate it also has tls.crt and tls.key.
  tlsSecret: ""
  clientCertificate: false
  # A Secret with the keys `username` and `password`.
  userSecret: ""
  # Where rlsd keeps its keys. Releases that share an etcd each need their own.
  prefix: /rlsd/
  # With auto, rlsd compacts etcd's history only if nothing else keeps keys there. With true it
  # always does, and with false never. It always compacts the bundled etcd.
  compact: auto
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
  # Who may call the gRPC and HTTP ports, as NetworkPolicy peers. A caller can spend or refund any account's quota.
  gateways:
  - namespaceSelector:
      matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: In, values: [envoy-gateway-system, istio-ingress, istio-system, projectcontour] }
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

# Labels that replace the chart's own on the replicas, so that another Service can select them.
selectorLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
