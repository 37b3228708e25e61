import { desk } from "./accounts.js";
import { edited } from "./edits.js";

const PLACES = { SCHEME: "auth > schemes > people", ALLOW: "auth > allow", MEMBER: "resources > member" };

/** For specs that are only compiled. */
export const PROVIDERS = { work: { issuer: "https://id.example.com", clientId: "desk" } };

/** The help desk with edits, whose paths may start with one of `PLACES`. */
export function deskWith(edits: object) {
  const entries = Object.entries(edits).map(([path, value]) => [
    path.replace(/^[A-Z]+/, (name) => PLACES[name]),
    value,
  ]);
  return edited(desk(), Object.fromEntries(entries));
}
