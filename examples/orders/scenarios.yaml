# `ninefold test` runs the scenarios. It and `ninefold verify` check the properties after every step.
callers:
  shop: {}
  packer: { roles: [warehouse] }

properties:
  refunds_add_up:
    that: =stored.order.all(o, o.?refunded.orValue(0) == stored.refund.filter(r, r.order == o).sum(r, r.amount))
  never_more_than_was_paid:
    that: >-
      =stored.order.all(o, o.amount > 0 && o.?refunded.orValue(0) <= (has(o.paid_at) ? o.amount : 0))
      && stored.refund.all(r, r.amount > 0)
  paid_orders_stay_paid:
    that: =stored.order.all(o, has(o.paid_at) == (o.status in ['paid', 'shipped']))
  shipped_orders_can_be_tracked:
    that: =stored.order.all(o, has(o.tracking) == (o.status == 'shipped'))

setup:
  - run: customer.create
    input: { email: =unique + '@example.com', name: Ada }
    as: ada
  - run: order.create
    input: { customer: =ada.id, amount: 1000, note: 🎁 gift }
    expect:
      status: 201
      headers: { Location: ='/v1/orders/' + got.body.id }
      body: { status: pending, amount: 1000, currency: usd, note: 🎁 gift, refunded: 0, paid_at: null }
    as: order

scenarios:
  An order is paid, and then only the warehouse ships it:
    - run: order.pay
      id: =order.id
      expect: { body: { status: paid, paid_at: =got.body.updated_at } }
    - run: order.update
      id: =order.id
      input: { note: too late }
      expect: { error: invalid_state }
    - run: order.ship
      id: =order.id
      input: { tracking: T1 }
      expect: { error: forbidden }
    - run: order.ship
      caller: packer
      id: =order.id
      expect: { error: validation_failed }
    - run: order.ship
      caller: packer
      id: =order.id
      input: { tracking: T1 }
      expect: { body: { status: shipped, tracking: T1 } }

  Refunds add up to no more than was paid:
    - run: refund.create
      input: { order: =order.id, amount: 1 }
      expect: { error: order_not_paid }
    - { run: order.pay, id: =order.id }
    - run: refund.create
      input: { order: =order.id, amount: 400 }
    - run: refund.create
      input: { order: =order.id, amount: 601 }
      expect:
        error: refund_too_large
        status: 422
        body: { detail: Refunds cannot exceed the order's amount. }
    - run: refund.create
      input: { order: =order.id, amount: 600 }
    - run: order.get
      id: =order.id
      expect: { body: { refunded: 1000 } }

  A refund that is sent twice counts once:
    - { run: order.pay, id: =order.id }
    - &refund
      run: refund.create
      input: { order: =order.id, amount: 400 }
      idempotencyKey: =unique
    - *refund
    - run: refund.list
      query: { order: =order.id }
      expect: { body: { data: [{ amount: 400 }] } }

  An older client sees a total, and its own spelling:
    - run: order.cancel
      id: =order.id
      version: "2026-06-01"
      expect: { body: { total: 1000, amount: null, status: cancelled } }

  Nobody gets in without a key:
    - request: GET /v1/orders
      caller: $anonymous
      expect: { status: 401 }

  An unpaid order expires after half an hour:
    - advance: 29m
    - { event: order.closed, times: 0 }
    - advance: 1m
    - event: order.closed
      expect: { record: { id: =order.id, status: expired } }
    - run: order.pay
      id: =order.id
      expect: { error: invalid_state }

  A subscriber hears of a payment:
    - run: $webhook.create
      input: { url: =inbox, events: [order.paid] }
    - { run: order.pay, id: =order.id }
    - webhook: order.paid
      expect: { body: { data: { id: =order.id, status: paid } } }
