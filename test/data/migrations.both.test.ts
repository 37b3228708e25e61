import { describe, expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
import { itemSpec, migrateWithLoss, planOf, redeploy, refusalOf } from "../support/migration.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const MINUTE = 60_000;
const EVENTS = "events:\n  types: { item.made: item.create, item.changed: item.update }\n";

async function stocked(spec, ...bodies) {
  const server = await serve(spec);
  const records: any[] = [];
  for (const body of bodies) records.push(await server.api.create("/items", body));
  return { ...server, records };
}
const valuesOf = async ({ api }, field, path = "/items") =>
  (await api.all(`${path}?sort=created_at`)).map((record) => record[field]);

describe("lossless steps", () => {
  test("renamed resources and fields keep their values, refs and indexes", async () => {
    const note = (to) => `  note:\n    fields: { about: { type: ref, to: ${to} } }\n`;
    const old = await stocked(
      itemSpec(
        "cost: { type: decimal, scale: 2, sort: true }, code: { type: string, unique: true }",
        note("item"),
      ),
      { cost: "10.00", code: "a" },
      { cost: "9.50", code: "b" },
    );
    await old.api.create("/notes", { about: old.records[0].id });
    const fields =
      "price: { type: decimal, scale: 2, sort: true, was: cost }, Code: { type: string, unique: true, was: code }";
    const { api } = await redeploy(
      old,
      itemSpec(fields, note("product")).replace("item:", "product:\n    was: item"),
    );
    expect((await api.all("/products?sort=price")).map(({ price, Code }) => price + Code)).toEqual([
      "9.50b",
      "10.00a",
    ]);
    expect((await api.all("/notes?expand=about"))[0].about.price).toBe("10.00");
    expectError(await api.post("/products", { Code: "a" }), 409, "already_exists");
    expectError(await api.delete(`/products/${old.records[0].id}`), 409, "still_referenced");
  });

  test.each([
    ["{ type: integer }", 7, "{ type: number }", 7],
    ["{ type: number }", 7, "{ type: integer }", 7],
    ["{ type: integer }", -7, "{ type: decimal, scale: 2 }", "-7.00"],
    ["{ type: number }", 0.1, "{ type: decimal, scale: 2 }", "0.10"],
    ["{ type: decimal, scale: 2 }", "1.50", "{ type: decimal, scale: 4 }", "1.5000"],
    ["{ type: decimal, scale: 2 }", "1.50", "{ type: decimal, scale: 1 }", "1.5"],
    ["{ type: date }", "2030-01-31", "{ type: string }", "2030-01-31"],
    ["{ type: string }", "it's", "{ type: json }", "it's"],
    ["{ type: timestamp }", "2030-01-31T00:00:00.000Z", "{ type: json }", "2030-01-31T00:00:00.000Z"],
    [
      "{ type: array, items: { type: integer } }",
      [1],
      "{ type: array, items: { type: decimal, scale: 1 } }",
      ["1.0"],
    ],
  ])("%s with %j becomes %s", async (from, value, to, converted) => {
    const old = await stocked(itemSpec(`x: ${from}`), { x: value }, {});
    expect(await valuesOf(await redeploy(old, itemSpec(`x: ${to}`)), "x")).toEqual([converted, null]);
  });

  test("members of objects are renamed, added and widened at any depth", async () => {
    const lines = (members) =>
      itemSpec(`lines: { type: array, items: { type: object, fields: { ${members} } } }`);
    const old = await stocked(lines("n: { type: integer }, unused: { type: string }"), { lines: [{ n: 2 }] });
    const next = lines(
      "count: { type: decimal, scale: 1, was: n }, unit: { type: string, required: true, default: kg }",
    );
    expect(await valuesOf(await redeploy(old, next), "lines")).toEqual([[{ count: "2.0", unit: "kg" }]]);
  });

  test("a backfill sees the stored record with its types and refs, and changes the ETag", async () => {
    const base = "parent: { type: ref, to: item }, cents: { type: integer }";
    const old = await stocked(itemSpec(base), { cents: 250 });
    const { id } = await old.api.create("/items", { cents: 199, parent: old.records[0].id });
    const etag = (await old.api.get(`/items/${id}`)).headers.get("etag");
    const { api } = await redeploy(
      old,
      itemSpec(`parent: { type: ref, to: item },
        cents: { type: string, backfill: "=string(old.cents) + 'c'" },
        inherited: { type: integer, backfill: =old.parent.cents },
        due: { type: timestamp, required: true, backfill: "=old.created_at + duration('1h')" },
        label: { type: string, required: true, backfill: "it's ?" },
        rank: { type: integer, required: true, default: 3 }`),
    );
    const { body, headers } = await api.get(`/items/${id}`);
    expect(body).toMatchObject({ cents: "199c", inherited: 250, label: "it's ?", rank: 3 });
    expect(Date.parse(body.due) - Date.parse(body.created_at)).toBe(60 * MINUTE);
    expect(headers.get("etag")).not.toBe(etag);
  });

  test("a backfill for a newly required field fills only the gaps", async () => {
    const old = await stocked(itemSpec("x: { type: integer }"), { x: 5 }, {});
    const next = await redeploy(old, itemSpec("x: { type: integer, required: true, backfill: 0 }"));
    expect(await valuesOf(next, "x")).toEqual([5, 0]);
  });

  test("a backfill that is left in the spec does not run again", async () => {
    const old = await stocked(itemSpec("x: { type: integer }"), { x: 5 });
    const doubled = (type) => itemSpec(`x: { ${type}, backfill: "=old.x * 2" }`);
    const second = await redeploy(old, doubled("type: integer, maximum: 100"));
    expect(await valuesOf(await redeploy(second, doubled("type: number")), "x")).toEqual([10]);
  });

  test("a secret stays usable when it starts and stops being sealed", async () => {
    const options = { encryptionKeys: ["k".repeat(32)] };
    const old = await stocked(itemSpec("pin: { type: string }"), { pin: "$nf$1234" });
    const sealed = await redeploy(old, itemSpec("pin: { type: string, writeOnly: true }"), options);
    expect((await runSql(old.db, "SELECT pin FROM item"))[0].pin).not.toContain("1234");
    expect(
      await valuesOf(await redeploy(sealed, itemSpec("pin: { type: string, filter: true }"), options), "pin"),
    ).toEqual(["$nf$1234"]);
  });

  test("what holds no data is dropped, and its name can be used again", async () => {
    const old = await stocked(
      itemSpec("a: { type: string }, b: { type: string, filter: true }", "  note: {}"),
      { a: "x" },
    );
    const second = await redeploy(old, itemSpec("a: { type: string }"));
    const third = await redeploy(second, itemSpec("a: { type: string }, b: { type: integer }", "  note: {}"));
    expect(await third.api.all("/items")).toMatchObject([{ a: "x", b: null }]);
  });
});

describe("what stops a start", () => {
  const UNIQUE = "would share a value that must be unique";
  test.each([
    ["{ type: string }", ["a", null], undefined, "item.x: 1 record would lose a value", [0]],
    [
      "{ type: string }",
      ["a", null],
      "{ type: string, required: true }",
      "item.x: 1 record would have no value",
      [1],
    ],
    [
      "{ type: string }",
      ["a", "b", "a"],
      "{ type: string, unique: true }",
      `item.x: 2 records ${UNIQUE}`,
      [0, 2],
    ],
    ["{ type: string }", ["a", "b"], "{ type: string, enum: [a] }", "must be one of: a", [1]],
    ["{ type: integer }", [1, 9], "{ type: integer, maximum: 5 }", "must be at most 5", [1]],
    ["{ type: string }", ["nobody"], "{ type: ref, to: item }", "would point to no existing item", [0]],
    ["{ type: string }", ["12"], "{ type: integer }", "from string to integer", [0]],
    ["{ type: string }", ["12"], "{ type: integer, backfill: 0 }", "overwritten by the backfill", [0]],
    [
      "{ type: string }",
      ["12", "x"],
      "{ type: integer, backfill: =int(old.x) }",
      "would fail the backfill",
      [1],
    ],
    [
      "{ type: decimal, scale: 2 }",
      ["1.50", "1.55"],
      "{ type: decimal, scale: 1 }",
      "scale 2 to decimal of scale 1",
      [1],
    ],
    [
      "{ type: string }",
      [null, null],
      "{ type: string, required: true, unique: true, backfill: a }",
      UNIQUE,
      [0, 1],
    ],
    [
      "{ type: object, fields: { a: { type: string }, b: { type: string } } }",
      [{ a: "1" }, { b: "2" }],
      "{ type: object, fields: { a: { type: string } } }",
      "item.x.b: 1 record would lose a value",
      [1],
    ],
  ])("%s with %j as %s", async (from, values, to, reason, culprits) => {
    const spec = itemSpec(`x: ${from}`);
    const old = await stocked(spec, ...values.map((x) => ({ x })));
    const message = await refusalOf(itemSpec(`y: { type: string }, ${to ? `x: ${to}` : ""}`), old.db);
    expect(message).toContain(reason);
    expect(old.records.flatMap(({ id }, index) => (message.includes(id) ? [index] : []))).toEqual(culprits);
    expect((await planOf(spec, old.db)).steps).toEqual([]);
    expect(await old.api.all("/items?sort=created_at")).toEqual(old.records);
    await old.api.create("/items");
  });

  test("the same value in two tenants is no clash", async () => {
    const keyed = (flags) =>
      itemSpec(`x: { type: string${flags} }`).replace(
        "auth: none",
        'auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }',
      );
    const old = await stocked(keyed(""), { x: "a" });
    await (await old.as({ tenant: "other" })).create("/items", { x: "a" });
    expect(await valuesOf(await redeploy(old, keyed(", unique: true")), "x")).toEqual(["a"]);
  });

  test("allowing loss drops data, but excuses no broken rule", async () => {
    const old = await stocked(itemSpec("a: { type: string }, b: { type: string }", "  note: {}"), { b: "x" });
    const note = await old.api.create("/notes");
    const slim = itemSpec("a: { type: string }");
    expect(await refusalOf(slim, old.db)).toContain(
      `note: 1 record would be deleted, as this spec has no such resource (${note.id})`,
    );
    await expect(migrateWithLoss(itemSpec("a: { type: string, required: true }"), old.db)).rejects.toThrow(
      "item.a",
    );
    expect(await valuesOf(old, "b")).toEqual(["x"]);
    await migrateWithLoss(slim, old.db);
    const { b: _, ...rest } = old.records[0];
    expect(await (await redeploy(old, slim)).api.all("/items")).toEqual([rest]);
  });
});

describe("states and timers", () => {
  const machine = (values, transitions, more = "") =>
    itemSpec(
      "ends: { type: timestamp }",
      `states:\n  item:\n    status: { values: [${values}], initial: open, ${more} transitions: { ${transitions} } }`,
    );
  const HOLD = "hold: { from: open, to: held }";
  const lapsing = (when) =>
    machine("open, held, lapsed", `${HOLD}, lapse: { from: open, to: lapsed, ${when} }`);
  const timersOf = async ({ db }) =>
    (await runSql(db, "SELECT record, due FROM nf_timer")).map(({ record, due }) => [record, Number(due)]);

  test("a removed state needs its replacement", async () => {
    const old = await stocked(machine("open, held", HOLD), {}, {});
    await old.api.post(`/items/${old.records[1].id}/hold`);
    const next = (more) => machine("open, paused", "pause: { from: open, to: paused }", more);
    expect(await refusalOf(next(""), old.db)).toMatch(/item.status: 1 record .* "held".*\n.*replaced/);
    expect(await valuesOf(await redeploy(old, next("replaced: { held: paused },")), "status")).toEqual([
      "open",
      "paused",
    ]);
  });

  test("a new state field starts stored records in its initial state", async () => {
    const old = await stocked(itemSpec("ends: { type: timestamp }"), {});
    const next = await redeploy(old, lapsing("after: 1h"));
    expect(await valuesOf(next, "status")).toEqual(["open"]);
    expect(await timersOf(next)).toHaveLength(1);
  });

  test("a timer is added to waiting records, moved, carried through a rename, and fires", async () => {
    const old = await stocked(machine("open, held", HOLD), {}, {});
    const [{ id, created_at }, other] = old.records;
    await old.api.post(`/items/${other.id}/hold`);
    const added = await redeploy(old, lapsing("after: 1h"));
    expect(await timersOf(added)).toEqual([[id, Date.parse(created_at) + 60 * MINUTE]]);
    await added.api.patch(`/items/${id}`, { ends: "2099-01-01T00:00:00Z" });
    const moved = await redeploy(added, lapsing("after: 2h"));
    expect(await timersOf(moved)).toEqual([[id, Date.parse(created_at) + 120 * MINUTE]]);
    const spec = lapsing("after: 2h")
      .replaceAll("item:", "lot:")
      .replace("lot:", "lot:\n    was: item")
      .replace("lapse:", "end:");
    const renamed = await redeploy(moved, spec);
    expect(await timersOf(renamed)).toEqual([[id, Date.parse(created_at) + 120 * MINUTE]]);
    renamed.clock.advance(121 * MINUTE);
    await expect.poll(() => valuesOf(renamed, "status", "/lots")).toEqual(["lapsed", "held"]);
  });

  test("a timer follows a new `at`, and goes with its transition", async () => {
    const old = await stocked(lapsing("after: 1h"), { ends: "2099-01-01T00:00:00Z" }, {});
    const timed = await redeploy(old, lapsing("at: =self.ends"));
    expect(await timersOf(timed)).toEqual([[old.records[0].id, Date.parse("2099-01-01T00:00:00Z")]]);
    expect(await timersOf(await redeploy(timed, machine("open, held", HOLD)))).toEqual([]);
  });
});

describe("stored events", () => {
  test("take the new shape, also in a delivery that was pending", async () => {
    let status = 500;
    const hook = await receiver(() => status);
    const retries = "  webhooks: { retries: [1h] }\n";
    const old = await serve(itemSpec("n: { type: integer }", EVENTS + retries));
    await old.api.create("/webhooks", { url: hook.url, events: ["item.made"] });
    const { id } = await old.api.create("/items", { n: 1 });
    await old.api.patch(`/items/${id}`, { n: 2 });
    await expect.poll(() => hook.requests.length).toBe(1);
    const fields = `total: { type: decimal, scale: 2, was: n }, twice: { type: integer, required: true, backfill: "=old.n * 2" },
      pin: { type: string, writeOnly: true, backfill: "1234" }`;
    const spec = itemSpec(fields, EVENTS.replaceAll(": item.", ": lot.") + retries).replace(
      "item:",
      "lot:\n    was: item",
    );
    const next = await redeploy(old, spec);
    expect(await valuesOf(next, "data", "/events")).toMatchObject([
      { total: "1.00", twice: 2 },
      { total: "2.00", twice: 4 },
    ]);
    const stored = await runSql(old.db, "SELECT operation, data, previous FROM nf_event ORDER BY nf_seq");
    expect(stored[1].operation).toBe("lot.update");
    expect(JSON.parse(stored[1].previous)).toMatchObject({ total: "1.00", twice: 2 });
    expect(Object.keys(JSON.parse(stored[1].data))).not.toContain("pin");
    status = 200;
    next.clock.advance(120 * MINUTE);
    await expect.poll(() => hook.events()[1]?.data).toMatchObject({ id, total: "1.00" });
  });

  test("count as data when only they still hold a field's values", async () => {
    const old = await stocked(itemSpec("a: { type: string }, b: { type: string }", EVENTS), { b: "x" });
    await old.api.delete(`/items/${old.records[0].id}`);
    const slim = itemSpec("a: { type: string }", EVENTS);
    expect(await refusalOf(slim, old.db)).toContain("item.b: 1 stored event would lose a value");
    await migrateWithLoss(slim, old.db);
    const next = await redeploy(
      old,
      itemSpec("a: { type: string }, b: { type: array, items: { type: date } }", EVENTS),
    );
    expect(await valuesOf(next, "data", "/events")).toMatchObject([{ b: null }]);
  });
});

describe("a server whose database is migrated by another", () => {
  test("stops reporting ready and writes nothing, until the migration is undone", async () => {
    const spec = itemSpec("a: { type: string }");
    const old = await stocked(spec, { a: "x" });
    await migrateWithLoss(itemSpec("b: { type: string, was: a }"), old.db);
    expectError(await old.api.post("/items", { a: "y" }), 503, "unavailable");
    expectError(await old.api.get("/items"), 503, "unavailable");
    expect((await old.api.get("/_ready")).status).toBe(503);
    await migrateWithLoss(itemSpec("a: { type: string, was: b }"), old.db);
    expect((await old.api.get("/_ready")).status).toBe(200);
    await old.api.create("/items", { a: "z" });
    expect(await valuesOf(old, "a")).toEqual(["x", "z"]);
  });

  test("goes on through an additive change, and what it writes is right for both", async () => {
    const old = await stocked(itemSpec("a: { type: string }"), { a: "x" });
    const fields =
      "a: { type: string, sort: true }, b: { type: string }, c: { type: decimal, scale: 1, required: true, default: '1.5', filter: true }";
    const next = await serve(itemSpec(fields, "  note:\n    fields: { about: { type: ref, to: item } }"), {
      db: old.db,
    });
    const { id } = await next.api.create("/items", { b: "new", c: "2.0" });
    await next.api.create("/notes", { about: id });
    await old.api.create("/items", { a: "y" });
    expect((await old.api.patch(`/items/${id}`, { a: "z" })).status).toBe(200);
    expectError(await old.api.delete(`/items/${id}`), 503, "unavailable");
    expect((await old.api.get("/_ready")).status).toBe(200);
    expect((await next.api.all("/items?sort=a")).map(({ a, b, c }) => [a, b, c])).toEqual([
      ["x", null, "1.5"],
      ["y", null, "1.5"],
      ["z", "new", "2.0"],
    ]);
    expect(await next.api.all("/items?c=1.5")).toHaveLength(2);
  });
});
