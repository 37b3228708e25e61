# Charges a provider that runs examples/stripe, and believes only its signed webhooks.
ninefold: 1

service:
  name: shop
  code: { file: charge.ts }
  settings:
    provider_url: { type: string, format: url, required: true }
    provider_key: { type: string, required: true, writeOnly: true }
    provider_secret: { type: string, required: true, writeOnly: true }

resources:
  invoice:
    fields:
      amount: { type: integer, required: true, immutable: true }
      declines: { type: integer, required: true, readOnly: true, default: 0 }
      payment: { type: string, unique: true, readOnly: true }
      refunded: { type: integer, required: true, readOnly: true, default: 0 }
    actions:
      charge:
        input: { card: { type: string, required: true } }
        require: [{ that: =self.status == 'open', else: invalid_state }]
        returns: { type: string }
        code: charge
      decline:
        set: { declines: =self.declines + 1 }
      refund:
        input: { amount: { type: integer, required: true } }
        set: { refunded: =self.refunded + input.amount }

states:
  invoice:
    status:
      values: [open, paid]
      initial: open
      transitions:
        settle:
          from: open
          to: paid
          input:
            payment: { type: string, required: true }
            received: { type: integer, required: true }
          require: [{ that: =input.received == self.amount }]
          set: { payment: =input.payment }

endpoints:
  routes:
    POST /invoices: invoice.create
    GET /invoices/{id}: invoice.get
    POST /invoices/{id}/charge: invoice.charge
    POST /hooks/provider:
      - when: =request.body.type == 'payment_intent.succeeded'
        schemes: [provider]
        operation: invoice.settle
        where: &invoice { id: =request.body.data.object.metadata.invoice }
        input: { payment: =request.body.data.object.id, received: =request.body.data.object.amount_received }
        request: &nothing { only: [], unknownFields: ignore }
      - when: =request.body.type == 'payment_intent.payment_failed'
        schemes: [provider]
        operation: invoice.decline
        where: *invoice
        request: *nothing
      - when: =request.body.type == 'refund.created'
        schemes: [provider]
        operation: invoice.refund
        where: { payment: =request.body.data.object.payment_intent }
        input: { amount: =request.body.data.object.amount }
        request: *nothing
      - { schemes: [provider], status: 204 }

auth:
  schemes:
    key: { type: apiKey }
    provider:
      type: signature
      secret: =settings.provider_secret
      signature: { text: "=string(int(sent_at)) + '.' + body" }
      signatures: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('v1=')).map(p, p.substring(3))"
      sentAt: "=request.headers['stripe-signature'].split(',').filter(p, p.startsWith('t='))[0].substring(2)"
      id: =request.body.id
      tenant: acme
      roles: [provider]
  roles: [provider]
  allow:
    "*": ='provider' in caller.roles
    invoice.get: true
    invoice.create: true
    invoice.charge: true

errors:
  codes:
    declined: { status: 402 }
