callers:
  ann: {}
  bob: {}
  mia: { description: "Manages Ann, Bob and herself." }
  fay: { roles: [finance] }
  root: { roles: [admin] }

properties:
  nobody_decides_their_own_claim:
    that: =stored.claim.all(c, !has(c.decided_by) || c.decided_by != c.submitter)
  decisions_are_signed:
    that: =stored.claim.all(c, has(c.decided_by) == (c.status in ['approved', 'rejected', 'paid']))
  what_is_submitted_is_worth_something:
    that: =stored.claim.all(c, c.status == 'draft' || c.lines.count() > 0) && stored.line.all(l, l.amount > 0)
  no_claim_is_over_the_limit:
    that: =stored.claim.all(c, c.lines.sum(l, l.amount) <= 10000)

setup:
  - { run: employee.create, caller: root, input: { id: mia, name: Mia, email: mia@example.com } }
  - { run: employee.update, caller: root, id: mia, input: { manager: mia } }
  - run: employee.create
    caller: root
    input: { id: ann, name: Ann, email: ann@example.com, manager: mia, bank_account: NO-ann }
  - { run: employee.create, caller: root, input: { id: bob, name: Bob, email: bob@example.com, manager: mia } }
  - run: claim.create
    input: &visit
      purpose: visit
      lines: [{ what: train, amount: 0.10 }, { what: tea, amount: 0.20 }]
    as: claim
  - run: claim.submit
    id: =claim.id
    expect: { body: { number: 1, submitter: ann, total: "0.30", status: submitted } }

scenarios:
  A manager approves a claim, and finance pays it:
    - { run: claim.approve, id: =claim.id, expect: { error: forbidden } }
    - { run: claim.approve, caller: fay, id: =claim.id, expect: { error: forbidden } }
    - { run: claim.approve, caller: mia, id: =claim.id, expect: { body: { status: approved, decided_by: mia } } }
    - { run: claim.pay, caller: mia, id: =claim.id, expect: { error: forbidden } }
    - run: claim.pay
      caller: fay
      id: =claim.id
      input: { audit_note: checked }
      expect: { body: { status: paid, audit_note: checked } }
    - { run: claim.get, id: =claim.id, expect: { body: { status: paid, audit_note: null } } }

  A manager never decides on their own claim:
    - { run: claim.create, caller: mia, input: *visit, as: own }
    - { run: claim.submit, caller: mia, id: =own.id }
    - { run: claim.approve, caller: mia, id: =own.id, expect: { error: forbidden } }

  A rejection gives its reason:
    - { run: claim.reject, caller: mia, id: =claim.id, expect: { error: validation_failed } }
    - { run: claim.reject, caller: mia, id: =claim.id, input: { reason: No receipt. } }
    - event: claim.decided
      expect: { record: { status: rejected, reason: No receipt. } }

  A claim needs lines, and keeps within its limit:
    - { run: claim.create, input: { purpose: none yet }, as: draft }
    - { run: claim.submit, id: =draft.id, expect: { error: empty_claim } }
    - { run: line.create, input: { claim: =draft.id, what: flight, amount: 10000 } }
    - { run: line.create, input: { claim: =draft.id, what: tea, amount: 0.01 }, expect: { error: over_limit } }
    - { run: claim.delete, id: =draft.id }
    - { run: line.list, expect: { that: =size(got.body.data) == 2 } }

  A claim is fixed once it is submitted:
    - { run: claim.update, id: =claim.id, input: { purpose: holiday }, expect: { error: not_a_draft } }
    - { run: line.update, id: "=claim.lines[0].id", input: { amount: 99 }, expect: { error: not_a_draft } }

  A colleague sees neither the claim nor the bank account:
    - { run: claim.get, caller: bob, id: =claim.id, expect: { error: not_found } }
    - { run: line.get, caller: bob, id: "=claim.lines[0].id", expect: { error: not_found } }
    - { run: claim.list, caller: bob, expect: { body: { data: [] } } }
    - { run: employee.get, caller: bob, id: ann, expect: { body: { name: Ann, bank_account: null } } }
    - { run: employee.update, caller: bob, id: ann, input: { manager: bob }, expect: { error: forbidden } }

  A claim that waits three days goes to finance:
    - advance: 71h
    - { mail: finance@example.com, times: 0 }
    - advance: 1h
    - mail: finance@example.com
      expect:
        cc: [mia@example.com]
        subject: Claim 1 has waited three days
        text: "Ann claims 0.30 for: visit"
    - { run: claim.approve, caller: fay, id: =claim.id, expect: { body: { decided_by: fay } } }
