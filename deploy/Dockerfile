# From the root of the checkout: docker build --file deploy/Dockerfile --tag rlsd .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH deploy/build "$VERSION" /out/rlsd && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/rlsd /usr/local/bin/rlsd
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# The gRPC port is on every interface, so rlsd starts only with mutual TLS, RLSD_GATEWAY_TOKEN or --trust-network.
# XDG_DATA_HOME moves the embedded etcd to /data. RLSD_DATA_DIR would rule out --etcd.
ENV PATH=/usr/local/bin XDG_DATA_HOME=/data RLSD_LISTEN=:8081 RLSD_ADMIN_LISTEN=:8082 RLSD_LOG_FORMAT=json
EXPOSE 8081 8082
ENTRYPOINT ["rlsd"]
CMD ["serve"]
