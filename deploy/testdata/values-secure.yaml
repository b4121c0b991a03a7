# Every option that the quick start leaves off.
adminToken: { existingSecret: rlsd-root }
gatewayToken: { existingSecret: rlsd-gateway }
http: { enabled: true }
rules:
  configMap: rlsd-rules
  xds: { address: "envoy-gateway:18001", tlsSecret: xds-client }
etcd:
  prefix: /staging/
  endpoints: [etcd-1:2379, etcd-2:2379]
  tlsSecret: etcd-client
  clientCertificate: true
  userSecret: etcd-user
  compact: false
tls: { secret: rlsd-tls, mutualAdmin: true }
networkPolicy: { gateways: [], admins: [] }
monitoring: { serviceMonitor: true, alerts: true, dashboard: true, labels: { release: prometheus } }
env: [{ name: RLSD_HEADERS, value: x-ratelimit }]
podAnnotations: { team: platform }
nodeSelector: { pool: edge }
tolerations: [{ key: edge, operator: Exists }]
oidc:
  issuer: https://login.example.com
  clientID: rlsd
  existingSecret: rlsd-oidc
  admins: [kim@example.com]
  editors: ["group:Sales, Europe", "group:billing"]
