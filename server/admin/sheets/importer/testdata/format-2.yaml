# rlsd export. It is whole if its last line says so.
settings:
  shadow: false
  default_plan: launch
  default_product: listings
  message: "Slow down, please."
  doc_url: "https://listingsapi.com/docs/error-codes"
plans:
  - name: sandbox
    limits:
      per_minute: 10
      per_hour: 100
      per_day: 500
    rank: 10
  - name: launch
    limits:
      per_minute: 10
      per_hour: 600
      per_day: 7200
    rank: 20
  - name: growth
    limits:
      per_minute: 50
      per_hour: 3000
      per_day: 36000
    rank: 30
  - name: enterprise
    limits:
      per_minute: 50
      per_hour: 3000
      per_day: 36000
    rank: 40
  - name: scale
    limits:
      per_minute: 200
      per_hour: 12000
      per_day: 144000
      per_month: 3000000
    rank: 50
tokens:
  - name: support
    role: viewer
    created: "2027-01-04T16:05:51Z"
    sha256: "9169264f34f80cf15df5df2524f446a6f8bcf66ff5e3da7e3c3d25cca00e6a33"
rules:
  - domain: edge
    yaml: |
      domain: edge
      descriptors:
        - key: path
          value: /login
          rate_limit:
            unit: minute
            requests_per_unit: 5
accounts:
  - id: acme
    subscriptions:
      - product: listings
        plan: enterprise
        from: "2027-01-04T16:05:50Z"
        id: s-a5bb05ba5f35
        origin: import
    contracts:
      - id: c-7c1fc7999700
        limits:
          per_minute: 500
          per_hour: 30000
          per_day: unlimited
        from: "2027-01-01T00:00:00Z"
        until: "2028-01-01T00:00:00Z"
        note: "order 1042"
        origin: import
    keys:
      - id: k-d28b2bfceb18
        created: "2027-01-04T16:05:50Z"
        revoked: "2027-01-04T16:05:51Z"
        sha256: ff40e447d98b1fd3a7b418cc70cbc5dbd2df12e221489faff2dfeac15705ff1b
        suffix: EZFZ
    imported_rows:
      - subscription:
          product: listings
          plan: enterprise
          id: s-a5bb05ba5f35
        source: sales
        paired: true
      - contract:
          id: c-7c1fc7999700
          limits:
            per_minute: 500
            per_hour: 30000
            per_day: unlimited
          from: "2027-01-01T00:00:00Z"
          until: "2028-01-01T00:00:00Z"
          note: "order 1042"
        source: sales
        paired: true
  - id: globex
    subscriptions:
      - product: listings
        plan: growth
        from: "2027-01-04T16:05:50Z"
        id: s-f631844f4dc7
        origin: import
    suspended: true
    imported_rows:
      - subscription:
          product: listings
          plan: growth
          id: s-f631844f4dc7
        source: sales
  - id: initech
    subscriptions:
      - product: social
        plan: scale
        from: "2027-01-04T16:05:50Z"
        until: "2027-07-01T00:00:00Z"
        trial: true
        id: s-55ec92cb4206
        origin: hand
    contracts:
      - id: c-cf7a1b8c5e50
        limits:
          per_minute: 100
          per_hour: 6000
          per_day: unlimited
          per_second: 5
        from: "2027-01-04T16:05:50Z"
        note: "no: 007"
        origin: hand
      - id: c-b372fd712167
        limits:
          per_minute: 2000
        from: "2027-01-04T16:05:50Z"
        until: "2027-05-02T00:00:00Z"
        boost: true
        origin: hand
    keys:
      - id: k-a2815013b50a
        note: ci
        created: "2027-01-04T16:05:50Z"
        sha256: "2b1259fff26305a3273a8bea952a6f54ee54ed87aa8e1503f017d9d03a3fd83e"
        suffix: "2ISG"
# End of the rlsd export.
