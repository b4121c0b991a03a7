settings:
  shadow: false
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
    rank: 50
tokens:
  - name: support
    role: viewer
    created: "2027-01-04T16:39:13Z"
    sha256: "26986aae07cb55ea8ea3b41ec3761bcc9204f1555c12c17c17cd31f6795d85e8"
accounts:
  - id: acme
    subscriptions:
      - product: listings
        plan: enterprise
    contracts:
      - id: c-b354eeac2b0b
        limits:
          per_minute: 500
          per_hour: 30000
          per_day: unlimited
        from: "2027-01-01T00:00:00Z"
        until: "2028-01-01T00:00:00Z"
        note: "order 1042"
    keys:
      - id: k-2207c9504dec
        created: "2027-01-04T16:39:12Z"
        revoked: "2027-01-04T16:39:13Z"
        sha256: d3d4f9a801edff49ebddb4568ecb0ebf2b3d484c19273cabdf63485ea35dd5fc
  - id: globex
    subscriptions:
      - product: listings
        plan: growth
        until: "2028-01-01T00:00:00Z"
      - product: listings
        plan: launch
        from: "2028-01-01T00:00:00Z"
  - id: initech
    subscriptions:
      - product: social
        plan: growth
        until: "2027-05-01T00:00:00Z"
      - product: social
        plan: scale
        from: "2027-05-01T00:00:00Z"
        until: "2027-07-01T00:00:00Z"
        trial: true
    contracts:
      - id: c-776e3e64c360
        limits:
          per_minute: 100
          per_hour: 6000
          per_day: unlimited
        from: "2027-01-04T16:39:12Z"
        note: "no: 007"
    keys:
      - id: k-85bad1de1d14
        note: ci
        created: "2027-01-04T16:39:12Z"
        sha256: a8780ca1840f247efecf49d31fe889ba843e2b4ae86fe12f00c206e0fd8788a6
