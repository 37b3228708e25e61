ninefold: 1

service:
  name: ledger
  summary: Moves money between accounts, and pays it out through a bank.
  code:
    file: payouts.ts
    handlers:
      sendPayout: { on: payout.created, timeout: 20s, retries: [1s, 10s, 1m, 10m, 1h, 6h, 24h] }

resources:
  account:
    id: { prefix: acct_ }
    fields:
      owner: { type: string, required: true, readOnly: true, default: =caller.id, filter: true }
      balance:
        type: decimal
        scale: 2
        required: true
        readOnly: true
        default: 0
        read: =self.owner == caller.id || 'treasurer' in caller.roles
    children:
      entries: { resource: entry }
    invariants:
      never_overdrawn: { that: =self.balance >= 0, else: insufficient_funds }
    operations: { delete: false }

  # Every change of a balance is an entry, and nothing else writes one.
  entry:
    id: { prefix: ent_ }
    fields:
      account: { type: ref, to: account, required: true, filter: true }
      amount: { type: decimal, scale: 2, required: true }
      cause: { type: string, required: true, filter: true }
    operations:
      create:
        effects:
          - update: =self.account
            set: { balance: =self.account.balance + self.amount }
      update: false
      delete: false

  deposit:
    id: { prefix: dep_ }
    fields:
      account: { type: ref, to: account, required: true, filter: true }
      amount: &amount { type: decimal, scale: 2, exclusiveMinimum: 0, required: true }
    operations:
      create:
        effects:
          - create: entry
            set: { account: =self.account, amount: =self.amount, cause: =self.id }

  transfer:
    id: { prefix: tr_ }
    fields:
      from: { type: ref, to: account, required: true, filter: true }
      to: { type: ref, to: account, required: true, filter: true }
      amount: *amount
    operations:
      create:
        effects:
          - create: entry
            set: { account: =self.from, amount: =-self.amount, cause: =self.id }
          - create: entry
            set: { account: =self.to, amount: =self.amount, cause: =self.id }

  payout:
    id: { prefix: po_ }
    fields:
      account: { type: ref, to: account, required: true, filter: true }
      amount: *amount
      destination: { type: string, required: true, maxLength: 34 }
      reference: { type: string, readOnly: true }
    operations:
      create:
        effects:
          - create: entry
            set: { account: =self.account, amount: =-self.amount, cause: =self.id }

states:
  payout:
    status:
      values: [pending, paid, returned]
      initial: pending
      transitions:
        settle:
          from: pending
          to: paid
          input: { reference: { type: string, required: true } }
          set: { reference: =input.reference }
        return:
          from: pending
          to: returned
          effects:
            - create: entry
              set: { account: =self.account, amount: =self.amount, cause: =self.id }

endpoints:
  routes:
    POST /accounts: account.create
    GET /accounts: account.list
    GET /accounts/{id}: account.get
    GET /entries: entry.list
    POST /deposits: deposit.create
    GET /deposits/{id}: deposit.get
    POST /transfers: transfer.create
    GET /transfers: transfer.list
    GET /transfers/{id}: transfer.get
    POST /payouts: payout.create
    GET /payouts: payout.list
    GET /payouts/{id}: payout.get

auth:
  schemes:
    key: { type: apiKey }
  roles: [treasurer]
  allow:
    # Anyone can name an account to pay into. Its balance has a rule of its own.
    account.create: true
    account.get: true
    account.list: =self.owner == caller.id || 'treasurer' in caller.roles
    entry.get: &holder =self.account.owner == caller.id || 'treasurer' in caller.roles
    entry.list: true
    deposit.create: ='treasurer' in caller.roles
    deposit.get: *holder
    transfer.create: =self.from.owner == caller.id
    transfer.get: =self.from.owner == caller.id || self.to.owner == caller.id || 'treasurer' in caller.roles
    transfer.list: true
    payout.create: =self.account.owner == caller.id
    payout.get: *holder
    payout.list: true

events:
  types:
    payout.created: payout.create

errors:
  codes:
    insufficient_funds: { status: 422, message: The account does not hold that much. }
