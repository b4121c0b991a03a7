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
  # Every forwarded call travels in these two messages, so they get faster code and are pooled.
  - local: protoc-gen-go-vtproto
    out: gen
    opt: paths=source_relative,features=marshal+unmarshal+size+pool,pool=example.com/rlsd/gen/rlsd/peer/v1.*
    types: [rlsd.peer.v1.ForwardRequest, rlsd.peer.v1.ForwardResponse]
  - local: protoc-gen-connect-go
    out: gen
    opt: paths=source_relative,simple
    types: [rlsd.admin.v1.AdminService]
