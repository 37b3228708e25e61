import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { itemSpec, redeploy, refusalOf } from "../support/migration.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const [LEAST, ODD, MOST] = ["-9223372036854775808", "9007199254740993", "9223372036854775807"];
const FIELDS = `n: { type: int64, filter: true, sort: true, unique: true }, next: { type: int64, computed: "=self.?n.orValue(1) / 2" },
      all: { type: array, items: { type: int64, minimum: ${ODD} } }, fixed: { type: int64, default: ${ODD} },
      small: { type: integer }, real: { type: number }, any: { type: json }, text: { type: string }`;
const REST = `    history: true
    actions: { bump: { set: { n: =self.n + 1 } } }
    reports: { total: { values: { sum: { sum: n }, most: { max: n } } } }
endpoints: { batch: true, list: { export: true }, request: { formats: [json, form] } }
`;
const SPEC = itemSpec(FIELDS, REST);
const numbersOf = (name, { text }) =>
  [...text.matchAll(new RegExp(`"${name}":(-?\\d+)[,}]`, "g"))].map(([, digits]) => digits);

test("every digit goes from request to storage to reply, and through filters, orders, sums and CSV", async () => {
  const { api } = await serve(SPEC);
  const values = [LEAST, "-1", "5", "9007199254740992", ODD, MOST];
  for (const n of values.toReversed())
    expect(numbersOf("n", await api.post("/items", `{"n":${n}}`))).toEqual([n]);
  const listed: string[] = [];
  for (let cursor = ""; cursor !== undefined;) {
    const page = await api.get(`/items?sort=n&limit=2${cursor}`);
    listed.push(...numbersOf("n", page));
    cursor = (page.body.has_more ? `&cursor=${page.body.next_cursor}` : undefined) as string;
  }
  expect(listed).toEqual(values);
  const one = await api.get(`/items?n=${ODD}`);
  expect(["n", "next", "fixed"].map((name) => numbersOf(name, one))).toEqual([
    [ODD],
    ["4503599627370496"],
    [ODD],
  ]);
  expect(numbersOf("n", await api.get(`/items?n[gt]=9007199254740992&sort=n`))).toEqual([ODD, MOST]);
  const total = await api.get("/items/reports/total?n[gt]=0");
  expect([numbersOf("sum", total), numbersOf("most", total)]).toEqual([["9241386435364257797"], [MOST]]);
  expect((await api.get(`/items?n=${LEAST}`, { accept: "text/csv" })).text).toContain(`,${LEAST},`);
  expect((await api.post("/items", `{"n":${ODD}}`)).status).toBe(409);
});

test("what is out of range, or may have been rounded, is refused, and other types are as they were", async () => {
  const { api } = await serve(SPEC);
  for (const [sent, violation] of [
    ['"n":9223372036854775808', "/n maximum"],
    ['"n":-9223372036854775809', "/n minimum"],
    ['"n":1e17', "/n type"],
    ['"n":1.5', "/n type"],
    ['"n":"1x"', "/n format"],
    ['"all":[9007199254740992]', "/all/0 minimum"],
    [`"small":${ODD}`, "/small maximum"],
    [`"any":{"a":[${ODD}]}`, "/any/a/0 maximum"],
    [`"text":${ODD}`, "/text type"],
  ])
    expectViolations(await api.post("/items", `{${sent}}`), violation as string);
  const text = `a \\" ${ODD}`;
  const { body } = await api.post(
    "/items",
    `{"real":${ODD},"text":"${text}","any":[0.9007199254740993],"n":"${ODD}"}`,
  );
  expect(body).toMatchObject({ real: 2 ** 53, text: `a " ${ODD}`, any: [0.9007199254740993] });
  const { id } = (await api.post("/items", `{"n":${MOST}}`)).body;
  expect((await api.post(`/items/${id}/bump`)).status).not.toBe(200);
  expect(numbersOf("n", await api.get(`/items/${id}`))).toEqual([MOST]);
});

test("forms, repeats, batches, history, events and programs keep the digits", async () => {
  const hooks = await receiver();
  const events = `events:
  types: { made: { on: item.create, vars: { n: =self.n }, body: { n: =record.n, twice: =self.n * 2, kept: =vars.n } } }
  webhooks: { signature: none, destinations: { all: { url: "${hooks.url}" } } }`;
  const { api, service } = await serve(SPEC + events);
  const form = new Blob([`n=${ODD}&all[]=${MOST}`], { type: "application/x-www-form-urlencoded" });
  const made = await api.post("/items", form, { "idempotency-key": "k" });
  expect(made.text).toContain(`"all":[${MOST}]`);
  expect((await api.post("/items", form, { "idempotency-key": "k" })).text).toBe(made.text);
  await expect
    .poll(() => hooks.requests[0]?.body)
    .toBe(`{"n":${ODD},"twice":18014398509481986,"kept":"${ODD}"}`);
  const path = `/items/${made.body.id}`;
  const patch = (n, key) => api.patch(path, `{"n":${n}}`, { "idempotency-key": key });
  expect([(await patch(ODD, "p")).status, (await patch("9007199254740992", "p")).status]).toEqual([200, 422]);
  const batch = await api.post(
    "/batch",
    `{"requests":[{"method":"PATCH","path":"${path}","body":{"n":${LEAST}}}]}`,
  );
  expect(numbersOf("n", batch)).toEqual([LEAST]);
  expect((await api.get(`${path}/history`)).text).toContain(`{"from":${ODD},"to":${LEAST}}`);
  const run = await service.run({
    tenant: "default",
    operation: "item.update",
    id: made.body.id,
    input: { n: MOST },
  });
  expect(run).toMatchObject({ n: MOST });
});

test("an integer becomes an int64 and is exported, and one that would lose digits is not turned back", async () => {
  let server = await serve(itemSpec("n: { type: integer }"));
  await server.api.create("/items", { n: 7 });
  const wide = itemSpec("n: { type: int64 }");
  server = await redeploy(server, wide);
  await server.api.post("/items", `{"n":${ODD}}`);
  const db = await freshDatabase();
  await loadInto(db, server.service.model, await exportOf(server));
  expect(numbersOf("n", await (await serve(wide, { db })).api.get("/items?sort=created_at"))).toEqual([
    "7",
    ODD,
  ]);
  await server.stop();
  for (const type of ["integer", "number", "json"])
    expect(await refusalOf(itemSpec(`n: { type: ${type} }`), server.db)).toContain("item.n");
});
