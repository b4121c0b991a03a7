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
  - local: protoc-gen-openapiv2
    # Beside the server, which embeds it.
    out: server/admin/openapi
    opt:
      - generate_unbound_methods=true
      - disable_default_errors=true
      - json_names_for_fields=false
      - allow_merge=true
      - merge_file_name=admin
      - openapi_configuration=proto/openapi.yaml
    types: [rlsd.admin.v1.AdminService]
