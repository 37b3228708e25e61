# `pay` claims an invoice, `charge` asks the provider for the money, and its signed webhook gives the outcome.
service:
  settings:
    provider_url: { type: string, format: url, required: true }
    provider_key: { type: string, required: true, writeOnly: true }
    provider_secret: { type: string, required: true, writeOnly: true }
  code:
    file: charge.ts
    handlers:
      # All attempts fall within the day for which the provider remembers an idempotency key.
      charge: { on: invoice.charging, retries: [1s, 1m, 10m, 1h, 6h] }

resources:
  invoice:
    fields:
      cents: { type: integer, required: true, readOnly: true, default: =int(self.total * 100) }
      attempt: { type: integer, required: true, readOnly: true, default: 0 }
      payment_method: { type: string, readOnly: true }
      payment: { type: string, readOnly: true, unique: true, description: Its id at the provider. }

states:
  invoice:
    status:
      values: [open, charging, paid]
      initial: open
      transitions:
        pay:
          from: open
          to: charging
          input: { payment_method: { type: string, required: true, minLength: 1, maxLength: 255 } }
          set: { payment_method: =input.payment_method, attempt: =self.attempt + 1 }
        settle:
          from: charging
          to: paid
          input:
            payment: { type: string, required: true }
            cents: { type: integer, required: true }
            currency: { type: string, required: true, const: eur }
          require: [{ that: =input.cents == self.cents, field: cents }]
          set: { payment: =input.payment }
        decline:
          from: charging
          to: open
          input: { attempt: { type: integer, required: true } }
          # Late news of an earlier attempt must not open the way for a second charge.
          require: [{ that: =input.attempt == self.attempt, else: invalid_state }]

events:
  types:
    invoice.charging: invoice.pay

auth:
  schemes:
    provider:
      type: signature
      secret: =settings.provider_secret
      signature: { text: "=string(int(sent_at)) + '.' + body" }
      signatures: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('v1=')).map(p, p.substring(3))"
      sentAt: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('t='))[0].substring(2)"
      id: =request.body.id
      tenant: =request.body.data.object.?metadata.?tenant.orValue('platform')

endpoints:
  routes:
    POST /hooks/provider:
      - when: =request.body.type == 'payment_intent.succeeded' && has(request.body.data.object.metadata.invoice)
        <<: &hook
          schemes: [provider]
          where: { id: =request.body.data.object.metadata.invoice }
          request: { only: [], unknownFields: ignore }
          status: 204
        operation: invoice.settle
        input:
          payment: =request.body.data.object.id
          cents: =request.body.data.object.amount_received
          currency: =request.body.data.object.currency
      - when: >-
          =request.body.type in ['payment_intent.payment_failed', 'payment_intent.canceled']
          && has(request.body.data.object.metadata.invoice)
        <<: *hook
        operation: invoice.decline
        input: { attempt: =int(request.body.data.object.metadata.attempt) }
        errors: [{ error: invalid_state, status: 200 }]
      - { schemes: [provider], status: 204 }
