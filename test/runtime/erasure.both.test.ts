import { join } from "node:path";
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { freshDatabase, onPostgres, runSql } from "../support/database.js";
import { ROOT } from "../support/files.js";
import { findMark } from "../support/marks.js";
import { redeploy } from "../support/migration.js";
import { seeded } from "../support/random.js";
import { receiver } from "../support/receiver.js";
import { exportOf, loadInto } from "../support/transfer.js";
import { fileOf, formOf, serveFiles } from "../support/uploads.js";

const SHOP = `ninefold: 1
service:
  name: shop
  code: { file: code.ts }
  actions:
    script: { input: { script: { type: string } }, returns: { type: json }, code: alone }
auth:
  schemes: { key: { type: apiKey, recoverable: true } }
  roles: [admin]
  allow:
    "*": true
    person.delete: ="admin" in caller.roles || self.?login.orValue("") == caller.id
    ticket.get: ="admin" in caller.roles
    $event.*: ="admin" in caller.roles
    $delivery.*: ="admin" in caller.roles
    $webhook.*: ="admin" in caller.roles
    $batch.run: true
events:
  types:
    person.changed: { on: [person.create, person.update, person.delete, person.restore], body: { now: =record, was: =previous } }
    person.erased: person.erase
    address.changed: [address.create, address.update, address.delete]
    order.placed: { on: order.create, body: { order: =record, buyer: =self.person.name } }
    parcel.sent:
      on: parcel.create
      vars: { greeting: "='Dear ' + self.order.person.?name.orValue('').upperAscii()", kind: parcel }
      body: { greeting: =vars.greeting, kind: =vars.kind }
  emails:
    receipt: { on: order.placed, from: shop@example.com, to: =self.person.email, subject: Thanks, text: [Thanks] }
    tracking: { on: parcel.sent, from: shop@example.com, to: desk@example.com, subject: Sent, text: [=vars.greeting] }
    packing: { on: order.placed, from: shop@example.com, to: store@example.com, subject: Pack, text: [=self.id] }
  webhooks:
    destinations:
      callback: { on: order.placed, url: =self.person.site, secret: { apiKey: true } }
resources:
  person:
    id: { kind: counter }
    history: true
    trash: 30d
    fields:
      login: { type: string }
      name: { type: string, required: true, personal: true, search: true, sort: true, compare: caseless }
      email: { type: string, personal: true, unique: true }
      site: { type: string, format: webhook-url, personal: true }
      tags: { type: array, items: { type: string }, personal: true, filter: true }
      tax_id: { type: string, personal: true, writeOnly: true }
      seen_from: { type: string, personal: true, hidden: true }
      photo: { type: file, personal: true }
      tier: { type: string, search: true }
      initial: { type: string, computed: "=self.name.substring(0, 1)" }
    children: { addresses: { resource: address } }
  address:
    history: true
    fields:
      person: { type: ref, to: person, onDelete: cascade, required: true }
      street: { type: string, personal: true }
  order:
    id: { kind: counter }
    fields:
      person: { type: ref, to: person, required: true }
      amount: { type: integer, required: true }
      buyer: { type: string, computed: =self.person.name }
  parcel:
    fields: { order: { type: ref, to: order, required: true } }
  ticket:
    fields: { agent: { type: ref, to: person }, text: { type: string, personal: true } }
`;

const FILE = join(ROOT, "test/fixtures/actions/service.yaml");

/** Mail is refused for now, with the address in the answer, unless `sendEmail` is given. */
async function start(spec = SHOP, options = {}) {
  const sendEmail = (mail) => Promise.reject(new Error(`later, ${mail.to.join()}`));
  const server = await serveFiles(spec, { file: FILE, sendEmail, ...options });
  const admin = await server.as({ roles: ["admin"] });
  const find = (mark) => findMark(server.db, mark, server.folder);
  return { ...server, admin, find };
}

// The word index stores a word after the part that it shares with the one before, so marks are looked for by their ends.
const markOf = (who) => `${who}qzxjvmark${who}`;

test.each([1, 2, 3])("no mark is left of an erased person, whatever wrote it (seed %i)", async (seed) => {
  const { admin, find, ...server } = await start();
  const { below, pick } = seeded(seed);
  const down = await receiver(() => 500);
  await admin.create("/webhooks", { url: down.url, events: ["*"] });
  let count = 0;
  const key = () => ({ "idempotency-key": `k${count++}` });
  const send = async (method, path, body?) => {
    const reply = await admin.send(method, path, body, key());
    expect(reply.status, `${method} ${path} ${reply.text}`).toBeLessThan(300);
    return reply.body;
  };
  async function enrol(mark) {
    const text = () => `w${count++}${mark}`;
    const fields = () => ({
      name: text(),
      email: `${text()}@example.com`,
      site: `${down.url}?${text()}`,
      tax_id: text(),
      seen_from: text(),
    });
    const { id } = await send("POST", "/people", { ...fields(), tags: [text()], tier: "gold" });
    const path = `/people/${id}`;
    const order = () => send("POST", "/orders?expand=person", { person: id, amount: 1 + below(9) });
    const address = () => send("POST", "/addresses", { person: id, street: text() });
    const steps = [
      () => send("PATCH", `${path}?expand=addresses`, fields()),
      () => send("PATCH", path, formOf({ photo: fileOf(text(), `${text()}.png`), tags: text() })),
      async () => send("POST", "/parcels", { order: (await order()).id }),
      async () => send("PATCH", `/addresses/${(await address()).id}`, { street: text() }),
      async () => send("DELETE", `/addresses/${(await address()).id}`),
      () =>
        send("POST", "/batch", {
          requests: [
            { method: "GET", path: `${path}/history` },
            { method: "GET", path: "/events?limit=3" },
          ],
        }),
      () =>
        send("POST", "/batch", {
          atomic: false,
          requests: [{ method: "PATCH", path, body: { name: text() } }],
        }),
      () =>
        send("POST", "/script", {
          script: `async (_, { run }) => { const { name } = await run("person.get", { id: ${id} }); await run("order.create", { input: { person: ${id}, amount: 1 } }); return name; }`,
        }),
    ];
    return { path, steps };
  }
  const [ada, bob] = [await enrol(markOf("ada")), await enrol(markOf("bob"))];
  const all = [...ada.steps, ...bob.steps];
  for (const step of [...all, ...Array.from({ length: 12 }, () => pick(all))].toSorted(() => below(3) - 1))
    await step?.();
  const books = async () =>
    (await admin.all("/orders")).map(({ id, amount, person }) => [id, amount, person]);
  const before = await books();
  const places = [
    "person",
    "address",
    "person_history",
    "address_history",
    "nf_event",
    "nf_delivery",
    "nf_replay",
    "a file",
  ];
  const found = await find("markada");
  expect(found).toEqual(expect.arrayContaining(places));
  expect(found.some((table) => /^nf__person_name.*_data$/.test(table))).toBe(!onPostgres);

  const erased = await send("POST", `${ada.path}/erase`);
  expect(erased).toMatchObject({ name: null, email: null, photo: null, initial: null, tier: "gold" });
  expect((await find("markada")).filter((place) => place !== "a file")).toEqual([]);
  await expect.poll(() => find("markada")).toEqual([]);
  const exported = await exportOf(server);
  const bytes = [...exported.matchAll(/"bytes":"(.*)"/g)].map(([, text = ""]) => atob(text));
  expect([exported, ...bytes].join().toLowerCase()).not.toContain("markada");
  expect(await find("markbob")).toEqual(expect.arrayContaining(places));
  expect([await books(), server.faults()]).toEqual([before, []]);
  expect(await admin.all("/people?q=gold")).toHaveLength(2);
  expect((await admin.all("/events?limit=100")).filter(({ error }) => error)).toEqual([]);
});

async function withOrder(options = {}) {
  const server = await start(SHOP, options);
  const { admin } = server;
  const person = await admin.create("/people", {
    login: "ada",
    name: "Ada",
    email: "ada@example.com",
    seen_from: "10.1.2.3",
    tax_id: "secret",
  });
  const order = await admin.create("/orders", { person: person.id, amount: 5 });
  return { ...server, person, order, path: `/people/${person.id}` };
}

test("only the mails that read a personal value are given up, and the rest of each event stays", async () => {
  const sent: string[] = [];
  let isUp = false;
  const sendEmail = (mail) => (isUp ? void sent.push(mail.subject) : Promise.reject(new Error("later")));
  const { admin, path, order, clock } = await withOrder({ sendEmail });
  await admin.create("/parcels", { order: order.id });
  await admin.post(`${path}/erase`);
  const mails = async () =>
    Object.fromEntries((await admin.all("/deliveries")).map((one) => [one.destination, one]));
  const { receipt, tracking, packing } = await mails();
  expect([receipt.status, receipt.reason, tracking.status, packing.status]).toEqual([
    "canceled",
    "erased",
    "canceled",
    "pending",
  ]);
  isUp = true;
  await admin.post(`/deliveries/${receipt.id}/replay`);
  clock.advance(3_600_000);
  await expect
    .poll(mails)
    .toMatchObject({ receipt: { status: "canceled" }, packing: { status: "delivered" } });
  expect(sent).toEqual(["Pack"]);
  const [, parcel, placed] = await admin.all("/events");
  expect([parcel, placed]).toMatchObject([
    { greeting: null, kind: "parcel" },
    { buyer: null, order: { amount: 5 } },
  ]);
  expect((await admin.all(`${path}/history`)).at(-1).changes).toMatchObject({
    login: { to: "ada" },
    name: { from: null, to: null },
  });
});

test("a key whose reply was erased stays used, and the erasure's own is given again", async () => {
  const { admin, path, person } = await withOrder();
  const order = () => admin.post("/orders", { person: person.id, amount: 7 }, { "idempotency-key": "o" });
  const tag = () => admin.post("/tickets", { text: "x" }, { "idempotency-key": "t" });
  const erase = () => admin.post(`${path}/erase`, undefined, { "idempotency-key": "e" });
  await Promise.all([order(), tag()]);
  await erase();
  expectError(await order(), 409, "idempotency_repeated");
  await admin.patch(path, { name: "Again" });
  expect([(await tag()).status, (await erase()).headers.get("idempotent-replayed")]).toEqual([201, "true"]);
  expect([(await admin.all("/orders")).length, (await admin.get(path)).body.name]).toEqual([2, "Again"]);
});

test("erase and disclose take the rule of delete, in the tenant, and reach into the trash", async () => {
  const { admin, api, as, find } = await start();
  const { id } = await admin.create("/people", { login: "ada", name: markOf("ada") });
  await admin.create("/addresses", { person: id, street: markOf("ada") });
  const [own, other] = [await as({ subject: "ada" }), await as({ tenant: "other", roles: ["admin"] })];
  const theirs = await other.create("/people", { name: markOf("bob") });
  expect(theirs.id).toBe(id);
  await own.delete(`/people/${id}`);
  expect([
    (await api.post(`/people/${id}/erase`)).status,
    (await api.get(`/people/${id}/disclose`)).status,
  ]).toEqual([403, 403]);
  expect((await own.get(`/people/${id}/disclose`)).body.records).toHaveLength(2);
  expect((await own.post(`/people/${id}/erase`)).status).toBe(200);
  expect([await find("markada"), (await other.get(`/people/${id}`)).body.name]).toEqual([[], markOf("bob")]);
  expect((await own.post(`/people/${id}/restore`)).body.name).toBeNull();
});

test("a disclosure has the record, its past and what points to it, as far as the caller may see", async () => {
  const { admin, as, path, person, order } = await withOrder();
  await admin.patch(path, { email: "new@example.com" });
  await admin.create("/addresses", { person: person.id, street: "High St" });
  await admin.create("/tickets", { agent: person.id, text: "another's" });
  await admin.create("/orders", { person: (await admin.create("/people", { name: "Bob" })).id, amount: 1 });
  const { body, text } = await (await as({ subject: "ada" })).get(`${path}/disclose`);
  expect(body.records).toMatchObject([
    {
      resource: "person",
      record: { email: "new@example.com" },
      hidden: { seen_from: "10.1.2.3" },
      history: [{ operation: "person.create" }, { changes: { email: { from: "ada@example.com" } } }],
      events: [{ data: { email: "ada@example.com" } }, { type: "person.changed" }],
    },
    { resource: "address", record: { street: "High St" }, history: [{}] },
    { resource: "order", record: { id: order.id } },
  ]);
  expect(text).not.toMatch(/secret|Bob|another's/);
});

test("a record that is deleted for good leaves no copy, once its deliveries are out", async () => {
  const { admin, find, clock } = await start();
  let status = 500;
  const hook = await receiver(() => status);
  await admin.create("/webhooks", { url: hook.url, events: ["address.changed"] });
  const person = await admin.create("/people", { name: "Ada" });
  const { id } = await admin.create("/addresses", { person: person.id, street: markOf("ada") });
  await admin.delete(`/addresses/${id}`);
  expect(await find("markada")).toEqual(["nf_event"]);
  await expect.poll(() => hook.requests).toHaveLength(2);
  status = 200;
  clock.advance(60_000);
  await expect.poll(() => hook.requests).toHaveLength(4);
  expect(hook.events().map(({ data }) => data.street)).toEqual(Array(4).fill(markOf("ada")));
  await expect.poll(() => (clock.advance(60_000), find("markada"))).toEqual([]);
});

test("more copies and children than one commit holds go by timers, and later values stay", async () => {
  const { admin, find, db, faults, service } = await start(`${SHOP}limits: { records: 100 }`);
  const { id } = await admin.create("/people", { name: "Ada" });
  const run = (operation, more) => service.run({ tenant: "acme", operation, ...more });
  await Promise.all(
    Array.from({ length: 1100 }, (_, at) =>
      run("person.update", { id, input: { name: `${at}${markOf("ada")}` } }),
    ),
  );
  await Promise.all(
    Array.from({ length: 120 }, () =>
      run("address.create", { input: { person: id, street: markOf("ada") } }),
    ),
  );
  expect((await admin.post(`/people/${id}/erase`)).status).toBe(200);
  await new Promise((resolve) => setTimeout(resolve, 2));
  await admin.patch(`/people/${id}`, { name: markOf("new") });
  await expect.poll(() => runSql(db, "SELECT 1 FROM nf_timer")).toEqual([]);
  expect([await find("markada"), faults()]).toEqual([[], []]);
  expect(await find("marknew")).toEqual(expect.arrayContaining(["person", "person_history", "nf_event"]));
});

test("a field that becomes personal is found in what was stored before, also of deleted records and after a rename", async () => {
  const before = SHOP.replaceAll(", personal: true", "").replace("    person.erased: person.erase\n", "");
  const first = await start(before);
  const person = await first.admin.create("/people", {
    name: markOf("ada"),
    email: `${markOf("ada")}@example.com`,
  });
  await first.admin.create("/orders", { person: person.id, amount: 1 });
  await first.admin.delete(
    `/addresses/${(await first.admin.create("/addresses", { person: person.id, street: markOf("old") })).id}`,
  );
  const options = { file: FILE, files: first.folder, sendEmail: () => undefined };
  const second = await redeploy(first, SHOP, options);
  await expect.poll(() => first.find("markold")).toEqual([]);
  await second.api.post("/orders", { person: person.id, amount: 2 }, { "idempotency-key": "k" });
  const renamed = SHOP.replaceAll(
    /\bperson\.(?=[a-z]+[,:\]\n])(create|update|delete|restore|erase)\b/g,
    "client.$1",
  )
    .replaceAll("to: person", "to: client")
    .replace("  person:\n    id:", "  client:\n    was: person\n    id:");
  const third = await redeploy(second, renamed, options);
  await third.service.run({ tenant: "acme", operation: "client.erase", id: person.id });
  expect(await first.find("markada")).toEqual([]);
  const db = await freshDatabase();
  expect(await loadInto(db, third.service.model, await exportOf(third))).toMatchObject({ warnings: [] });
  await expect(
    redeploy(third, renamed.replace("required: true, personal: true", "required: true"), options),
  ).rejects.toThrow("although it is required");
});

test("an author adds a condition, a stand-in value and further records to an erasure", async () => {
  const erase = `    operations:
      erase:
        require: [{ that: "=self.?tier.orValue('') != 'held'" }]
        set: { name: Former customer }
        effects: [{ action: =self.tickets, name: erase }]
    children: { addresses: { resource: address }, tickets: { resource: ticket } }`;
  const { admin } = await start(SHOP.replace("    children: { addresses: { resource: address } }", erase));
  const { id } = await admin.create("/people", { name: "Ada", tier: "held" });
  const ticket = await admin.create("/tickets", { agent: id, text: "mine" });
  expectError(await admin.post(`/people/${id}/erase`), 422, "validation_failed");
  await admin.patch(`/people/${id}`, { tier: null });
  expect((await admin.post(`/people/${id}/erase`)).body.name).toBe("Former customer");
  expect((await admin.get(`/tickets/${ticket.id}`)).body.text).toBeNull();
});

const FORUM = `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, roles: [admin], allow: { "*": true, $event.*: true, $delivery.*: true } }
events:
  types:
    said:
      on: message.create
      vars: { to: =self.author.email, host: =self.post.author.name, topic: =self.post.name }
      body: { vars: =vars, tier: =self.post.author.tier }
  emails:
    copy: { on: said, from: a@example.com, to: =vars.to, subject: =vars.topic, text: [Sent] }
    hint: { on: said, from: a@example.com, to: =vars.to, subject: =vars.host, text: [Sent] }
resources:
  person:
    fields:
      name: { type: string, required: true, personal: true }
      email: { type: string, required: true, personal: true }
      tier: { type: integer, required: true, default: 1 }
  post:
    fields:
      name: { type: string, required: true }
      author: { type: ref, to: person, required: true, onDelete: cascade }
  message:
    trash: 1d
    fields:
      post: { type: ref, to: post, required: true, onDelete: cascade, onErase: keep }
      author: { type: ref, to: person, required: true, onErase: cascade }
      text: { type: string, personal: true }
`;

async function startForum() {
  const { admin: api, find } = await start(FORUM);
  const join = (name) => api.create("/people", { name, email: `${name}@example.com` });
  const [ann, bob] = [await join(markOf("ann")), await join("bob")];
  const post = await api.create("/posts", { name: "Lamps", author: ann.id });
  const message = await api.create("/messages", { post: post.id, author: bob.id, text: markOf("bob") });
  return { api, find, ann: `/people/${ann.id}`, bob: `/people/${bob.id}`, path: `/messages/${message.id}` };
}

test("one person's erasure leaves another's words, variables and mail", async () => {
  const { api, find, ann, path } = await startForum();
  expect((await api.get(`${ann}/disclose`)).text).not.toContain("markbob");
  await api.post(`${ann}/erase`);
  expect((await api.get(path)).body.text).toBe(markOf("bob"));
  expect((await api.all("/events"))[0].vars).toEqual({ to: "bob@example.com", host: null, topic: "Lamps" });
  const mails = (await api.all("/deliveries")).map(({ destination, status }) => `${destination} ${status}`);
  expect([mails.toSorted(), await find("markann")]).toEqual([["copy pending", "hint canceled"], []]);
});

test("an erasure follows a ref that no deletion does, into the trash", async () => {
  const { api, find, bob, path } = await startForum();
  await api.delete(path);
  expect((await api.get(`${bob}/disclose`)).text).toContain("markbob");
  await api.post(`${bob}/erase`);
  expect((await api.post(`${path}/restore`)).body.text).toBeNull();
  expect([await find("markbob"), await find("bob@example")]).toEqual([[], []]);
});
