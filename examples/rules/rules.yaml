domain: api

# Every account keeps its own plan, which needs no rule.
account_quota: true

descriptors:
  # Each address may try to log in 5 times a minute.
  - key: rlsd.endpoint
    value: "* /login"
    descriptors:
      - key: remote_address
        rate_limit: { name: login, unit: minute, requests_per_unit: 5 }

  # Reports are costly, so each account gets few, whatever its plan.
  - key: rlsd.endpoint
    value: "* /reports*"
    descriptors:
      - key: account
        rate_limits:
          - { name: reports, unit: minute, requests_per_unit: 2 }
          - { unit: day, requests_per_unit: 100 }

  # All callers together may send 2,000 requests a second.
  - key: rlsd.endpoint
    value: "* /*"
    rate_limit: { name: overall, unit: second, requests_per_unit: 2000 }

  # The monitor's address is exempt from the three rules above.
  - key: remote_address
    value: 192.0.2.10
    rate_limit:
      unlimited: true
      replaces: [{ name: login }, { name: reports }, { name: overall }]
