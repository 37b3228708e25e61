// Whichever index a search takes, it must give what a plain filter and sort of all records gives.
import { expect, test } from "vitest";
import { findRecords, UNMETERED } from "../../src/store/find.js";
import { countMatches, listRows } from "../../src/store/pages.js";
import { deleteRecord, insertRecord, updateRecord } from "../../src/store/records.js";
import { onPostgres, runSql } from "../support/database.js";
import { seeded } from "../support/random.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  team:
    id: { kind: counter }
    fields:
      name: { type: string, filter: true }
      parent: { type: ref, to: team }
  user:
    fields:
      team: { type: ref, to: team }
      rank: { type: integer }
  item:
    fields:
      user: { type: ref, to: user }
      kind: { type: string, enum: [a, b, c], filter: true, sort: true }
      done: { type: boolean, filter: true }
      size: { type: integer, filter: true, sort: true }
      weight: { type: number, filter: true }
      price: { type: decimal, scale: 2, filter: true, sort: true }
      text: { type: string, filter: true, sort: true }
      code: { type: string, unique: true }
      bare: { type: integer }
      tags: { type: array, items: { type: string }, filter: true }
      words: { type: array, items: { type: string } }
      teams: { type: array, items: { type: ref, to: team } }
      roles:
        type: map
        values: { type: object, fields: { by: { type: ref, to: user }, note: { type: string }, for: { type: array, items: { type: ref, to: user } } } }
    indexes: [[user, kind, size], [done, text], [kind, done, created_at]]`;

const LONG = "é🙂".repeat(130);
const TEXTS = [
  "",
  "a",
  "ab",
  "abc",
  "b",
  "a\u{D7FF}",
  "a\u{E000}",
  "a\u{10FFFF}",
  "\u{10FFFF}",
  LONG,
  `${LONG}a`,
  `${LONG}b`,
  LONG.slice(0, 150),
];
const SCALARS = {
  team: ["id", "name", "parent"],
  user: ["id", "team", "rank"],
  item: ["id", "user", "kind", "done", "size", "weight", "price", "text", "code", "bare", "created_at"],
};
const LINKS = {
  team: [
    ["team", "parent", "id"],
    ["user", "id", "team"],
  ],
  user: [
    ["team", "team", "id"],
    ["item", "id", "user"],
  ],
  item: [["user", "user", "id"]],
};
const SORTS = ["created_at", "created_at", "size", "price", "text", "kind", "code", "bare", "weight"];
const COMPARISONS = { eq: [0], gt: [1], gte: [0, 1], lt: [-1], lte: [-1, 0] };

function compare(field, a, b) {
  if (typeof a === "string" && field !== "price") return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return Math.sign(Number(a) - Number(b));
}

function makers({ below, pick }) {
  // Early choices are by far the most common.
  const skewed = (count) => below(1 + below(1 + below(count)));
  const maybe = (value) => (below(5) === 0 ? undefined : value);
  const user = () => `u${skewed(60)}`;
  const several = (make) => maybe(Array.from({ length: below(4) }, make));
  return {
    team: (n) => ({ id: n + 1, name: maybe(TEXTS[skewed(13)]), parent: maybe(1 + below(12)) }),
    user: (n) => ({ id: `u${n}`, team: maybe(1 + skewed(12)), rank: maybe(below(4)) }),
    item: (n) => ({
      id: `i${n}`,
      user: maybe(user()),
      kind: maybe("abc"[skewed(3)]),
      done: maybe(n < 200),
      size: maybe(n < 30 ? 100 + n : skewed(20)),
      weight: maybe(skewed(9) / 10),
      price: maybe((below(40) * 7.5 - 100).toFixed(2)),
      text: maybe(pick(TEXTS)),
      code: maybe(`${pick(TEXTS)}${n}`),
      bare: maybe(below(5)),
      tags: several(() => TEXTS[skewed(13)]),
      words: several(() => pick(TEXTS)),
      teams: several(() => 1 + skewed(12)),
      roles: maybe({ [user()]: { by: maybe(user()), note: user() }, 'b"y': { for: several(user) } }),
    }),
  };
}

/** For each test of related records, the values that lead to one that matches. */
const reached = new WeakMap();

function holds(records, condition, values): boolean {
  if (typeof condition === "boolean") return condition;
  const { op, field } = condition;
  if (op === "and" || op === "or")
    return condition.of[op === "and" ? "every" : "some"]((part) => holds(records, part, values));
  if (op === "not") return !holds(records, condition.condition, values);
  if (op === "related") {
    const { resource, other, own, where } = condition;
    if (!reached.has(condition))
      reached.set(
        condition,
        new Set(
          records[resource.name]
            .filter((one) => holds(records, where, one.values))
            .map((one) => one.values[other]),
        ),
      );
    return values[own] !== undefined && reached.get(condition).has(values[own]);
  }
  const value = values[field];
  if (value === undefined) return op === "unset" || op === "ne";
  if (op === "set" || op === "unset") return op === "set";
  if (op === "ne") return value !== condition.value;
  if (op === "in") return condition.values.includes(value);
  if (op === "has") return value.includes(condition.value);
  if (op === "startsWith") return value.startsWith(condition.text);
  if (op !== "refers") return COMPARISONS[op].includes(compare(field, value, condition.value));
  const ids =
    field === "teams" ? value : Object.values<any>(value).flatMap((role) => [role.by, ...(role.for ?? [])]);
  return ids.some((id) => condition.ids.includes(id));
}

function conditionMaker({ below, pick }, resources, records) {
  const sample = (name, field) =>
    pick(records[name].filter(({ values }) => values[field] !== undefined)).values[field];
  const some = (make, most = 4) => Array.from({ length: 1 + below(most) }, make);
  function leaf(name, field = pick(SCALARS[name])) {
    const value = () => sample(name, field);
    const op = pick([
      "eq",
      "eq",
      "eq",
      "in",
      "in",
      "ne",
      "gt",
      "gte",
      "lt",
      "lte",
      "set",
      "unset",
      "startsWith",
    ]);
    if (op === "in") return { op, field, values: some(value, pick([3, 6, 50])) };
    if (op !== "startsWith") return { op, field, value: value() };
    return {
      op,
      field: { item: pick(["text", "code"]), team: "name", user: "id" }[name],
      text: pick([...TEXTS, "u1"]),
    };
  }
  const has = (field = pick(["tags", "teams", "words"])) => ({
    op: "has",
    field,
    value: field === "teams" ? 1 + below(12) : pick(TEXTS),
  });
  const nested = [
    () => has(),
    () => ({ op: "or", of: some(has.bind(undefined, pick(["tags", "teams", "words"]))) }),
    () => ({ op: "refers", field: "roles", to: "user", ids: some(() => `u${below(60)}`) }),
    () => ({ op: "refers", field: "teams", to: "team", ids: some(() => 1 + below(12)) }),
  ];
  return function make(name, depth) {
    const form = below(depth === 0 ? 4 : 11);
    if (form === 0 && name === "item") return pick(nested)();
    if (form < 4) return leaf(name);
    if (form < 8) return { op: form < 6 ? "and" : "or", of: some(() => make(name, depth - 1), 3) };
    if (form === 8) return below(2) === 0 ? { op: "not", condition: make(name, depth - 1) } : below(4) > 0;
    const [to, own, other] = pick(LINKS[name]);
    return { op: "related", resource: resources.get(to), own, other, where: make(to, depth - 1) };
  };
}

async function fill(database, resources, random, tenant, items) {
  const [make, records] = [makers(random), {} as any];
  const build = (name, n) =>
    JSON.parse(JSON.stringify({ ...make[name](n), created_at: (n >> 2) + random.below(9), updated_at: 0 }));
  await database.write(async (sql) => {
    for (const [name, count] of Object.entries({ team: 12, user: 60, item: items })) {
      records[name] = Array.from({ length: count }, (_, n) => ({
        seq: 0,
        revision: 1,
        values: build(name, n),
      }));
      for (const record of records[name]) await insertRecord(sql, resources.get(name), tenant, record);
    }
    // The indexes of items must follow these.
    const item = resources.get("item");
    for (const [n, record] of records.item.entries()) {
      if (n % 7 !== 0) continue;
      record.values = build("item", n);
      await updateRecord(sql, item, tenant, record, [...item.fields.keys()]);
    }
    for (const { values } of records.item.splice(40, 20)) await deleteRecord(sql, item, tenant, values.id);
  });
  const seqs = new Map(
    await database.reader.rows("SELECT id, nf_seq FROM item WHERE nf_tenant = ?", [tenant]),
  );
  for (const record of records.item) record.seq = seqs.get(record.values.id);
  return records;
}

function sorted(records, { field, descending }) {
  return records.toSorted(({ values: { [field]: a }, seq }, { values: { [field]: b }, seq: other }) => {
    if ((a === undefined) !== (b === undefined)) return a === undefined ? 1 : -1;
    return ((a === undefined ? 0 : compare(field, a, b)) || seq - other) * (descending ? -1 : 1);
  });
}

const SEEDS = Array.from({ length: Number(process.env.SEARCH_SEEDS ?? 2) }, (_, seed) => seed);

test.each(SEEDS)("pages, totals and searches agree with a plain reference (seed %i)", async (seed) => {
  const { service, db } = await serveOpen(SPEC);
  const { database, model } = service.engine;
  const [random, sql, item] = [seeded(`search ${seed}`), database.reader, model.resources.get("item")];
  const { below, pick } = random;
  await fill(database, model.resources, random, "other", 100);
  const records = await fill(database, model.resources, random, "acme", 700);
  if (onPostgres && seed % 2 === 1) await runSql(db, "ANALYZE");
  const make = conditionMaker(random, model.resources, records);
  const idsOf = (found) => found.map(({ values }) => values.id);
  for (let round = 0; round < 120; round++) {
    const where: any = {
      op: "and",
      of: Array.from({ length: pick([1, 1, 2, 3]) }, () => make("item", pick([0, 0, 1, 3]))),
    };
    const order = { field: pick(SORTS), descending: below(2) === 0 };
    const about = JSON.stringify({ round, where, order }, (key, value) =>
      key === "resource" ? value.name : value,
    );
    const matches = new Set(records.item.filter(({ values }) => holds(records, where, values)));
    const all = sorted(records.item, order);
    const among = (part) => idsOf(part.filter((record) => matches.has(record)));
    const [limit, offset, at] = [pick([1, 3, 21, 101]), below(matches.size + 2), below(all.length)];
    const position = { value: all[at].values[order.field], seq: all[at].seq };
    const page = async (start) =>
      (
        await listRows(sql, item, "acme", { where, order, limit, ...start }, { selected: "id", observe() {} })
      ).flat();
    const label = (what) => `${what}, limit ${limit}: ${about}`;
    // The later ones go by what won the first.
    expect(await page({}), label("first")).toEqual(among(all).slice(0, limit));
    expect(await page({ after: position }), label("after")).toEqual(among(all.slice(at + 1)).slice(0, limit));
    expect(await page({ before: position }), label("before")).toEqual(among(all.slice(0, at)).slice(-limit));
    expect(await page({ offset }), label("offset")).toEqual(among(all).slice(offset, offset + limit));
    expect(await countMatches(sql, item, "acme", where), label("total")).toBe(matches.size);
    const found = await findRecords({ sql, tenant: "acme", meter: UNMETERED }, item, where);
    expect(idsOf(found).toSorted(), label("search")).toEqual(among(all).toSorted());
  }
});
