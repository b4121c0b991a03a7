# Envoy, an upstream, three replicas and etcd on one machine. See docs/deploy.md.
name: rlsd

x-gateway-token: &gateway-token
  RLSD_GATEWAY_TOKEN: ${RLSD_GATEWAY_TOKEN:?set it first, with export RLSD_GATEWAY_TOKEN=$$(openssl rand -hex 32)}

x-replica: &replica
  # `make image` builds it.
  image: rlsd:devel
  pull_policy: never
  environment:
    <<: *gateway-token
    RLSD_ETCD: etcd:2379
    RLSD_ADMIN_TOKEN: ${RLSD_ADMIN_TOKEN:?set it first, with export RLSD_ADMIN_TOKEN=$$(openssl rand -hex 32)}
  networks: [limits, storage]
  depends_on: [etcd]
  healthcheck: { test: [CMD, rlsd, plan, list], interval: 2s, retries: 30 }
  stop_grace_period: 15s
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  envoy:
    image: envoyproxy/envoy:distroless-v1.40.0
    environment: *gateway-token
    volumes: ["./envoy.yaml:/etc/envoy/envoy.yaml:ro"]
    ports: ["127.0.0.1:10000:10000"]
    networks: [api, limits]
    depends_on:
      upstream: { condition: service_started }
      rlsd-1: { condition: service_healthy }
      rlsd-2: { condition: service_healthy }
      rlsd-3: { condition: service_healthy }
    restart: unless-stopped

  # It answers with the request that it saw. Put your API here.
  upstream:
    image: traefik/whoami:v1.11
    command: [--port, "8080"]
    networks: [api]
    restart: unless-stopped

  rlsd-1:
    <<: *replica
    command: [serve, --advertise, "rlsd-1:8081"]
    ports: ["127.0.0.1:8082:8082"]
  rlsd-2:
    <<: *replica
    command: [serve, --advertise, "rlsd-2:8081"]
  rlsd-3:
    <<: *replica
    command: [serve, --advertise, "rlsd-3:8081"]

  etcd:
    image: gcr.io/etcd-development/etcd:v3.7.4
    environment:
      ETCD_DATA_DIR: /var/lib/etcd
      ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd:2379
      ETCD_LOG_LEVEL: warn
    volumes: ["etcd:/var/lib/etcd"]
    networks: [storage]
    restart: unless-stopped

# Nothing here uses TLS, so each service reaches only those that it needs.
networks:
  api:
  limits:
  storage: { internal: true }

volumes:
  etcd:
