{{- define "guard" -}}
{{ indent 0 .Guard }}
  headers:
  - { name: x-account-id, present_match: false }
  # Public routes need no key. Put their exact paths in the first parentheses, as in (/login|/signup).
  - name: ":path"
    invert_match: true
    string_match: &public { safe_regex: { regex: '()(\?\C*)?' } }
{{- end }}

{{- define "descriptors" -}}
# The facts of a request that needs a key. rlsd matches its rules against them, so a new rule needs no change here.
- actions:
  - header_value_match: { descriptor_key: rlsd.public, descriptor_value: "false", expect_match: false, headers: [{ name: ":path", string_match: *public }] }
{{ indent 2 .Facts }}
# The facts of a request on a public route.
- actions:
  - header_value_match: { descriptor_key: rlsd.public, descriptor_value: "true", headers: [{ name: ":path", string_match: *public }] }
{{ indent 2 .PublicFacts }}
{{ indent 0 .SecondCall }}
{{- end }}

{{- define "idempotency key" }}
      # rlsd recognises the calls for one request by this. It would otherwise use x-request-id, which this gateway may let a client choose.
      - { key: idempotency-key, value: "%HOSTNAME% %CONNECTION_ID% %START_TIME(%s.%9f)% %REQ(x-request-id)%" }
{{- end }}

{{- define "hangup" -}}
{{ indent 0 .Hangup }}
{{- template "idempotency key" }}
{{- end }}

{{- define "rate limit" -}}
{{ indent 0 .RateLimit }}
{{- template "idempotency key" }}
{{- end }}
