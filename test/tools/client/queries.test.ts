import { expect, test } from "vitest";
import { generate, project, serveWithClient, typeCheck } from "./support.js";

const SPEC = `ninefold: 1
auth: none
resources:
  order:
    fields:
      note: { type: string, search: true }
      total: { type: decimal, scale: 2, filter: true }
      meta: { type: map, values: { type: string }, filter: true }
    reports:
      by_month: { group: { month: { field: created_at, every: 1mo } }, values: { sum: { sum: total }, top: { max: total } } }
  line:
    id: { kind: counter }
    fields: { order: { type: ref, to: order, required: true }, after: { type: ref, to: line } }
endpoints: { batch: true, list: { export: true, or: true, fields: true } }
`;

test("search, alternatives, reports, CSV and batches are typed", async () => {
  const { write } = project();
  write("client.ts", (await generate(SPEC)).source);
  const use = write(
    "use.ts",
    `import { createClient } from "./client.js";
const { order, line, batch } = createClient({ baseUrl: "" });
await order.list({ query: { q: "a", sort: "relevance", meta: { k: "v" }, or: [{ total: { gte: "1" } }, { meta: { k: { set: true } } }] } });
export const rows: { month: string; sum: string; top: string | null }[] = (await order.by_month({ query: { q: "a" } })).data;
export const csv: ReadableStream<Uint8Array> = await order.by_month.csv();
const made = order.create.part({ body: {} });
const [first, second] = await batch.run([made, line.create.part({ body: { order: made.id } })]);
export const ids: [string, number] = [first.body.id, second.body.id];
const [alone] = await batch.run([made], { atomic: false });
export const id: string = alone.ok ? alone.body.id : "";
// @ts-expect-error
alone.body.id;
// @ts-expect-error
await line.list({ query: { q: "a" } });
// @ts-expect-error
await order.list({ query: { or: [{ totl: "1" }] } });
// @ts-expect-error
await order.by_month({ query: { limit: 1 } });
// @ts-expect-error
line.create.part({ body: {} });
`,
  );
  expect(typeCheck([use])).toEqual([]);
});

test("and they work", async () => {
  const { order, line, batch } = (await serveWithClient(SPEC)).connect();
  const made = order.create.part({ body: { note: "{part0}", total: "2.50", meta: { k: "v" } } });
  const first = line.create.part({ body: { order: made.id } });
  const parts = [
    made,
    first,
    line.create.part({ body: { order: made.id, after: first.id } }),
    order.get.part({ path: { id: made.id } }),
  ];
  const replies = await batch.run(parts);
  expect(replies.slice(2)).toMatchObject([
    { ok: true, body: { after: 1 } },
    { status: 200, body: { note: "{part0}" } },
  ]);
  const missing = order.get.part({ path: { id: "none" } });
  await expect(batch.run([made, missing])).rejects.toMatchObject({ code: "not_found" });
  expect(await batch.run([missing], { atomic: false })).toMatchObject([{ ok: false, status: 404 }]);
  await expect(batch.run([first])).rejects.toThrow("of the same batch");
  await expect(batch.run([made, order.create.part({ body: { note: `see ${made.id}` } })])).rejects.toThrow(
    "whole value",
  );
  const once = () => batch.run([order.create.part({ body: {}, idempotencyKey: "mine" })]);
  expect(await once()).toEqual(await once());
  const query = {
    q: "PART",
    meta: { k: "v" },
    or: [{ total: { gte: "9" } }, { total: { in: ["1", "2.5"] } }],
  };
  expect((await order.by_month({ query })).data).toMatchObject([{ sum: "2.50" }]);
  expect(await new Response(await order.list.csv({ query: { ...query, fields: ["total"] } })).text()).toBe(
    "total\r\n2.50\r\n",
  );
});
