# What a spec gets where it says nothing. A `body` or `headers` template in a spec replaces ours whole.
limits:
  body: 1mb
  nesting: 64
  timeout: 30s
  records: 50000
  subscriptions: 1000
  deliveries: 10000
  storage: 100gb
  links: 15m
  # draft-ietf-httpapi-ratelimit-headers-10.
  headers:
    RateLimit-Policy: ='"' + rate.name + '";q=' + string(rate.limit) + ';w=' + string(rate.window)
    RateLimit: ='"' + rate.name + '";r=' + string(rate.remaining) + ';t=' + string(rate.reset)
  report: all
  idempotency:
    header: Idempotency-Key
    maxLength: 255
    by: caller
    repeat: replay
    mismatch: refuse
    keep: 24h
    headers: { Idempotent-Replayed: "true" }
