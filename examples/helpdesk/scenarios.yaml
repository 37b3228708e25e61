now: 2030-01-15T09:00:00Z
# The scenarios play the provider themselves.
code: false

callers:
  cleo: { roles: [customer], profile: { name: Cleo } }
  dan: { roles: [customer] }
  ben: { roles: [agent] }
  ada: { roles: [admin] }
  rival: { roles: [admin], tenant: other }
  pretender: { roles: [operator] }
  olga: { roles: [operator, admin], tenant: platform }
  provider: { scheme: provider }

properties:
  numbers_have_no_gaps:
    that: =stored.invoice.map(i, i.number).distinct().filter(n, n >= 1 && n <= size(stored.invoice)).size() == size(stored.invoice)
  invoices_add_up:
    description: The tax is within half a cent of the rate.
    that: >-
      =stored.invoice.all(i, i.net == i.price * i.tickets && i.total == i.net + i.tax && i.total * 100 == i.cents
      && (i.tax - i.net * i.tax_rate).abs() <= decimal('0.005'))
  every_ticket_is_billed:
    description: Tickets may be deleted, so fewer may be left than were counted.
    that: =size(stored.ticket) <= stored.invoice.sum(i, i.tickets) + stored.plan.sum(p, p.used)
  paid_means_one_payment:
    that: =stored.invoice.all(i, (i.status == 'paid') == has(i.payment))
  only_open_tickets_run_late:
    that: =stored.ticket.all(t, t.sla != 'running' || (t.status == 'open' && now <= t.reply_by))

setup:
  - { run: ticket.create, input: { subject: Printer on fire, body: Since page 3. }, as: ticket }

x-steps:
  - &here { Tenant: =callers.ada.tenant }
  - &invoice { run: invoice.list, caller: ada, as: invoices }
  - &pay { run: invoice.pay, caller: ada, id: "=invoices.data[0].id", input: { payment_method: pm_card_visa } }

scenarios:
  A customer sees only their own tickets, and no notes:
    - { run: ticket.update, caller: ben, id: =ticket.id, input: { tags: [difficult], assignee: =callers.ben.id } }
    - run: comment.create
      caller: ben
      input: { ticket: =ticket.id, internal: true, body: Again?, attachments: [{ name: a.txt, type: text/plain, text: secret }] }
      as: note
    - { run: comment.create, caller: ben, input: { ticket: =ticket.id, body: On our way. } }
    - run: ticket.get
      id: =ticket.id
      query: { expand: comments }
      expect: { body: { tags: null, assignee: null, watchers: null, comments: [{ body: On our way. }] } }
    - { run: comment.list, query: { q: again }, expect: { body: { data: [] } } }
    - { request: "GET /comments/{id}/attachments/0", id: =note.id, expect: { error: not_found } }
    - { request: "GET /comments/{id}/attachments/0", caller: ben, id: =note.id }
    - { run: ticket.list, query: { tags: difficult }, expect: { error: forbidden } }
    - { run: comment.create, input: { ticket: =ticket.id, internal: true, body: Hi }, expect: { error: forbidden } }
    - { run: ticket.create, input: { subject: Now, body: Hi, priority: urgent }, expect: { error: forbidden } }
    - { run: ticket.dashboard, expect: { error: forbidden } }
    - { run: member.get, id: =callers.dan.id, expect: { error: not_found } }
    - { run: ticket.get, caller: dan, id: =ticket.id, expect: { error: not_found } }
    - { run: ticket.list, caller: dan, query: { q: printer }, expect: { body: { data: [] } } }
    - { run: comment.list, caller: dan, expect: { body: { data: [] } } }
    - { run: comment.create, caller: dan, input: { ticket: =ticket.id, body: Me too }, expect: { status: 422 } }
    - { run: ticket.get, caller: rival, id: =ticket.id, expect: { error: not_found } }

  A ticket is answered, solved, reopened and closed:
    - { run: ticket.watch, caller: ada, id: =ticket.id }
    - { run: comment.create, caller: ben, input: { ticket: =ticket.id, body: Try water. } }
    - { mail: cleo@example.com, expect: { subject: Your ticket 1 has an answer } }
    - { mail: ada@example.com, expect: { subject: Ticket 1 has a new comment } }
    - { run: ticket.unwatch, caller: ada, id: =ticket.id }
    - { run: ticket.solve, caller: ben, id: =ticket.id, expect: { body: { sla: met } } }
    - { run: comment.create, input: { ticket: =ticket.id, body: Still burning. } }
    - { mail: ada@example.com, times: 0 }
    - { run: ticket.get, id: =ticket.id, expect: { body: { status: open } } }
    - { run: ticket.solve, id: =ticket.id }
    - advance: 7d
    - { run: comment.create, input: { ticket: =ticket.id, body: Thanks }, expect: { error: invalid_state } }

  A note is no answer, and an urgent ticket is late after an hour:
    - { run: ticket.watch, caller: ben, id: =ticket.id }
    - { run: ticket.update, caller: ben, id: =ticket.id, input: { priority: urgent } }
    - { run: comment.create, caller: ben, input: { ticket: =ticket.id, internal: true, body: Later. } }
    - advance: 1h
    - { mail: ben@example.com, expect: { subject: Ticket 1 is overdue } }
    - { mail: cleo@example.com, times: 0 }
    - { run: ticket.dashboard, caller: ben, expect: { body: { data: [{ status: open, sla: breached, tickets: 1 }] } } }

  An agent can neither rewrite a request nor stop its clock without answering:
    - { run: ticket.update, caller: ben, id: =ticket.id, input: { body: All is well. }, expect: { status: 422 } }
    - { run: ticket.meet, caller: ben, id: =ticket.id, expect: { error: forbidden } }
    - { run: ticket.get, id: =ticket.id, expect: { body: { body: Since page 3., sla: running } } }

  The assignee hears of a ticket, and a watcher who was taken off does not:
    - { run: ticket.watch, caller: ada, id: =ticket.id }
    - { run: ticket.update, caller: ben, id: =ticket.id, input: { assignee: =callers.ben.id } }
    - { run: ticket.unwatch, caller: ben, id: =ticket.id, input: { member: =callers.ada.id } }
    - { run: comment.create, input: { ticket: =ticket.id, body: Hello? } }
    - { mail: ben@example.com, expect: { subject: Ticket 1 has a new comment } }
    - advance: 8h
    - { mail: ben@example.com, expect: { subject: Ticket 1 is overdue } }
    - { mail: ada@example.com, times: 0 }

  Only staff are assigned, and one who has left hears no more:
    - { run: ticket.update, caller: ada, id: =ticket.id, input: { assignee: =callers.dan.id }, expect: { error: forbidden } }
    - { run: ticket.update, caller: ada, id: =ticket.id, input: { assignee: =callers.ben.id } }
    - { run: invite_customer, caller: ben, input: { email: eve@example.com } }
    - mail: eve@example.com
    - { run: $member.delete, caller: ada, id: =callers.ben.id }
    - { run: comment.create, input: { ticket: =ticket.id, body: Hello? } }
    - { mail: ben@example.com, times: 0 }
    - { run: member.list, caller: ada, query: { roles: agent }, expect: { body: { data: [] } } }

  Agents search, export and close in bulk:
    - { run: ticket.create, caller: dan, input: { subject: No sound, body: At all. }, as: other }
    - { run: ticket.list, caller: ben, query: { q: print }, expect: { body: { data: [{ number: 1 }] } } }
    - { run: ticket.list, caller: ben, query: { number: 2 }, expect: { body: { data: [{ subject: No sound }] } } }
    - request: GET /tickets
      caller: ben
      headers: { Accept: text/csv }
      expect: { that: =got.body.contains('No sound') }
    - request: GET /tickets
      headers: { Accept: text/csv }
      expect: { that: "=got.body.contains('Printer') && !got.body.contains('No sound')" }
    - request: POST /batch
      caller: ben
      body:
        requests:
          - { method: POST, path: "='/tickets/' + ticket.id + '/close'" }
          - { method: POST, path: "='/tickets/' + other.id + '/close'" }
    - { run: ticket.dashboard, caller: ben, expect: { body: { data: [{ status: closed, tickets: 2 }] } } }

  The trash gives a ticket back with its comments:
    - { run: comment.create, input: { ticket: =ticket.id, body: Hello? } }
    - { run: ticket.delete, id: =ticket.id, expect: { error: forbidden } }
    - { run: ticket.delete, caller: ada, id: =ticket.id }
    - { run: comment.list, expect: { body: { data: [] } } }
    - { run: ticket.restore, caller: ada, id: =ticket.id }
    - { run: comment.list, expect: { body: { data: [{ body: Hello? }] } } }

  Erasing a customer takes their words, and the answers to them:
    - { run: comment.create, caller: ben, input: { ticket: =ticket.id, body: Dear Cleo } }
    - { run: ticket.update, caller: ben, id: =ticket.id, input: { subject: Cleo's printer } }
    - { run: member.erase, caller: ben, id: =callers.cleo.id, expect: { error: forbidden } }
    - { run: member.erase, caller: ada, id: =callers.cleo.id, expect: { body: { name: null, email: null } } }
    - run: ticket.get
      caller: ben
      id: =ticket.id
      query: { expand: comments }
      expect: { body: { number: 1, subject: null, body: null, comments: [{ body: null }] } }
    - run: ticket_history.list
      caller: ben
      query: { operation: ticket.update }
      expect: { body: { data: [{ changes: { subject: { from: null, to: null } } }] } }
    - { run: comment.create, caller: ben, input: { ticket: =ticket.id, body: Erased on request. } }

  Only an operator sets the quota, which starts anew each month:
    - { run: plan.update, caller: ada, input: { quota: 1000 }, expect: { error: forbidden } }
    - { run: plan.update, caller: pretender, input: { quota: 1000 }, expect: { error: forbidden } }
    - { run: plan.update, caller: olga, headers: *here, input: { quota: 1 } }
    - { run: ticket.get, caller: olga, headers: *here, id: =ticket.id, expect: { error: not_found } }
    - { run: ticket.delete, caller: ada, id: =ticket.id }
    - { run: ticket.create, input: { subject: More, body: Please }, expect: { error: quota_exceeded } }
    - advance: 2030-02-01T00:00:00Z
    - { run: ticket.create, input: { subject: More, body: Please } }

  Each month with tickets gets one invoice:
    - { run: ticket.create, input: { subject: More, body: Please } }
    - advance: 2030-03-10T00:00:00Z
    - { run: ticket.create, input: { subject: Again, body: Please } }
    - { run: plan.update, caller: olga, headers: *here, input: { price: "2.00", tax_rate: "0.07" } }
    - advance: 2030-05-01T00:00:00Z
    - run: invoice.list
      caller: ada
      expect:
        body:
          data:
            - { number: 2, month: 2030-03, tickets: 1, net: "2.00", tax: "0.14", total: "2.14" }
            - { number: 1, month: 2030-01, tickets: 2, net: "2.50", tax: "0.48", total: "2.98" }
    - { run: invoice.list, caller: ben, expect: { error: forbidden } }
    - { run: invoice.list, caller: rival, expect: { body: { data: [] } } }

  An invoice is paid once, and only on the provider's word:
    - advance: 2030-02-01T00:00:00Z
    - *invoice
    - *pay
    - { <<: *pay, expect: { error: invalid_state } }
    - request: POST /hooks/provider
      caller: provider
      body:
        type: payment_intent.payment_failed
        data: { object: { metadata: &metadata { invoice: "=invoices.data[0].id", attempt: "1" } } }
    - *pay
    - description: Late news of the first attempt leaves the second alone.
      request: POST /hooks/provider
      caller: provider
      body: { type: payment_intent.canceled, data: { object: { metadata: *metadata } } }
      expect: { status: 200, body: { code: invalid_state } }
    - { <<: *pay, expect: { error: invalid_state } }
    - request: POST /hooks/provider
      caller: provider
      body:
        type: payment_intent.succeeded
        data: { object: { id: pi_1, amount_received: 148, currency: eur, metadata: *metadata } }
      expect: { error: validation_failed }
    - &succeeded
      request: POST /hooks/provider
      caller: provider
      body:
        type: payment_intent.succeeded
        data: { object: { id: pi_1, amount_received: 149, currency: eur, metadata: *metadata } }
    - { <<: *succeeded, caller: ada, expect: { error: unauthenticated } }
    - { <<: *invoice, expect: { body: { data: [{ status: paid, payment: pi_1, attempt: 2 }] } } }
    - { <<: *pay, expect: { error: invalid_state } }
