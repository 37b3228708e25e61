import { expect, test } from "vitest";
import { comparePlain, membersOf } from "../../../src/tools/diff/plain.js";
import { diff, edited, pasted } from "../../support/edits.js";
import { example } from "../../support/files.js";

const ORDERS = example("orders");
const FIELDS = "resources > order > fields";
const STATUS = "states > order > status";
const MOVES = `${STATUS} > transitions`;
const ROUTES = "endpoints > routes";
const OLDER = "versions > older > 2026-06-01";

const without = (item) => (list) => list.filter((other) => other !== item);
const adding = (item) => (list) => [...list, item];

// Each row is one edit, and its severity.
const TABLE: [string, unknown, string][] = [
  ["service > summary", "Sells.", "safe"],
  ["service > name", "shop", "risky"],

  [`${FIELDS} > gift`, { type: "boolean" }, "safe"],
  [`${FIELDS} > gift`, { type: "boolean", required: true }, "breaking"],
  [`${FIELDS} > gift`, { type: "boolean", required: true, default: false }, "safe"],
  [`${FIELDS} > note`, undefined, "breaking"],
  [`${FIELDS} > note > maxLength`, 100, "breaking"],
  [`${FIELDS} > note > maxLength`, 900, "safe"],
  [`${FIELDS} > note > pattern`, "^a", "breaking"],
  [`${FIELDS} > note > required`, true, "breaking"],
  [`${FIELDS} > note > immutable`, true, "breaking"],
  [`${FIELDS} > note > writeOnly`, true, "breaking"],
  [`${FIELDS} > note > filter`, true, "safe"],
  [`${FIELDS} > amount > sort`, undefined, "breaking"],
  ["resources > order > indexes", [["customer", "amount"]], "safe"],
  [`${FIELDS} > amount > minimum`, 5, "breaking"],
  [`${FIELDS} > currency > enum`, without("gbp"), "breaking"],
  [`${FIELDS} > currency > enum`, adding("chf"), "risky"],
  [`${FIELDS} > currency > default`, "eur", "risky"],
  [`${FIELDS} > tags > items > maxLength`, 3, "breaking"],
  // The same edit, on what is only read and on what is only sent.
  ["resources > customer > fields > email > required", undefined, "breaking"],
  [`${MOVES} > ship > input > tracking > required`, undefined, "safe"],
  [`${FIELDS} > tracking > maxLength`, 10, "risky"],
  [`${MOVES} > ship > input > tracking > maxLength`, 10, "breaking"],
  [
    "resources > order > operations > update > require",
    adding({ that: "=self.amount < 9", else: "invalid_state" }),
    "breaking",
  ],
  ["resources > order > operations > update > require", undefined, "safe"],
  ["resources > refund > operations > create > effects", undefined, "risky"],
  ["resources > coupon", { fields: {} }, "safe"],

  [`${MOVES} > cancel > from`, ["pending", "paid"], "safe"],
  [`${MOVES} > cancel > from`, "paid", "breaking"],
  [`${MOVES} > cancel > to`, "expired", "breaking"],
  [`${MOVES} > expire > after`, "5m", "risky"],
  [`${MOVES} > reopen`, { from: "canceled", to: "pending" }, "safe"],
  [`${MOVES} > reopen`, { from: "canceled", to: "pending", after: "1h" }, "risky"],
  [`${STATUS} > initial`, "paid", "breaking"],

  [`${ROUTES} > DELETE /refunds/{id}`, "refund.delete", "safe"],
  [`${ROUTES} > GET /refunds`, undefined, "breaking"],
  [`${ROUTES} > GET /orders/open`, "order.list", "risky"],
  [`${ROUTES} > POST /orders`, { operation: "order.create", status: 200 }, "breaking"],
  ["endpoints > base", "/v2", "breaking"],
  ["endpoints > list > limit > max", 50, "breaking"],
  ["endpoints > list > limit > max", 500, "safe"],
  ["endpoints > time > output", "unix", "breaking"],
  ["endpoints > unset", "omit", "breaking"],
  ["endpoints > request > unknownFields", "ignore", "safe"],
  ["endpoints > request > case", "camel", "breaking"],

  ["auth > allow > order.ship", true, "safe"],
  ["auth > allow > order.ship", (rule) => `${rule} || caller.id == 'ops'`, "safe"],
  ["auth > allow > order.ship", (rule) => `${rule} && caller.id == 'ops'`, "breaking"],
  ["auth > allow > order.ship", "=caller.id == 'ops'", "risky"],
  ["auth > allow > refund.*", "='warehouse' in caller.roles", "breaking"],
  ["auth > roles", adding("support"), "safe"],
  ["auth > schemes > key > header", "X-Key", "breaking"],

  ["events > types > customer.created", "customer.create", "safe"],
  ["events > types > order.paid", undefined, "breaking"],
  ["events > types > order.closed", ["order.cancel"], "breaking"],
  ["events > body", { id: "=event.id", data: "=record" }, "breaking"],
  ["events > webhooks > signature", { text: "=body", hash: "sha512" }, "breaking"],
  ["events > webhooks > retries", ["1s"], "risky"],

  ["errors > codes > order_not_paid > status", 422, "breaking"],
  ["errors > codes > not_found > status", 410, "breaking"],
  ["errors > codes > order_not_paid > message", "Pay first.", "safe"],
  ["errors > codes > too_late", { status: 409 }, "safe"],

  ["limits > body", "64kb", "breaking"],
  ["limits > body", "2mb", "safe"],
  ["limits > rate > refunds > requests", 10, "breaking"],
  ["limits > rate > refunds > requests", 100, "safe"],
  ["limits > rate > refunds", undefined, "safe"],
  ["limits > timeout", "1s", "risky"],

  [OLDER, undefined, "breaking"],
  [`${OLDER} > sunset`, "2026-12-15", "breaking"],
  [`${OLDER} > sunset`, "2030-01-01", "risky"],
  [`${OLDER} > sunset`, "2040-01-01", "safe"],
  [`${OLDER} > differs`, (differs) => differs.slice(1), "breaking"],
  ["versions > header", "Api-Version", "breaking"],
  ["versions > required", true, "breaking"],
  ["versions > unknown", "current", "safe"],
];

test.each(TABLE)("%s: %j is %s", (path, value, severity) => {
  const { verdict, changes } = diff(ORDERS, edited(ORDERS, { [path]: value }));
  expect(verdict, JSON.stringify(changes, null, 1)).toBe(severity);
  expect(changes[0].part).toBe(path.split(" > ")[0]);
  expect(`${changes[0].path}.`).toContain(`${path.replaceAll(" > ", ".")}.`);
});

test("a spec that is only written differently has no changes", () => {
  expect(
    diff(ORDERS, edited(ORDERS, { "limits > timeout": "10000ms", "endpoints > unset": "null" })).changes,
  ).toEqual([]);
});

test("each version gets its own verdict, and one past its sunset gets none", () => {
  const next = edited(ORDERS, { [`${FIELDS} > tags > maxItems`]: 5 });
  expect(diff(ORDERS, next).versions).toEqual({ "2026-12-01": "breaking", "2026-06-01": "safe" });
  const retired = edited(ORDERS, { [`${OLDER} > sunset`]: "2026-12-15" });
  expect(diff(retired, edited(ORDERS, { [OLDER]: undefined })).verdict).toBe("safe");
});

test("a key that no rule knows is risky, however deep it lies", () => {
  const found: string[] = [];
  const [before, after] = [1, 2].map((value) => membersOf({ novel: new Map([["inner", new Set([value])]]) }));
  comparePlain({ aliases: new Map() } as any, (severity) => void found.push(severity), before, after);
  expect(found).toEqual(["risky"]);
});

const text = { type: "string" };
const rename = (spec, from, to) => spec.replaceAll(from, to);

test.each([
  [
    "a renamed field",
    edited(ORDERS, {
      [`${FIELDS} > note`]: undefined,
      [`${FIELDS} > memo`]: { ...text, maxLength: 500, was: "note" },
    }),
  ],
  ["a removed field", edited(ORDERS, { [`${FIELDS} > metadata`]: undefined })],
  [
    "a new required field",
    edited(ORDERS, { [`${FIELDS} > channel`]: { ...text, enum: ["web", "shop"], required: true } }),
  ],
  ["a field made required", edited(ORDERS, { [`${FIELDS} > note > required`]: true })],
  [
    "a field made optional",
    edited(ORDERS, { "resources > customer > fields > email > required": undefined }),
  ],
  [
    "a moved field",
    edited(ORDERS, {
      [`${FIELDS} > note`]: undefined,
      [`${FIELDS} > extra`]: { type: "object", fields: { note: { ...text, maxLength: 500 } } },
    }),
  ],
  ["another type", edited(ORDERS, { [`${FIELDS} > note`]: { type: "array", items: text } })],
  ["a dropped value", edited(ORDERS, { [`${FIELDS} > currency > enum`]: without("gbp") })],
  ["a renamed field that an older version names", rename(ORDERS, "tags", "labels")],
  ["a renamed state", rename(ORDERS, "expired", "lapsed")],
  [
    "a renamed input",
    rename(
      rename(ORDERS, "input.tracking", "input.code"),
      "  tracking: { type: string, required",
      "  code: { type: string, required",
    ),
  ],
  ["a renamed route", rename(ORDERS, "/cancel:", "/void:")],
  ["a renamed event", rename(ORDERS, "order.closed", "order.ended")],
  ["a renamed error", rename(ORDERS, "order_not_paid", "unpaid")],
  ["another status", edited(ORDERS, { "errors > codes > order_not_paid > status": 422 })],
])("the lines printed for %s cover it, in every version", (_, next) => {
  const { verdict, cover } = diff(ORDERS, next);
  expect(verdict).toBe("breaking");
  const { changes } = diff(ORDERS, pasted(next, cover!.yaml));
  expect(
    changes.filter(({ severity }) => severity === "breaking"),
    cover!.yaml,
  ).toEqual([]);
});

test("a rename that `was` and `differs` both cover is safe, rules that use it included", () => {
  const next = edited(rename(ORDERS, "refunded", "repaid"), { [`${FIELDS} > repaid > was`]: "refunded" });
  const { verdict, changes } = diff(ORDERS, pasted(next, diff(ORDERS, next).cover!.yaml));
  expect(verdict, JSON.stringify(changes, null, 1)).toBe("safe");
});
