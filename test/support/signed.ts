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
