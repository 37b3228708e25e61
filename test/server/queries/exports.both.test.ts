import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { serve } from "../../support/service.js";

const spec = (rest = "") => `ninefold: 1
resources:
  shop: { id: { kind: counter }, timestamps: { updated: false }, fields: { name: { type: string } } }
  sale:
    id: { kind: counter }
    fields:
      note: { type: string, search: true }
      price: { type: decimal, scale: 2 }
      n: { type: integer, sort: true }
      share: { type: integer, computed: =100 / self.?n.orValue(1) }
      to: { type: object, fields: { city: { type: string }, pin: { type: string, writeOnly: true } } }
      tags: { type: array, items: { type: string } }
      shop: { type: ref, to: shop }
      margin: { type: integer, read: ="staff" in caller.roles }
      inner: { type: boolean, hidden: true, required: true, default: false }
    reports: { notes: { group: { note: note }, values: { total: { sum: price } } } }
endpoints: { list: { export: true, fields: true } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  allow: { "*": true, $batch.run: true, sale.get: =!self.inner }
${rest}`;

const CSV = { accept: "text/csv" };

async function addSales(api, count, body: any = {}) {
  for (let done = 0; done < count; done += 200) {
    const requests = Array.from({ length: Math.min(200, count - done) }, () => ({
      method: "POST",
      path: "/sales",
      body,
    }));
    expect((await api.post("/batch", { requests })).status).toBe(200);
  }
}

/** A server with more to export than the sockets between them hold. */
async function withMuch(rest?) {
  const server = await serve(spec(rest));
  await addSales(server.api, 5000, { to: { city: "x".repeat(4000) } });
  const { secret } = await server.service.keys.create({ tenant: "acme" });
  const open = (query = "") =>
    fetch(`${server.url}/sales${query}`, { headers: { ...CSV, authorization: `Bearer ${secret}` } });
  return { ...server, open, secret };
}

test("a spreadsheet gets each field in a column, and text stays text", async () => {
  const { api, url, service } = await serve(spec());
  await api.create("/shops", { name: "Café" });
  await api.create("/sales", {
    note: 'a,"b"\nc',
    price: "-1.50",
    n: -4,
    to: { city: "Oslo", pin: "1" },
    tags: ["x"],
    shop: 1,
    margin: 9,
  });
  await api.create("/sales", { note: "hidden", inner: true });
  const reply = await api.get("/sales?expand=shop&limit=1", CSV);
  expect(reply.text.replace(/20\d\d-[\d:.TZ-]+/g, "T").split("\r\n")).toEqual([
    "id,note,price,n,share,to.city,tags,shop.id,shop.name,shop.created_at,margin,created_at,updated_at",
    '1,"a,""b""\nc",-1.50,-4,-25,Oslo,"[""x""]",1,Café,T,,T,T',
    "",
  ]);
  expect(Object.fromEntries(reply.headers)).toMatchObject({
    "content-type": "text/csv; charset=utf-8",
    "content-disposition": 'attachment; filename="sales.csv"',
    vary: "Accept",
  });
  const { secret } = await service.keys.create({ tenant: "other" });
  const empty = await fetch(`${url}/sales?fields=note,to`, {
    headers: { ...CSV, authorization: `Bearer ${secret}` },
  });
  expect(Buffer.from(await empty.arrayBuffer()).toString()).toBe("\uFEFFnote,to.city\r\n");
});

test("nothing that a user typed starts a formula, in a list or a report", async () => {
  const { api } = await serve(spec());
  const cells = {
    "\t1": `"'\t1"`,
    " =1": "' =1",
    "+1": "'+1",
    "-5": "'-5",
    "=1+1": "'=1+1",
    "@x": "'@x",
    "a;=1": '"a;=1"',
    "＝1": "'＝1",
  };
  for (const note of Object.keys(cells)) await api.create("/sales", { note, price: "-2.00" });
  const lines = Object.values(cells)
    .map((cell) => `${cell},-2.00\r\n`)
    .join("");
  expect((await api.get("/sales?sort=created_at&fields=note,price", CSV)).text).toBe(
    `note,price\r\n${lines}`,
  );
  expect((await api.get("/sales/reports/notes", CSV)).text).toBe(`note,total\r\n${lines}`);
});

test("only a request that prefers CSV gets it, and a wrong one gets an error as usual", async () => {
  const { api } = await serve(spec());
  const typeFor = async (accept) => (await api.get("/sales", { accept })).headers.get("content-type");
  for (const accept of ["*/*", "application/json, text/csv", "text/csv;q=0.1, */*", "text/html"])
    expect(await typeFor(accept), accept).toBe("application/json");
  for (const accept of ["text/csv; charset=UTF-8", "TEXT/CSV, */*;q=0.8"])
    expect(await typeFor(accept), accept).toContain("csv");
  expectError(await api.get("/sales?nope=1", CSV), 400, "malformed_request");
});

test("every match comes once, in any order, also past unset values", async () => {
  const { api } = await serve(spec());
  await addSales(api, 300, { n: 1, note: "fire" });
  await addSales(api, 300, { note: "fire fire" });
  for (const query of ["sort=n", "q=fire&sort=relevance"]) {
    const listed = (await api.all(`/sales?${query}&limit=100`)).map(({ id }) => `${id}\r\n`);
    expect((await api.get(`/sales?${query}&fields=id`, CSV)).text).toBe(`id\r\n${listed.join("")}`);
    expect(listed).toHaveLength(600);
  }
});

test("it is one snapshot, whatever is written meanwhile", async () => {
  const { api, open } = await withMuch();
  const reply = await open("?sort=created_at");
  await api.delete("/sales/5000");
  await api.patch("/sales/4999", { note: "changed" });
  await api.create("/sales", { note: "changed" });
  const text = await reply.text();
  expect(text.split("\r\n")).toHaveLength(5002);
  expect(text).toContain("\r\n5000,");
  expect(text).not.toContain("changed");
});

test("a failure midway breaks the connection, also one without chunks", async () => {
  const { api, open, faults, url, secret, service } = await withMuch();
  await service.run({ tenant: "acme", operation: "sale.update", id: 600, input: { n: 0 } });
  await expect((await open("?sort=created_at")).text()).rejects.toThrow("terminated");
  expect(faults().join()).toContain("by zero");
  const socket = connect(Number(new URL(url).port), "127.0.0.1").resume();
  socket.write(
    `GET /sales?fields=id&sort=created_at HTTP/1.0\r\nAccept: text/csv\r\nAuthorization: Bearer ${secret}\r\n\r\n`,
  );
  await expect(once(socket, "end")).rejects.toThrow("ECONNRESET");
  expectError(await api.get("/sales?sort=n", CSV), 500, "internal");
});

test("a tenant has two at once, and one whose reader stalls or leaves gives up its place", async () => {
  const { open, as, faults } = await withMuch("limits: { timeout: 4s }");
  const [stalled, left] = [await open(), await open()];
  expect((await (await as({ tenant: "other" })).get("/sales", CSV)).status).toBe(200);
  const third = await open();
  expect([third.status, ((await third.json()) as any).detail]).toEqual([
    503,
    expect.stringContaining("2 exports"),
  ]);
  await left.body?.cancel();
  const next = await open();
  await expect.poll(async () => (await open("?q=nothing")).status).toBe(200);
  await next.body?.cancel().catch(() => undefined);
  await expect(stalled.text()).rejects.toThrow("terminated");
  expect(faults()[0]).toContain("The client took none of it");
});

test("a server that stops lets an export finish", async () => {
  const { open, stop } = await withMuch();
  const reply = await open();
  const stopping = stop();
  await new Promise((resolve) => setTimeout(resolve, 100));
  expect((await reply.text()).split("\r\n")).toHaveLength(5002);
  await stopping;
});

test("a route that shows only something of its records does not inherit CSV", async () => {
  const routes = `routes: { POST /sales: sale.create, GET /sales: sale.list, GET /ids: { operation: sale.list, body: "=items.map(s, s.id)" } }`;
  const { api } = await serve(spec().replace("endpoints: {", `endpoints: { ${routes},`));
  await api.create("/sales", { note: "private" });
  expect((await api.get("/ids", CSV)).text).toBe("[1]");
});
