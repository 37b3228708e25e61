# Fixed tokens, for local use only.
keys:
  - { secret: ghp_example_mona, subject: mona, claims: { id: 1 } }
  - { secret: ghp_example_hubot, subject: hubot, claims: { id: 2 } }
records:
  repo:
    - { id: 1, login: mona, user_id: 1, name: hello }
