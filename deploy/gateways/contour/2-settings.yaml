# Step 2: add this to Contour's own configuration file, and restart Contour.
# Without it, the proxy of step 3 checks keys but meters nothing.
rateLimitService:
  extensionService: rlsd/rlsd
  domain: api
  failOpen: false
  enableResourceExhaustedCode: true
