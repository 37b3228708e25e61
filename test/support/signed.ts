import { Webhook } from "standardwebhooks";

export const SECRET = `whsec_${Buffer.from("a secret that both sides have").toString("base64")}`;

/** The headers of a Standard Webhook, signed by that standard's own library. */
export function signed(id, body, { secret = SECRET, at = new Date() } = {}) {
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(at.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, at, body),
  };
}

/** A service with each kind of way in. */
export const DOORS = `
ninefold: 1
resources:
  invoice:
    id: { kind: counter }
    fields:
      amount: { type: integer }
states:
  invoice:
    status:
      values: [open, paid]
      initial: open
      transitions:
        settle: { from: open, to: paid }
auth:
  schemes:
    bank: { type: signature, secret: { env: BANK_SECRET }, tenant: acme }
    key: { type: apiKey }
  allow: { "*": true }
endpoints:
  routes:
    GET /invoices: invoice.list
    POST /contact: { operation: invoice.create, public: true }
    POST /commands:
      - { when: "=request.body.do == 'open'", operation: invoice.create, request: { ignore: [do] } }
      - { when: "=request.body.do == 'ping'", body: { pong: true } }
    POST /hook:
      - when: =request.body.type == 'settled'
        schemes: [bank]
        operation: invoice.settle
        where: { id: =request.body.invoice }
        request: { only: [], unknownFields: ignore }
      - { schemes: [bank], status: 202 }
`;
