version: v2
modules:
  - path: proto
  - path: proto-imports
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
