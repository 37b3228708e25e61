import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { ROOT } from "../../support/files.js";
import { bytesOf, DESK, fileOf, shownAs } from "../../support/uploads.js";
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

const [ONE, TWO] = [bytesOf(5000, 1), bytesOf(7000, 2)];
const read = async (body) => Buffer.from(await new Response(body).arrayBuffer());

test("the client sends files in forms and as bodies, and reads them whole, in part and as streams", async () => {
  const { connect, faults } = await serveWithClient(
    DESK.replace(
      "      title:",
      "      about: { type: json }\n      tags: { type: array, items: { type: string } }\n$&",
    ),
  );
  const { ticket, note } = connect();
  const plain = { title: "a\nb", about: { count: 1, none: null }, tags: ["x"] };
  const made = await ticket.create({
    body: {
      ...plain,
      photo: fileOf(ONE),
      attachments: [fileOf(ONE), new Blob([])],
      notes: [{ file: fileOf(TWO) }],
    },
  });
  expect(made).toMatchObject({ ...plain, photo: shownAs(ONE) });
  const path = { id: made.id };
  const [{ id }] = (await note.list()).data;
  expect(await read(await note.download_file({ path: { id } }))).toEqual(TWO);
  expect((await ticket.download_attachments({ path: { ...path, index: 1 } })).size).toBe(0);
  expect(await read(await ticket.download_attachments.stream({ path: { ...path, index: 1 } }))).toHaveLength(
    0,
  );

  const mixed = await ticket.update({ path, body: { attachments: [fileOf(TWO), made.attachments[0]] } });
  expect(mixed.attachments).toEqual([shownAs(TWO), shownAs(ONE)]);
  const name = `bär "1" (50%)'.gif`;
  const replaced = await ticket.upload_photo({ path, body: fileOf(TWO, name, "image/gif") });
  expect(replaced.photo).toEqual(shownAs(TWO, name, "image/gif"));
  expect((await ticket.get({ path })).title).toBe("a\nb");
  expect((await ticket.download_photo({ path })).type).toBe("image/gif");
  expect(await read(await ticket.download_photo({ path, range: { start: 2, end: 4 } }))).toEqual(
    TWO.subarray(2, 5),
  );
  expect(await read(await ticket.download_photo.stream({ path, range: { start: 9 } }))).toEqual(
    TWO.subarray(9),
  );
  expect((await ticket.sign({ path, body: { page: fileOf(ONE) } })).attachments).toEqual([shownAs(ONE)]);

  await expect(ticket.download_photo({ path, range: { start: 7000 } })).rejects.toMatchObject({
    status: 416,
  });
  await expect(ticket.download_photo({ path, range: { start: 2, end: 1 } })).rejects.toThrow(RangeError);
  await expect(ticket.upload_photo({ path, body: new Blob(["x"]) })).rejects.toMatchObject({ status: 415 });
  await expect(ticket.upload_photo({ path, body: {} })).rejects.toThrow("takes a Blob");
  expect(() => ticket.create.part({ body: { photo: fileOf(ONE) } })).toThrow("part of a batch");
  await ticket.update({ path, body: { photo: null } });
  await expect(ticket.download_photo({ path })).rejects.toMatchObject({ code: "not_found" });

  // Each first reply is lost, so each file is sent twice.
  let sent = 0;
  const lose = async (request) => {
    const reply = await fetch(request);
    return sent++ % 2 === 0 ? Promise.reject(new Error("lost")) : reply;
  };
  const flaky = connect({ fetch: lose }).ticket;
  expect((await flaky.upload_attachments({ path, body: fileOf(TWO) })).attachments).toHaveLength(2);
  await flaky.create({ body: { photo: fileOf(ONE) } });
  expect([sent, (await ticket.list()).data.length]).toEqual([4, 2]);

  // The time-out holds until a download begins, and for an upload only if its call has one.
  const late = connect({
    timeout: 20,
    retries: 0,
    fetch: (request) => sleep(60).then(() => fetch(request)),
  }).ticket;
  await late.upload_photo({ path, body: fileOf(ONE) });
  await expect(late.upload_photo({ path, body: fileOf(ONE), timeout: 20 })).rejects.toThrow("time-out");
  await expect(late.download_photo({ path })).rejects.toThrow("time-out");
  const trickle = async ({ signal }) =>
    new Response(
      new ReadableStream({
        pull: (to) => sleep(60, null, { signal }).then(() => (to.enqueue(ONE), to.close())),
      }),
    );
  expect(await read(await connect({ timeout: 20, fetch: trickle }).ticket.download_photo({ path }))).toEqual(
    ONE,
  );
  expect(faults()).toEqual([]);
});

test("files are typed", async () => {
  const { write } = project();
  write(
    "client.ts",
    (await generate(readFileSync(join(ROOT, "test/tools/openapi/files.yaml"), "utf8"))).source,
  );
  const use = write(
    "use.ts",
    `import { createClient } from "./client.js";
const { album, scan } = createClient({ baseUrl: "" });
const file = new File([], "a.png");
const made = await album.create({ body: { title: "", cover: file, scans: [{ label: "", sheet: file }] } });
const path = { id: made.id };
await album.update({ path, body: { pages: [...(made.pages ?? []), file] } });
await album.update({ path, body: { cover: null, pages: made.pages } });
await album.sign_with_page({ path, body: file });
await scan.create_with_sheet({ query: { label: "" }, body: file });
export const size: number | undefined = (await album.upload_cover({ path, body: file })).cover?.size;
export const blob: Blob = await album.download_pages({ path: { ...path, index: 0 }, range: { start: 1 } });
export const stream: ReadableStream<Uint8Array> = await album.download_cover.stream({ path });
// @ts-expect-error
await album.create({ body: { title: "", cover: made.cover } });
// @ts-expect-error
await album.create({ body: { title: "", covre: file } });
// @ts-expect-error
await scan.create({ body: { label: "" } });
// @ts-expect-error
await scan.create_with_sheet({ body: file });
// @ts-expect-error
await album.upload_cover({ path, body: "text" });
`,
  );
  expect(typeCheck([use])).toEqual([]);
});
