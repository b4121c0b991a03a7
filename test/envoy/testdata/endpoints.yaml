domain: api
account_quota: true
descriptors:
  - { key: rlsd.endpoint, value: "POST /reports*", charge: { reports: 1 } }
  - { key: rlsd.endpoint, value: "POST /chat", reserve: { tokens: 100 } }
  - { key: rlsd.endpoint, value: "POST /stream", reserve: { tokens: 100 } }
  - key: rlsd.endpoint
    value: "POST /login"
    descriptors:
      - { key: remote_address, rate_limit: { unit: minute, requests_per_unit: 2 } }
