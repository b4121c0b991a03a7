domain: api
descriptors:
  # Until the API says what a chat cost, count it as the dearest that one can be.
  - key: rlsd.endpoint
    value: POST /chat
    reserve: { tokens: 2000, cents: 20 }
