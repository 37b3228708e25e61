# The handler would call the bank, so the steps answer in its place.
code: false

callers:
  ann: {}
  bob: {}
  treasurer: { roles: [treasurer] }

properties:
  money_is_conserved:
    that: >-
      =stored.account.sum(a, a.balance) == stored.deposit.sum(d, d.amount)
      - stored.payout.filter(p, p.status != 'returned').sum(p, p.amount)
  a_balance_is_its_entries:
    that: =stored.account.all(a, a.balance == a.entries.sum(e, e.amount))
  nobody_is_overdrawn:
    that: =stored.account.all(a, a.balance >= 0)
  money_moves_forwards:
    that: =stored.transfer.all(t, t.amount > 0) && stored.payout.all(p, p.amount > 0)

setup:
  - { run: account.create, as: anns }
  - { run: account.create, caller: bob, as: bobs }
  - { run: deposit.create, caller: treasurer, input: { account: =anns.id, amount: 5.00 }, as: deposit }

scenarios:
  Only its owner spends from an account, or sees its balance:
    - run: transfer.create
      caller: bob
      input: &one { from: =anns.id, to: =bobs.id, amount: 1.00 }
      expect: { error: forbidden }
    - { run: transfer.create, input: *one, as: transfer }
    - run: transfer.get
      caller: bob
      id: =transfer.id
      query: { expand: "from.entries,to" }
      expect: { body: { from: { balance: null, entries: [] }, to: { balance: "1.00" } } }
    - { run: deposit.get, caller: bob, id: =deposit.id, expect: { error: not_found } }
    - { run: deposit.create, input: { account: =anns.id, amount: 1 }, expect: { error: forbidden } }

  An account cannot be overdrawn:
    - run: transfer.create
      input: { from: =anns.id, to: =bobs.id, amount: 5.01 }
      expect: { error: insufficient_funds, that: =size(stored.entry) == 1 }

  A payout that the bank takes is paid:
    - run: payout.create
      caller: bob
      input: &payout { account: =anns.id, amount: 4.00, destination: NO93 }
      expect: { error: forbidden }
    - { run: payout.create, input: *payout, as: payout }
    - { run: payout.settle, id: =payout.id, input: { reference: bank-1 } }
    - { run: account.get, id: =anns.id, expect: { body: { balance: "1.00" } } }

  A payout that the bank refuses comes back, once:
    - { run: payout.create, input: *payout, as: payout }
    - { run: payout.return, id: =payout.id }
    - { run: payout.return, id: =payout.id, expect: { error: invalid_state } }
    - { run: account.get, id: =anns.id, expect: { body: { balance: "5.00" } } }
