# A fixed account and auth token, for local use only.
tenant: ACexample
keys:
  - { secret: example-auth-token }
