// The settings of accounts. What they do to routes and inputs is compared with those.
import { accountsOf, type AccountScheme } from "../../core/model/accounts.js";
import type { JsonObject } from "../../core/model/json.js";
import { reporterFor, type Comparison } from "./findings.js";
import { ceiling, comparePlain, membersOf, offer, presence, type Rules } from "./plain.js";

const SOONER = ceiling(["risky", "People must log in again sooner"]);
const COOKIE_LOST = ["breaking", "Browsers are no longer logged in"] as const;
const CLIENT = ["risky", "Check it against what the provider has"] as const;

/** From the strictest. */
const SAME_SITE: readonly unknown[] = ["strict", "lax", "none"];

const RULES: Rules = {
  owner: presence(
    ["risky", "The last member with this role cannot give it up"],
    ["breaking", "Its holders can no longer give roles that they lack"],
    ["breaking", "Today's owners lose their powers, and a tenant may be left with none"],
  ),
  members: (_, after) =>
    after === undefined
      ? ["risky", "Those who join get no profile"]
      : ["risky", "Those who have joined already have no record of it"],
  tenant: ["breaking", "New accounts no longer reach the records that they would have"],
  verify: (_, after) =>
    after === "required"
      ? ["breaking", "Accounts whose address is not proved cannot log in"]
      : ["risky", "People can log in with an address that is not theirs"],
  expires: SOONER,
  "password.minLength": (before, after) =>
    Number(after) > Number(before) ? ["breaking", "New passwords that passed are refused"] : "safe",
  "password.guessable": (_, after) =>
    after === true
      ? ["risky", "Common passwords are taken"]
      : ["breaking", "New passwords that passed are refused"],
  update: (_, after) =>
    after === true
      ? ["risky", "Whoever holds a session can take its account"]
      : ["breaking", "A new address or password needs the present password"],
  link: (_, after) => (after === true ? "safe" : ["breaking", "Accounts without a password cannot log in"]),
  totp: presence("safe", ["breaking", "Second factors are no longer asked for"]),
  "totp.*": SOONER,
  cookie: presence(
    ["risky", "Pages on other origins can log in only if cors lets them send credentials"],
    COOKIE_LOST,
  ),
  "cookie.name": COOKIE_LOST,
  "cookie.sameSite": (before, after) =>
    SAME_SITE.indexOf(after) < SAME_SITE.indexOf(before)
      ? ["breaking", "Browsers leave it out of some requests from other sites"]
      : "safe",
  "providers.*": presence("safe", ["breaking", "People can no longer log in there"]),
  "providers.*.issuer": ["breaking", "People are known by their issuer, so their links to it are lost"],
  "providers.*.clientId": CLIENT,
  "providers.*.clientSecret": CLIENT,
  "providers.*.scopes": offer(["risky", "Newcomers may lack an address, or fields of their profile"]),
  "providers.*.trustEmail": (_, after) =>
    after === true
      ? ["risky", "Whoever has an address there gets that address's account"]
      : ["breaking", "Newcomers whose address it does not mark as verified are refused"],
  mail: presence("safe", ["breaking", "No link is mailed"]),
  "mail.pages": ["risky", "Links lead to other pages"],
  "mail.*": "safe",
};

/** What every kind of scheme has. */
const COMMON = new Set(["name", "type", "kind", "header", "scheme", "query", "basic"]);

/** An account scheme as far as it is like any other. */
export function describeCarrying(scheme: AccountScheme): JsonObject {
  return membersOf(scheme, ["kind", ...Object.keys(scheme).filter((key) => !COMMON.has(key))]);
}

/** Its mails stand where the spec has them. Each has the same sender. */
function describeOwn(scheme: AccountScheme): JsonObject {
  const { mail } = scheme;
  const letters = Object.entries(mail?.letters ?? {}).map(
    ([purpose, letter]) => [purpose, membersOf(letter, ["from"])] as const,
  );
  return {
    ...membersOf(scheme, [...COMMON]),
    mail: mail && { ...membersOf(mail, ["letters"]), ...Object.fromEntries(letters) },
  };
}

export function compareAccounts(comparison: Comparison): void {
  const [old, now] = [accountsOf(comparison.before.model.auth), accountsOf(comparison.after.model.auth)];
  if (old === undefined || now === undefined) return;
  const report = reporterFor(comparison, `The scheme ${now.name}`, ["auth", "schemes", now.name]);
  comparePlain(comparison, report, describeOwn(old), describeOwn(now), RULES);
}
