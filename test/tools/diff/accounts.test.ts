import { expect, test } from "vitest";
import { deskWith, PROVIDERS } from "../../support/account-edits.js";
import { diff } from "../../support/edits.js";

const NONE = { SCHEME: undefined, "auth > allow": { "*": true, "$key.*": true } };
const OPEN = { "auth > allow": { "*": true, "$key.*": true } };
const scheme = (key, value) => ({ [`SCHEME > ${key}`]: value });
const provider = (more) => scheme("providers", { work: { ...PROVIDERS.work, ...more } });
const single = (tenant) => ({ ...scheme("tenant", tenant), "ALLOW > $tenant.create": undefined });
const UNMAILED = { ...scheme("verify", "optional"), "ALLOW > $invitation.*": undefined };
const changes = (before, after) => diff(deskWith(before), deskWith(after)).changes;

// Two specs, and the verdicts on going from the first to the second and back.
test.each<[object, object, string, string]>([
  // The profile's address becomes personal.
  [NONE, OPEN, "risky", "breaking"],
  [{ "ALLOW > $key.*": undefined }, {}, "safe", "breaking"],
  [{}, scheme("owner", "agent"), "breaking", "breaking"],
  [scheme("members", undefined), {}, "risky", "breaking"],
  [{}, single("main"), "breaking", "breaking"],
  [single("main"), single("other"), "breaking", "breaking"],
  [{}, scheme("verify", "optional"), "breaking", "breaking"],
  [{}, scheme("expires", "60d"), "safe", "risky"],
  [{}, scheme("password", { minLength: 8 }), "safe", "breaking"],
  [{}, scheme("link", true), "safe", "breaking"],
  [{}, scheme("totp", true), "safe", "breaking"],
  [scheme("totp", true), scheme("totp", { idle: "2h" }), "safe", "risky"],
  [scheme("totp", true), scheme("totp", { expires: "2d" }), "safe", "risky"],
  [{}, scheme("cookie", true), "risky", "breaking"],
  [scheme("cookie", true), scheme("cookie", { name: "id" }), "breaking", "breaking"],
  [scheme("cookie", true), scheme("cookie", { sameSite: "none" }), "safe", "breaking"],
  [{}, scheme("header", "X-Session"), "breaking", "breaking"],
  [{}, provider({}), "safe", "breaking"],
  [provider({}), scheme("providers", { ...PROVIDERS, home: PROVIDERS.work }), "safe", "breaking"],
  [provider({}), provider({ issuer: "https://login.example.com" }), "breaking", "breaking"],
  [provider({}), provider({ clientId: "other" }), "risky", "risky"],
  [provider({}), provider({ scopes: ["email", "profile", "phone"] }), "safe", "risky"],
  [provider({}), provider({ trustEmail: true }), "risky", "breaking"],
  [{ ...UNMAILED, ...scheme("mail", undefined) }, UNMAILED, "safe", "breaking"],
  [{}, scheme("mail > from", "desk@example.com"), "safe", "safe"],
  [{}, scheme("mail > reset", { subject: "Forgot?" }), "safe", "safe"],
  [{}, scheme("mail > pages", "https://example.com"), "risky", "risky"],
  [{}, { "auth > tenantHeader": "Org" }, "breaking", "breaking"],
  [{}, { "MEMBER > fields > age": { type: "integer", required: true } }, "breaking", "breaking"],
  [{}, { "ALLOW > $account.signup": '=input.email.endsWith("@example.com")' }, "breaking", "safe"],
])("%# from %o to %o is %s, and back %s", (one, other, forth, back) => {
  const [there, again] = [diff(deskWith(one), deskWith(other)), diff(deskWith(other), deskWith(one))];
  const all = [...there.changes, ...again.changes];
  expect([there.verdict, again.verdict], JSON.stringify(all, null, 1)).toEqual([forth, back]);
  expect(there.changes).not.toEqual([]);
  // Each is put down to a line that the author wrote, and has a rule of its own.
  for (const { path, reason } of all) {
    expect(path).toMatch(/^(auth|resources\.member)\./);
    expect(reason).not.toMatch(
      /\$(token|factor|throttle)|\$key\.member|usual|\$account\.(add|override)|make of it/,
    );
  }
});

test("the same accounts give no change", () => {
  expect(changes(provider({}), { ...provider({}), "auth > tenantHeader": "tenant" })).toEqual([]);
});

test("one edit of a mail is one change", () => {
  expect(changes({}, scheme("mail > from", "desk@example.com"))).toMatchObject([
    { path: "auth.schemes.people.mail.from" },
  ]);
});
