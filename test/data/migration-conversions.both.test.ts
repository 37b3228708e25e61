import { describe, expect, test } from "vitest";
import { freshDatabase, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import {
  forgetConversions,
  itemSpec,
  migrateTo,
  migrateWithLoss,
  planOf,
  refusalOf,
} from "../support/migration.js";
import { ninefold } from "../support/process.js";
import { serve } from "../support/service.js";

const amount = (field, rest = "") => itemSpec(`amount: { ${field} }`, rest);
const TO_CENTS = 'backfill: "=int(old.amount * 100)"';
const DOLLARS = amount("type: decimal, scale: 2");
const CENTS = amount(`type: integer, ${TO_CENTS}`);
const BACK = amount('type: decimal, scale: 2, backfill: "=decimal(old.amount) / 100"');
const ADVICE = /--convert item\.\w+/;

async function using(spec, db, use) {
  const server = await serve(spec, { db });
  const result = await use(server.api);
  await server.stop();
  return result;
}
const stock = (spec, db, body) => using(spec, db, (api) => api.create("/items", body));
const shown = async (spec, db, field = "amount") =>
  (await using(spec, db, (api) => api.all("/items?sort=created_at"))).map((record) => record[field]);

/** Every way to the spec is refused, and leaves the records as they are. */
async function expectRefused(spec, db) {
  const before = await runSql(db, "SELECT * FROM item ORDER BY nf_seq");
  const message = await refusalOf(spec, db);
  expect(message).toMatch(ADVICE);
  await expect(migrateWithLoss(spec, db)).rejects.toThrow(ADVICE);
  expect(await runSql(db, "SELECT * FROM item ORDER BY nf_seq")).toEqual(before);
  return message;
}

describe.each([
  ["by this release", false],
  ["by one that kept no account of it", true],
])("values that were converted %s", (_, forgotten) => {
  async function migrated(body, first, ...later) {
    const db = await freshDatabase();
    await stock(first, db, body);
    for (const spec of later) await migrateTo(spec, db);
    if (forgotten) await forgetConversions(db);
    return db;
  }
  const inCents = (...later) => migrated({ amount: "12.34" }, DOLLARS, CENTS, ...later);

  test("go back only by a backfill that says how, and then forward again", async () => {
    const db = await inCents();
    await expectRefused(DOLLARS, db);
    await expectRefused(itemSpec("amount: { type: decimal, scale: 4 }, note: { type: string }"), db);
    expect(await shown(CENTS, db)).toEqual([1234]);
    for (let round = 0; round < 2; round++) {
      for (const [spec, value] of [
        [BACK, "12.34"],
        [DOLLARS, "12.34"],
        [CENTS, 1234],
      ]) {
        await migrateTo(spec, db);
        expect(await shown(spec, db)).toEqual([value]);
      }
    }
  });

  test("do not go back after the backfill has been taken out", async () => {
    await expectRefused(DOLLARS, await inCents(amount("type: integer")));
  });

  test.each([
    "int(old.amount*100)",
    "old.amount*100",
    "100 * old['amount']",
    "has(old.amount) ? int(old.amount * 100) : 0",
  ])("stay when their backfill is respelled as %s beside a new constraint", async (source) => {
    const next = amount(`type: integer, minimum: 0, maximum: 5000, backfill: "=${source}"`);
    const db = await inCents();
    expect(await shown(next, db)).toEqual([1234]);
    await migrateTo(CENTS, db);
    await migrateTo(next, db);
    expect(await shown(next, db)).toEqual([1234]);
  });

  test.each([
    'type: integer, minimum: 0, backfill: "=int(old.amount * 1000)"',
    'type: number, backfill: "=100 * old.amount"',
    'type: string, backfill: "=string(int(old.amount * 100))"',
  ])("are not converted by the edited backfill of { %s } without a word", async (field) => {
    await expectRefused(amount(field), await inCents());
  });

  test("are converted once more where the operator says so", async () => {
    const db = await inCents();
    const mills = amount('type: integer, minimum: 0, backfill: "=old.amount * 10"');
    await expectRefused(mills, db);
    await migrateTo(mills, db, "item.amount");
    await migrateTo(mills, db, "item.amount");
    expect(await shown(mills, db)).toEqual([12_340]);
  });

  test("are converted by a new backfill to a new type, and by no earlier one after that", async () => {
    const db = await inCents();
    const exact = amount('type: decimal, scale: 2, backfill: "=old.amount * 10"');
    expect(await shown(exact, db)).toEqual(["12340.00"]);
    await expectRefused(CENTS, db);
  });

  test("are not overwritten by their backfill where they break a new constraint, even if loss is allowed", async () => {
    const db = await inCents();
    const strict = amount(`type: integer, required: true, minimum: 2000, ${TO_CENTS}`);
    await expect(migrateWithLoss(strict, db)).rejects.toThrow("must be at least 2000");
    expect(await shown(CENTS, db)).toEqual([1234]);
  });

  test("are not converted by a backfill that was taken out and is put back", async () => {
    const strict = amount(`type: integer, minimum: 0, ${TO_CENTS}`);
    const db = await inCents(strict, amount("type: integer"));
    const outcome = await migrateTo(strict, db).then(() => "migrated", String);
    expect(outcome).toMatch(forgotten ? ADVICE : /^migrated$/);
    expect(await runSql(db, "SELECT CAST(amount AS TEXT) AS amount FROM item")).toEqual([{ amount: "1234" }]);
  });

  describe.each([
    ["object", "fields: { net: { type: % } }", "{ net: % }", "old.amount.net", (net) => ({ net })],
    ["array", "items: { type: % }", "[%]", "old.amount[0]", (net) => [net]],
  ])("in an %s", (type, parts, backfill, read, holding) => {
    const spec = (part, source?) =>
      amount(
        `type: ${type}, ${parts.replace("%", part)}` +
          (source ? `, backfill: ${backfill.replace("%", JSON.stringify(source))}` : ""),
      );

    test("stay when a comment with a comma is taken out of their backfill", async () => {
      const commented = spec("integer", `=int(${read}) // dollars, to cents\n * 100`);
      const db = await migrated({ amount: holding("12.00") }, spec("decimal, scale: 2"), commented);
      expect(await shown(spec("integer, minimum: 0", `=int(${read}) * 100`), db)).toEqual([holding(1200)]);
    });
  });

  const member = (type, backfill?) =>
    `amount: { type: object, fields: { net: { ${type} } }${backfill ? `, backfill: ${backfill}` : ""} }`;
  test.each([
    {
      kind: "a scale",
      first: "amount: { type: decimal, scale: 2 }",
      second: 'amount: { type: decimal, scale: 0, backfill: "=old.amount * 100" }',
      back: 'amount: { type: decimal, scale: 2, backfill: "=old.amount / 100" }',
      values: ["12.00", "1200"],
    },
    {
      kind: "a unit alone",
      first: "amount: { type: integer }",
      second: 'amount: { type: integer, minimum: 0, backfill: "=old.amount * 100" }',
      back: 'amount: { type: integer, backfill: "=old.amount / 100" }',
      values: [12, 1200],
    },
    {
      kind: "the values of an enum",
      first: "amount: { type: string, enum: [low, mid] }",
      second: `amount: { type: string, enum: [mid, top], backfill: "={'low': 'mid', 'mid': 'top'}[old.amount]" }`,
      back: `amount: { type: string, enum: [low, mid], backfill: "={'mid': 'low', 'top': 'mid'}[old.amount]" }`,
      values: ["low", "mid"],
    },
    {
      kind: "a member of an object",
      first: member("type: decimal, scale: 2"),
      second: member("type: integer", '{ net: "=int(old.amount.net * 100)" }'),
      back: member("type: decimal, scale: 2", '{ net: "=decimal(old.amount.net) / 100" }'),
      values: [{ net: "12.34" }, { net: 1234 }],
    },
    {
      kind: "the items of an array",
      first: "amount: { type: array, items: { type: number } }",
      second:
        'amount: { type: array, items: { type: integer }, backfill: "=old.amount.map(n, int(n * 4.0))" }',
      back: 'amount: { type: array, items: { type: number }, backfill: "=old.amount.map(n, double(n) / 4.0)" }',
      values: [[0.5], [2]],
    },
  ])("by a change of $kind need a backfill to go back", async ({ first, second, back, values }) => {
    const db = await migrated({ amount: values[0] }, itemSpec(first), itemSpec(second));
    await expectRefused(itemSpec(first), db);
    expect(await shown(itemSpec(back), db)).toEqual([values[0]]);
    await migrateTo(itemSpec(second), db);
    expect(await shown(itemSpec(second), db)).toEqual([values[1]]);
  });

  test("inside an object stay when their backfill is respelled", async () => {
    const db = await migrated(
      { amount: { net: "12.34" } },
      itemSpec(member("type: decimal, scale: 2")),
      itemSpec(member("type: integer", '{ net: "=int(old.amount.net * 100)" }')),
    );
    const next = itemSpec(member("type: integer, minimum: 0", '{ net: "=100 * old.amount.net" }'));
    expect(await shown(next, db)).toEqual([{ net: 1234 }]);
  });

  test("under a new name do not go back by `was` alone", async () => {
    const cents = itemSpec('cents: { type: integer, was: amount, backfill: "=old.amount * 100" }');
    const db = await migrated({ amount: 12 }, amount("type: integer"), cents);
    expect(await shown(cents, db, "cents")).toEqual([1200]);
    await expectRefused(amount("type: integer, was: cents"), db);
    expect(await shown(amount('type: integer, was: cents, backfill: "=old.cents / 100"'), db)).toEqual([12]);
  });

  test("are still known as such after their field and resource are renamed", async () => {
    const lot = (field) => itemSpec(`price: { ${field} }`).replace("item:", "lot:\n    was: item");
    const db = await inCents();
    await migrateTo(lot("type: integer, was: amount"), db);
    expect(await refusalOf(lot("type: decimal, scale: 2"), db)).toContain("--convert lot.price");
  });

  test("do not feed another field's backfill that was written for them as they were", async () => {
    const fee = (more) => `fee: { type: integer, ${more} backfill: "=int(old.amount * 3)" }`;
    const cents = (more) => itemSpec(`amount: { type: integer, ${TO_CENTS} }, ${fee(more)}`);
    const db = await migrated({ amount: "12.00" }, DOLLARS, cents(""));
    await stock(cents(""), db, { amount: 500 });
    expect(await expectRefused(cents("required: true,"), db)).toContain("item.fee: 1 record");
  });

  test("count when only events or history still hold them", async () => {
    const kept = "    history: true\nevents:\n  types: { item.made: item.create }\n";
    const [dollars, cents] = [DOLLARS + kept, CENTS + kept];
    const db = await migrated({ amount: "12.34" }, dollars, cents);
    await using(cents, db, async (api) => api.delete(`/items/${(await api.all("/items"))[0].id}`));
    expect(await expectRefused(dollars, db)).toMatch(/1 stored event[^]*history record/);
    const next = amount('type: integer, minimum: 0, backfill: "=old.amount*100"', kept);
    const events = await using(next, db, (api) => api.all("/events"));
    expect(events.map(({ data }) => data.amount)).toEqual([1234]);
  });
});

test("a database that began with the converted field does not go back either", async () => {
  const db = await freshDatabase();
  await stock(CENTS, db, { amount: 1234 });
  await expectRefused(DOLLARS, db);
  expect(await shown(amount("type: decimal, scale: 2, backfill: =old.amount"), db)).toEqual(["1234.00"]);
});

test("a field without values goes back freely, and what is written then is converted", async () => {
  const db = await freshDatabase();
  for (const spec of [DOLLARS, CENTS, DOLLARS]) await migrateTo(spec, db);
  await stock(DOLLARS, db, { amount: "12.34" });
  await migrateTo(CENTS, db);
  expect(await shown(CENTS, db)).toEqual([1234]);
});

test("a backfill that was edited while there were no values is not taken for the one before it", async () => {
  const db = await freshDatabase();
  const cents = amount('type: integer, minimum: 0, backfill: "=old.amount * 100"');
  const back = amount('type: integer, backfill: "=old.amount / 100"');
  for (const spec of [amount("type: integer"), cents, back]) await migrateTo(spec, db);
  await stock(back, db, { amount: 12 });
  await expectRefused(cents, db);
});

test("the plan says that a backfill which has run is left out", async () => {
  const db = await freshDatabase();
  await stock(CENTS, db, { amount: 1234 });
  const { steps } = await planOf(amount('type: integer, minimum: 0, backfill: "=100 * old.amount"'), db);
  expect(steps).toMatchObject([{ text: "check item.amount, without its backfill, which has run" }]);
});

test("records that one spec moved into a state are not moved on by an older spec's `replaced`", async () => {
  const machine = (first, second, replaced = "") =>
    itemSpec(
      "",
      `states:\n  item:\n    status: { values: [${first}, ${second}], initial: ${first}, replaced: { ${replaced} },
      transitions: { finish: { from: ${first}, to: ${second} } } }`,
    );
  const [first, second] = [machine("draft", "ready"), machine("draft", "sent", "ready: sent")];
  const db = await freshDatabase();
  await using(first, db, async (api) => api.post(`/items/${(await api.create("/items")).id}/finish`));
  await stock(first, db, {});
  for (const spec of [second, machine("draft", "ready", "sent: ready"), second]) await migrateTo(spec, db);
  expect(await shown(second, db, "status")).toEqual(["sent", "draft"]);
  await migrateTo(machine("ready", "sent", "draft: ready"), db);
  await expectRefused(second, db);
  const back = machine("draft", "sent", "ready: draft");
  await migrateTo(back, db, "item.status");
  expect(await shown(back, db, "status")).toEqual(["sent", "draft"]);
});

test("subscriptions do not stand in the way back to other event types", async () => {
  const emitting = (type) =>
    amount("type: integer", `events:\n  types: { ${type}: item.create }\n  webhooks: {}\n`);
  const db = await freshDatabase();
  await migrateTo(emitting("made"), db);
  await using(emitting("born"), db, async (api) => {
    await api.create("/items", { amount: 1 });
    await api.create("/webhooks", { url: "http://127.0.0.1:1/", events: ["born"] });
  });
  await forgetConversions(db);
  await migrateTo(emitting("made"), db);
  expect(await shown(emitting("made"), db)).toEqual([1]);
});

test("a backfill that was respelled after its field's rename does not run on values in another unit", async () => {
  const db = await freshDatabase();
  const mills = (source) => itemSpec(`mills: { type: integer, was: amount, backfill: "=${source}" }`);
  await stock(DOLLARS, db, { amount: "12.34" });
  for (const spec of [CENTS, mills("old.amount * 10"), mills("int(10 * old.amount)")])
    await migrateTo(spec, db);
  const back = amount('type: decimal, scale: 2, was: mills, backfill: "=decimal(old.mills) / 1000"');
  expect(await shown(back, db)).toEqual(["12.34"]);
  await expectRefused(mills("int(10 * old.amount)"), db);
});

test("a change of type without a backfill goes both ways", async () => {
  const db = await freshDatabase();
  await stock(DOLLARS, db, { amount: "12.00" });
  for (const spec of [amount("type: integer"), DOLLARS]) await migrateTo(spec, db);
  expect(await shown(DOLLARS, db)).toEqual(["12.00"]);
});

test("a record that an event captured through a ref is converted, also while no event reads it", async () => {
  const spec = (field, body) =>
    amount(
      field,
      `  note:\n    fields: { about: { type: ref, to: item } }\nevents:\n  types: { noted: { on: note.create${body} } }\n`,
    );
  const READS = ", body: { amount: =self.about.amount }";
  const db = await freshDatabase();
  await using(spec("type: decimal, scale: 2", READS), db, async (api) =>
    api.create("/notes", { about: (await api.create("/items", { amount: "12.34" })).id }),
  );
  await migrateTo(spec(`type: integer, ${TO_CENTS}`, ""), db);
  const [event] = await using(spec("type: integer", READS), db, (api) => api.all("/events"));
  expect(event).toEqual({ amount: 1234 });
});

test("an object's secret member is not dropped in silence when the object becomes json", async () => {
  const db = await freshDatabase();
  const spec = amount(
    "type: object, fields: { a: { type: string }, pin: { type: string, writeOnly: true } }",
  );
  await stock(spec, db, { amount: { a: "x", pin: "1234" } });
  expect(await refusalOf(amount("type: json"), db)).toContain("item.amount.pin: 1 record would lose a value");
});

test("the plan shows a few values before and after, and no secret", async () => {
  const fields = (type, convert) =>
    itemSpec(
      [
        `amount: { ${type}, ${convert("amount")} }`,
        `pin: { ${type}, writeOnly: true, ${convert("pin")} }`,
        `card: { type: object, fields: { cvc: { ${type}, writeOnly: true } } }`,
      ].join(),
    );
  const db = await freshDatabase();
  const ids = await using(
    fields("type: decimal, scale: 2", () => ""),
    db,
    async (api) => {
      const made: string[] = [];
      for (const amount of ["12.34", "0.50", "1.00", "2.00"])
        made.push((await api.create("/items", { amount, pin: "987654.00", card: { cvc: "987654.00" } })).id);
      return made;
    },
  );
  const next = fields("type: integer", (name) => `backfill: "=int(old.${name} * 100)"`).replace(
    "fields: { ",
    'fields: { hint: { type: string, backfill: "=string(old.pin)" }, ',
  );
  const { code, stdout } = await ninefold(["migrate", scratchFile("s.yaml", next), "--db", db, "--plan"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    new RegExp(`item.amount .* 4 rows\\n +${ids[0]}: "12.34" → 1234\\n +${ids[1]}: "0.50" → 50`),
  );
  expect(stdout).not.toContain(ids[3]);
  expect(stdout).not.toContain("987654");
  const failing = fields("type: integer", (name) => `backfill: "=int({'a': 1}[string(old.${name})])"`);
  const { findings } = await planOf(failing, db);
  expect(findings.map(({ place }) => place)).toContain("item.pin");
  expect(JSON.stringify(findings)).not.toContain("987654");
});

test("the command that a refusal gives works, and takes only a field with a backfill", async () => {
  const db = await freshDatabase();
  await stock(DOLLARS, db, { amount: "12.34" });
  await migrateTo(CENTS, db);
  const run = (spec, ...flags) => ninefold(["migrate", scratchFile("s.yaml", spec), "--db", db, ...flags]);
  const [refused, bare, dev] = await Promise.all([
    run(DOLLARS),
    run(DOLLARS, "--convert", "item.amount"),
    ninefold(["dev", scratchFile("s.yaml", DOLLARS), "--db", db, "--port", "0"]),
  ]);
  expect(dev).toMatchObject({ code: 1, stderr: expect.stringMatching(ADVICE) });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("=int(old.amount * 100)") });
  expect(bare).toMatchObject({ code: 1, stderr: expect.stringContaining('no "backfill" or "replaced"') });
  const flags = (ADVICE.exec(refused.stderr)?.[0] ?? "").split(" ");
  expect((await run(BACK, ...flags, "--plan")).stdout).toContain('1234 → "12.34"');
  expect((await run(BACK, ...flags)).code).toBe(0);
  expect(await shown(BACK, db)).toEqual(["12.34"]);
});

test("the command in a refusal keeps the flags that were given, so that following it comes to an end", async () => {
  const both = (type, backfill, rest = "") =>
    itemSpec(["a", "b"].map((name) => `${name}: { ${type}${backfill.replace("X", name)} }`).join() + rest);
  const db = await freshDatabase();
  await stock(both("type: decimal, scale: 2", ""), db, { a: "1.00", b: "2.00" });
  const later = both("type: integer", ', backfill: "=int(old.X * 100)"', ", note: { type: string }");
  await stock(later, db, { note: "new" });
  const back = both("type: decimal, scale: 2", ', backfill: "=old.X"');
  await expect(migrateTo(back, db, "item.a", "item.b")).rejects.toThrow(
    "--db DB --convert item.a --convert item.b --allow-loss\n",
  );
  const tenfold = both("type: integer, minimum: 0", ', backfill: "=old.X * 10"');
  await expect(migrateTo(tenfold, db, "item.a")).rejects.toThrow(
    "--db DB --convert item.a --convert item.b --plan",
  );
  await expect(migrateWithLoss(tenfold, db)).rejects.toThrow("--convert item.b --allow-loss --plan");
});
