domain: api
account_quota: true
descriptors:
  - key: account
    value: roaming
    descriptors:
      - { key: remote_address, rate_limit: { unit: minute, requests_per_unit: 3 } }
