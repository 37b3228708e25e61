callers:
  shop: {}
  auditor: { claims: { access: read_only } }

properties:
  refunds_never_exceed_the_payment:
    that: >-
      =stored.payment_intent.all(p,
      p.refunds.filter(r, r.status != 'failed').sum(r, r.amount) <= p.amount_received)
  no_more_is_taken_than_was_asked:
    that: =stored.payment_intent.all(p, p.amount_received + p.amount_capturable <= p.amount)
  money_follows_the_status:
    that: >-
      =stored.payment_intent.all(p, (p.amount_received > 0) == (p.status == 'succeeded')
      && (p.amount_capturable > 0) == (p.status == 'requires_capture'))

setup:
  - run: payment_intent.create
    input: { amount: 2000, currency: USD, capture_method: manual }
    expect: { body: { status: requires_payment_method, currency: usd } }
    as: intent

scenarios:
  A payment is authorised, captured in part, and refunded in parts:
    - { run: payment_intent.confirm, id: =intent.id, expect: { error: payment_intent_unexpected_state } }
    - &authorise
      run: payment_intent.confirm
      id: =intent.id
      input: { payment_method: pm_card_visa }
      expect: { body: { status: requires_capture, amount_capturable: 2000 } }
    - run: payment_intent.update
      id: =intent.id
      input: { amount: 3000 }
      expect: { error: payment_intent_unexpected_state }
    - { run: refund.create, input: { payment_intent: =intent.id }, expect: { error: payment_intent_unexpected_state } }
    - run: payment_intent.capture
      id: =intent.id
      input: { amount_to_capture: 2001 }
      expect: { error: amount_too_large }
    - run: payment_intent.capture
      id: =intent.id
      input: { amount_to_capture: 1500 }
      expect: { body: { status: succeeded, amount_received: 1500, amount_capturable: 0 } }
    - { run: refund.create, input: { payment_intent: =intent.id, amount: 500 } }
    - run: refund.create
      input: { payment_intent: =intent.id, amount: 1001 }
      expect: { error: amount_too_large, body: { error: { message: Only 1000 is left to refund. } } }
    - { run: refund.create, input: { payment_intent: =intent.id }, expect: { body: { amount: 1000 } } }
    - { run: refund.create, input: { payment_intent: =intent.id }, expect: { error: charge_already_refunded } }

  A declined card leaves the payment open for another:
    - run: payment_intent.confirm
      id: =intent.id
      input: { payment_method: pm_card_chargeDeclined }
      expect:
        error: card_declined
        status: 402
        body: { error: { payment_intent: { status: requires_payment_method } } }
    - *authorise
    - { run: payment_intent.cancel, id: =intent.id, expect: { body: { status: canceled } } }

  The status follows the payment method:
    - run: payment_intent.update
      id: =intent.id
      input: { payment_method: pm_card_visa }
      expect: { body: { status: requires_confirmation } }
    - run: payment_intent.update
      id: =intent.id
      input: { payment_method: null }
      expect: { body: { status: requires_payment_method } }

  A deleted customer takes no new payments:
    - { run: customer.create, input: { name: Ada }, as: ada }
    - { run: customer.remove, caller: auditor, id: =ada.id, expect: { error: forbidden } }
    - { run: customer.remove, id: =ada.id, expect: { body: { deleted: true, name: null } } }
    - { run: payment_intent.update, id: =intent.id, input: { customer: =ada.id }, expect: { error: resource_missing } }

  An authorisation lapses after seven days:
    - run: webhook_endpoint.create
      input: { url: =inbox, enabled_events: [payment_intent.canceled] }
    - *authorise
    - advance: 7d
    - webhook: payment_intent.canceled
      expect: { body: { data: { object: { id: =intent.id, cancellation_reason: automatic } } } }

  A bank debit, a slow refund and a failing one each take a minute:
    - run: payment_intent.confirm
      id: =intent.id
      input: { payment_method: pm_usBankAccount_success }
      expect: { body: { status: processing } }
    - run: payment_intent.create
      input: { amount: 100, currency: usd, payment_method: pm_card_pendingRefund, confirm: true }
    - { run: refund.create, input: { payment_intent: =got.body.id }, as: slow }
    - run: payment_intent.create
      input: { amount: 100, currency: usd, payment_method: pm_card_refundFail, confirm: true }
    - { run: refund.create, input: { payment_intent: =got.body.id }, as: failing }
    - advance: 1m
    - { event: payment_intent.succeeded, expect: { record: { id: =intent.id, amount_received: 2000 } } }
    - { event: refund.updated, expect: { record: { id: =slow.id, status: succeeded } } }
    - { event: refund.failed, expect: { record: { id: =failing.id } } }
