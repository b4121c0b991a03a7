# What the generated OpenAPI file says beyond the protos.
openapiOptions:
  file:
    - file: rlsd/admin/v1/admin.proto
      option:
        info:
          title: rlsd admin API
          version: v1
        securityDefinitions:
          security:
            bearer:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: The word Bearer, a space, and an admin token.
        security:
          - securityRequirement:
              bearer: {}
