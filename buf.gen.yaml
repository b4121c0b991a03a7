version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
    types: [rlsd.peer.v1.PeerService, rlsd.batch.v1.BatchService]
  - local: protoc-gen-connect-go
    out: gen
    opt: paths=source_relative,simple
    types: [rlsd.admin.v1.AdminService]
