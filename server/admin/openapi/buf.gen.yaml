# The first step towards openapi.json. The program in convert takes the second.
version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-openapiv2
    out: .
    opt:
      - generate_unbound_methods=true
      - disable_default_errors=true
      - disable_service_tags=true
      - json_names_for_fields=false
      - simple_operation_ids=true
      - openapi_naming_strategy=simple
      - allow_merge=true
      - merge_file_name=admin
    types: [rlsd.admin.v1.AdminService]
