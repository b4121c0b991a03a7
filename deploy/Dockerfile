# The image holds the release's static binary and nothing else. `make image` builds both.
FROM scratch
ARG VERSION=devel
ARG TARGETARCH
COPY dist/${VERSION}/rlsd-${VERSION}-linux-${TARGETARCH} /usr/local/bin/rlsd
COPY LICENSE /LICENSE
# A new volume takes its owner from this directory. With no shell, only COPY can make one.
COPY --chown=65532:65532 deploy/volume /data
USER 65532:65532
# The gRPC port is on every interface, so rlsd starts only with mutual TLS, RLSD_GATEWAY_TOKEN or --trust-network.
# XDG_DATA_HOME moves the embedded etcd to /data. RLSD_DATA_DIR would rule out --etcd.
ENV PATH=/usr/local/bin XDG_DATA_HOME=/data RLSD_LISTEN=:8081 RLSD_ADMIN_LISTEN=:8082 RLSD_LOG_FORMAT=json
EXPOSE 8081 8082
ENTRYPOINT ["rlsd"]
CMD ["serve"]
