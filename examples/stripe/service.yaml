# An unofficial slice of Stripe's API. README.md says what it covers.
ninefold: 1

service:
  name: stripe
  summary: Authorises a payment, captures or cancels it, and refunds it in parts.
  records:
    timestamps: { created: created, updated: false }

resources:
  customer:
    id: { prefix: cus_, length: 14 }
    fields:
      object: { type: string, computed: customer }
      livemode: &livemode { type: boolean, computed: false }
      email: { type: string, maxLength: 512, filter: true }
      name: { type: string, maxLength: 256 }
      phone: { type: string, maxLength: 20 }
      description: &description { type: string, maxLength: 1000 }
      address:
        type: object
        fields:
          line1: { type: string }
          line2: { type: string }
          city: { type: string }
          state: { type: string }
          postal_code: { type: string }
          country: { type: string }
      balance: { type: integer, required: true, default: 0 }
      preferred_locales: { type: array, items: { type: string }, default: [] }
      metadata: &metadata
        type: map
        values: { type: string, maxLength: 500 }
        propertyNames: { maxLength: 40 }
        maxProperties: 50
        default: {}
    # A deleted customer stays behind as a stub, which its payments still point to.
    shape: "=self.deleted ? dyn({'id': dyn(self.id), 'object': dyn('customer'), 'deleted': dyn(true)}) : dyn(record)"
    operations:
      delete: false
      update:
        set:
          # `metadata=` empties the map. It never becomes null.
          metadata: &emptied "=next.?metadata.orValue({})"
          preferred_locales: "=next.?preferred_locales.orValue([])"

  payment_intent:
    id: { prefix: pi_, length: 24 }
    fields:
      object: { type: string, computed: payment_intent }
      livemode: *livemode
      amount: { type: integer, required: true, minimum: 50, maximum: 99999999 }
      amount_capturable: { type: integer, required: true, readOnly: true, default: 0 }
      amount_received: { type: integer, required: true, readOnly: true, default: 0 }
      currency: { type: string, required: true, pattern: "^[A-Za-z]{3}$" }
      customer: { type: ref, to: customer, filter: true }
      description: *description
      receipt_email: { type: string, format: email }
      metadata: *metadata
      capture_method:
        type: string
        enum: [automatic, automatic_async, manual]
        required: true
        default: automatic_async
      confirmation_method: { type: string, computed: automatic }
      payment_method: &payment_method
        type: string
        enum:
          - pm_card_visa
          - pm_card_mastercard
          - pm_card_chargeDeclined
          - pm_card_authenticationRequired
          - pm_card_pendingRefund
          - pm_card_refundFail
          - pm_usBankAccount_success
      payment_method_types: { type: array, items: { type: string }, required: true, default: [card] }
      automatic_payment_methods:
        type: object
        fields:
          enabled: { type: boolean, required: true }
          allow_redirects: { type: string, enum: [always, never] }
      last_payment_error:
        type: object
        readOnly: true
        fields:
          type: { type: string }
          code: { type: string }
          decline_code: { type: string }
          message: { type: string }
      next_action:
        type: json
        computed: "=self.status == 'requires_action' ? dyn({'type': 'use_stripe_sdk'}) : null"
      canceled_at: { type: timestamp, readOnly: true }
      cancellation_reason: { type: string, readOnly: true }
      secret_tail: { type: string, required: true, readOnly: true, hidden: true, generate: { bytes: 12 } }
      client_secret: { type: string, computed: "=self.id + '_secret_' + self.secret_tail" }
      amount_refundable:
        type: integer
        hidden: true
        computed: >-
          =self.amount_received
          - self.refunds.filter(refund, refund.status != 'failed').sum(refund, refund.amount)
    children:
      refunds: { resource: refund }
    operations:
      delete: false
      create:
        input:
          confirm: { type: boolean, default: false }
        require:
          - &customer_exists
            that: "=!has(input.customer) || !input.customer.deleted"
            else: resource_missing
            field: customer
            message: No such customer.
        set: { currency: =self.currency.lowerAscii() }
      update:
        require:
          - *customer_exists
          - that: >-
              =self.status in ['requires_payment_method', 'requires_confirmation']
              || (next.amount == self.amount && next.currency.lowerAscii() == self.currency
              && next.capture_method == self.capture_method
              && next.?payment_method.orValue('') == self.?payment_method.orValue(''))
            else: payment_intent_unexpected_state
            message: "='The terms of this PaymentIntent are fixed, as it has a status of ' + self.status + '.'"
        set: { metadata: *emptied, currency: =next.currency.lowerAscii() }

  refund:
    id: { prefix: re_, length: 24 }
    fields:
      object: { type: string, computed: refund }
      payment_intent: { type: ref, to: payment_intent, required: true, immutable: true, filter: true }
      amount: { type: integer, required: true, immutable: true, minimum: 1 }
      currency: { type: string, readOnly: true, default: =self.payment_intent.currency }
      reason: { type: string, enum: [duplicate, fraudulent, requested_by_customer], immutable: true }
      failure_reason: { type: string, readOnly: true }
      metadata: *metadata
      fails_at: { type: timestamp, readOnly: true, hidden: true }
    operations:
      delete: false
      create:
        require:
          - that: =self.payment_intent.status == 'succeeded'
            else: payment_intent_unexpected_state
            field: payment_intent
            message: This PaymentIntent has no successful charge to refund.
          - that: =self.payment_intent.amount_refundable > 0
            else: charge_already_refunded
          - that: =input.?amount.orValue(0) <= self.payment_intent.amount_refundable
            else: amount_too_large
            field: amount
            message: "='Only ' + string(self.payment_intent.amount_refundable) + ' is left to refund.'"
        set:
          amount: =input.?amount.orValue(self.payment_intent.amount_refundable)
          fails_at: >-
            =self.payment_intent.?payment_method.orValue('') == 'pm_card_refundFail'
            ? optional.of(now + duration('1m')) : optional.none()
      update:
        set: { metadata: *emptied }

  webhook_endpoint:
    id: { prefix: we_, length: 24 }
    fields:
      object: { type: string, computed: webhook_endpoint }
      livemode: *livemode
      url: { type: string, format: webhook-url, maxLength: 2000, required: true }
      enabled_events: { type: array, items: { type: string }, minItems: 1, required: true }
      description: *description
      metadata: *metadata
      api_version: { type: string, immutable: true }
      status: { type: string, enum: [enabled, disabled], required: true, readOnly: true, default: enabled }
      secret: { type: string, readOnly: true, shownOnce: true, generate: { prefix: whsec_, bytes: 16 } }
    operations:
      update:
        input:
          disabled: { type: boolean }
        set:
          metadata: *emptied
          status: "=has(input.disabled) ? (input.disabled ? 'disabled' : 'enabled') : next.status"

states:
  customer:
    deleted:
      values: [false, true]
      initial: false
      hidden: true
      transitions:
        remove: { from: false, to: true }

  payment_intent:
    status:
      values:
        - requires_payment_method
        - requires_confirmation
        - requires_action
        - processing
        - requires_capture
        - succeeded
        - canceled
      initial: "=has(self.payment_method) ? 'requires_confirmation' : 'requires_payment_method'"
      transitions:
        attach:
          from: requires_payment_method
          to: requires_confirmation
          onUpdate: =self.status == 'requires_payment_method' && has(next.payment_method)
        detach:
          from: requires_confirmation
          to: requires_payment_method
          onUpdate: =self.status == 'requires_confirmation' && !has(next.payment_method)
        confirm:
          from: [requires_payment_method, requires_confirmation, requires_action]
          onCreate: =input.confirm
          input:
            payment_method: *payment_method
            return_url: { type: string }
            off_session: { type: boolean }
          require:
            - that: =has(input.payment_method) || has(self.payment_method)
              else: payment_intent_unexpected_state
              message: This PaymentIntent cannot be confirmed without a payment method.
          # The test payment method decides the outcome.
          to: >-
            ={
              'pm_card_chargeDeclined': 'requires_payment_method',
              'pm_card_authenticationRequired': 'requires_action',
              'pm_usBankAccount_success': 'processing'
            }[?input.?payment_method.orValue(self.?payment_method.orValue(''))]
            .orValue(self.capture_method == 'manual' ? 'requires_capture' : 'succeeded')
          set:
            payment_method: >-
              =next.status == 'requires_payment_method'
              ? optional.none() : input.?payment_method.or(self.?payment_method)
            amount_capturable: "=next.status == 'requires_capture' ? self.amount : 0"
            amount_received: "=next.status == 'succeeded' ? self.amount : 0"
            last_payment_error: >-
              =next.status != 'requires_payment_method' ? null : dyn({
                'type': 'card_error', 'code': 'card_declined',
                'decline_code': 'generic_decline', 'message': 'Your card was declined.'
              })
          failAfter:
            - { when: =has(self.last_payment_error), error: card_declined }
        settle: { from: processing, to: succeeded, after: 1m, set: { amount_received: =self.amount } }
        capture:
          from: requires_capture
          to: succeeded
          input:
            amount_to_capture: { type: integer, minimum: 1 }
          require:
            - that: =input.?amount_to_capture.orValue(0) <= self.amount_capturable
              else: amount_too_large
              field: amount_to_capture
              message: "='Only ' + string(self.amount_capturable) + ' can be captured.'"
          set:
            amount_received: =input.?amount_to_capture.orValue(self.amount_capturable)
            amount_capturable: 0
        cancel:
          from: [requires_payment_method, requires_confirmation, requires_action, requires_capture, processing]
          to: canceled
          input:
            cancellation_reason:
              type: string
              enum: [abandoned, duplicate, fraudulent, requested_by_customer]
          set: { amount_capturable: 0, canceled_at: =now, cancellation_reason: =input.cancellation_reason }
        expire:
          from: requires_capture
          to: canceled
          after: 7d
          set: { amount_capturable: 0, canceled_at: =now, cancellation_reason: automatic }

  refund:
    status:
      values: [pending, succeeded, failed]
      initial: "=self.payment_intent.?payment_method.orValue('') == 'pm_card_pendingRefund' ? 'pending' : 'succeeded'"
      transitions:
        settle: { from: pending, to: succeeded, after: 1m }
        fail:
          from: succeeded
          to: failed
          at: =self.fails_at
          set: { failure_reason: expired_or_canceled_card }

endpoints:
  base: /v1
  time: { input: unix, output: unix }
  # `name=` clears a field. `amount=` is refused, as a refund without an amount takes everything.
  request: { formats: form, empty: strict }
  list:
    by: id
    id: { after: starting_after, before: ending_before }
    limit: { default: 10, max: 100 }
    sort: { name: false }
    expandPrefix: data.
  replies:
    record: { headers: {} }
    created: { status: 200, headers: {} }
    list:
      body: { object: list, url: =request.path, has_more: =page.has_more, data: =items }
    deleted:
      status: 200
      body: { id: =self.id, object: =resource, deleted: true }
  routes:
    POST /customers: customer.create
    GET /customers: { operation: customer.list, where: { deleted: false } }
    GET /customers/{id}: customer.get
    POST /customers/{id}: { operation: customer.update, where: { deleted: false } }
    DELETE /customers/{id}: { operation: customer.remove, where: { deleted: false } }

    POST /payment_intents: payment_intent.create
    GET /payment_intents: payment_intent.list
    GET /payment_intents/{id}: payment_intent.get
    POST /payment_intents/{id}: payment_intent.update
    POST /payment_intents/{id}/confirm: payment_intent.confirm
    POST /payment_intents/{id}/capture: payment_intent.capture
    POST /payment_intents/{id}/cancel: payment_intent.cancel

    POST /refunds: refund.create
    GET /refunds: refund.list
    GET /refunds/{id}: refund.get
    POST /refunds/{id}: refund.update

    POST /webhook_endpoints: webhook_endpoint.create
    GET /webhook_endpoints: webhook_endpoint.list
    GET /webhook_endpoints/{id}: webhook_endpoint.get
    POST /webhook_endpoints/{id}: webhook_endpoint.update
    DELETE /webhook_endpoints/{id}: webhook_endpoint.delete

    GET /events:
      operation: $event.list
      list:
        filters:
          created: { field: created_at }
          types: { field: type, operator: in }
    GET /events/{id}: $event.get

auth:
  schemes:
    key: { type: apiKey, prefix: sk_test_, scheme: Bearer, basic: { user: key } }
  allow:
    "*": "=caller.claims.?access.orValue('') != 'read_only'"
    customer.get: true
    customer.list: true
    payment_intent.get: true
    payment_intent.list: true
    refund.get: true
    refund.list: true
    $event.get: true
    $event.list: true

events:
  id: { prefix: evt_, length: 24 }
  body: &event
    id: =event.id
    object: event
    api_version: =version
    created: =event.timestamp
    type: =event.type
    livemode: false
    pending_webhooks: 0
    request: { id: =event.request_id, idempotency_key: null }
    data:
      object: =record
      previous_attributes: "=event.type.endsWith('.updated') ? optional.of(previous) : optional.none()"
  types:
    customer.created: customer.create
    customer.updated: customer.update
    customer.deleted:
      on: customer.remove
      # `record` is the stub by now, so this says who the customer was.
      body:
        ...: *event
        data:
          object:
            id: =self.id
            object: customer
            livemode: false
            created: =self.created
            email: =self.email
            name: =self.name
            phone: =self.phone
            description: =self.description
            address: =self.address
            balance: =self.balance
            preferred_locales: =self.preferred_locales
            metadata: =self.metadata
    payment_intent.created: payment_intent.create
    payment_intent.requires_action: { on: payment_intent.confirm, when: =self.status == 'requires_action' }
    payment_intent.processing: { on: payment_intent.confirm, when: =self.status == 'processing' }
    payment_intent.payment_failed: { on: payment_intent.confirm, when: =has(self.last_payment_error) }
    payment_intent.amount_capturable_updated:
      on: payment_intent.confirm
      when: =self.status == 'requires_capture'
    payment_intent.succeeded:
      on: [payment_intent.confirm, payment_intent.capture, payment_intent.settle]
      when: =self.status == 'succeeded'
    payment_intent.canceled: [payment_intent.cancel, payment_intent.expire]
    refund.created: refund.create
    refund.updated: [refund.update, refund.settle, refund.fail]
    refund.failed: refund.fail
  webhooks:
    retries: [5s, 5m, 30m, 2h, 5h, 10h, 14h, 20h, 20h]
    subscriptions:
      resource: webhook_endpoint
      url: url
      types: enabled_events
      secret: secret
      enabled: { field: status, off: disabled }
    signature:
      text: =string(int(sent_at)) + '.' + body
    headers:
      Stripe-Signature: "='t=' + string(int(sent_at)) + signatures.map(each, ',v1=' + each).join('')"

errors:
  mediaType: application/json
  data: { type: invalid_request_error }
  body:
    error:
      ...: =error.data
      code: =error.code
      message: =error.message
      param: =error.?param
  codes:
    validation_failed: { status: 400, code: parameter_invalid }
    malformed_request: { code: parameter_invalid }
    unsupported_media_type: { status: 400 }
    not_found: { code: resource_missing }
    resource_missing: { status: 400 }
    invalid_state:
      status: 400
      code: payment_intent_unexpected_state
      message: "='This PaymentIntent has a status of ' + error.?state.orValue('') + ', which does not allow that.'"
    payment_intent_unexpected_state: { status: 400 }
    amount_too_large: { status: 400 }
    charge_already_refunded: { status: 400, message: This payment has been refunded in full. }
    card_declined:
      status: 402
      message: Your card was declined.
      data: { type: card_error, decline_code: generic_decline, payment_intent: =error.record }
    idempotency_mismatch: { status: 400, data: { type: idempotency_error } }
    idempotency_in_progress: { code: idempotency_key_in_use }
    # The SDK retries a 429 only when it is told to.
    rate_limited: { code: rate_limit, headers: { Stripe-Should-Retry: "true" } }
    internal: { data: { type: api_error } }
    unavailable: { data: { type: api_error } }
    timeout: { data: { type: api_error } }
  cases:
    - { rule: additionalProperties, code: parameter_unknown }
    - { rule: required, code: parameter_missing }
    - { rule: ref, code: resource_missing }
    - { field: payment_method, rule: enum, code: resource_missing }
    - { field: [amount, amount_to_capture, balance], rule: type, code: parameter_invalid_integer }
    - { field: amount, rule: minimum, code: amount_too_small }
    - { field: amount, rule: maximum, code: amount_too_large }

limits:
  rate:
    account: { requests: 100, per: 1s, by: tenant }
  headers: {}
  idempotency: { by: tenant }

versions:
  current: 2026-12-16.endive
  header: Stripe-Version
  # Each release of an SDK sends a version of its own.
  unknown: current
