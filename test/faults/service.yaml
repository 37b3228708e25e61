# What the fault run serves. Each write has effects, a timer and events, so that half a write would show.
ninefold: 1

service:
  name: faults

resources:
  account:
    fields:
      balance: { type: integer, default: 0, readOnly: true }
  transfer:
    fields:
      serial: { type: integer, required: true }
      from: { type: ref, to: account, required: true }
      to: { type: ref, to: account, required: true }
      amount: { type: integer, required: true }
      note: { type: string }
    operations:
      create:
        effects:
          - update: =self.from
            set: { balance: =self.from.balance - self.amount }
          - update: =self.to
            set: { balance: =self.to.balance + self.amount }

states:
  transfer:
    status:
      values: [pending, settled]
      initial: pending
      transitions:
        settle: { from: pending, to: settled, after: 500ms }

auth: none

events:
  types:
    transfer.created: transfer.create
    transfer.settled: transfer.settle
  webhooks:
    timeout: 1s
    retries: [1s, 1s, 1s, 1s, 1s, 2s, 2s, 2s, 2s, 2s, 5s, 5s, 5s, 5s, 5s, 10s, 10s, 10s, 30s, 30s]

endpoints:
  routes:
    POST /accounts: account.create
    GET /accounts: account.list
    POST /transfers: transfer.create
    GET /transfers: transfer.list
    GET /events: $event.list
    POST /webhooks: $webhook.create

limits:
  rate:
    overall: { requests: 6000000, per: 1m, by: service }
