import { expect, test } from "vitest";
import { desk, PASSWORD } from "../../support/accounts.js";
import { client, expectError } from "../../support/client.js";
import { sandboxConsole } from "../../support/console.js";
import { example } from "../../support/files.js";
import { fileOf, formOf, shownAs } from "../../support/uploads.js";

async function openApi(spec = example("orders")) {
  const { url, api, faults, advance } = await sandboxConsole(spec);
  const read = async (path) => {
    const reply = await api.get(path);
    expect(reply.status, reply.text).toBe(200);
    return reply.body;
  };
  const run = async (operation, input = {}, more = {}) => {
    const reply = await api.post("/run", { operation, input, ...more });
    expect(reply.status, reply.text).toBe(200);
    return reply.body.id;
  };
  return { api, read, run, faults, advance, wire: client(url) };
}

test("records are filtered, sorted, paged and counted within their tenant", async () => {
  const { api, read, run } = await openApi();
  const customer = await run("customer.create", { email: "ada@example.com" });
  const ids = await Promise.all(
    Array.from({ length: 27 }, (_, at) => run("order.create", { customer, amount: at + 1, note: `n:${at}` })),
  );
  await run("order.pay", {}, { id: ids[3] });
  const amounts = async (query) =>
    (await read(`/records?resource=order&${query}`)).data.map(({ amount }) => amount);
  expect(await amounts("sort=amount&page=2")).toEqual([26, 27]);
  expect(await amounts("where=amount:lt:6&where=status:ne:paid&sort=-amount")).toEqual([5, 3, 2, 1]);
  expect(await amounts("where=note:contains::26")).toEqual([27]);
  expect(await amounts("where=paid_at:gte:2020-01-01")).toEqual([4]);
  expect((await read("/counts")).order).toMatchObject({
    total: 27,
    states: { status: { pending: 26, paid: 1 } },
  });
  expect((await read("/timers")).hasMore).toBe(true);

  expect(await amounts("tenant=other")).toEqual([]);
  for (const path of ["/events?", "/timers?", "/keys?", `/history?resource=order&id=${ids[0]}&`])
    expect((await read(`${path}tenant=other`)).data).toEqual([]);
  expectError(await api.post("/run?tenant=other", { operation: "order.pay", id: ids[0] }), 404, "not_found");
  expectError(
    await api.post("/keys/revoke?tenant=other", { id: (await read("/keys")).data[0].id }),
    404,
    "not_found",
  );
  await api.post("/run?tenant=acme", { operation: "customer.create", input: { email: "a@example.com" } });
  expect((await read("/tenants")).data.map(({ id }) => id)).toEqual(["acme", "default"]);
});

test("the spec's rules hold, and what only effects may write is not offered", async () => {
  const { api, read, run } = await openApi();
  const id = await run("order.create", {
    customer: await run("customer.create", { email: "a@example.com" }),
    amount: 5,
  });
  const early = await api.post("/run", { operation: "refund.create", input: { order: id, amount: 1 } });
  expect(early.body).toMatchObject({ code: "order_not_paid", detail: "Only a paid order can be refunded." });
  await run("order.update", { amount: 6 }, { id, revision: 1 });
  expectError(
    await api.post("/run", { operation: "order.pay", id, revision: 1 }),
    409,
    "precondition_failed",
  );
  await run("order.pay", {}, { id });
  expect((await read(`/record?resource=order&id=${id}`)).actions).toEqual([
    { operation: "order.update", blocked: "It requires: self.status == 'pending'" },
    { operation: "order.pay", blocked: "Its status must be pending." },
    { operation: "order.ship" },
    { operation: "order.cancel", blocked: "Its status must be pending." },
  ]);
  const refund = await run("refund.create", { order: id, amount: 1 });
  expectError(await api.post("/run", { operation: "refund.delete", id: refund }), 404, "not_found");
});

test("an operation runs on behalf of a subject, and history still names the system", async () => {
  const { read, run } = await openApi(example("expenses"));
  await run("employee.create", { id: "ada", name: "Ada", email: "ada@example.com" });
  const id = await run(
    "claim.create",
    { purpose: "Trip", lines: [{ what: "Train", amount: "12.50" }] },
    { subject: "ada" },
  );
  expect((await read(`/record?resource=claim&id=${id}`)).values).toMatchObject({
    submitter: "ada",
    total: "12.50",
  });
  expect(await read(`/history?resource=claim&id=${id}`)).toMatchObject({
    data: [{ operation: "claim.create", actor: "$system" }],
  });
  const [{ request }] = (await read(`/history?resource=claim&id=${id}`)).data;
  expect((await read(`/trace?q=${request}`)).data).toMatchObject([{ resource: "claim", id }]);
  const { operations } = (await read("/spec")).resources.find(({ name }) => name === "claim");
  expect(operations.filter(({ subject }) => subject).map(({ name, subject }) => [name, subject])).toEqual([
    ["create", { required: true, to: "employee" }],
    ["approve", { required: false }],
    ["reject", { required: false }],
  ]);
});

test.for([true, false])("no secret is shown or searchable, with history: %s", async (history) => {
  const { api, read, run } = await openApi(`
ninefold: 1
auth: none
resources:
  login:
    history: ${history}
    fields:
      name: { type: string }
      password: { type: string, writeOnly: true }
      code: { type: string, shownOnce: true }
      card: { type: object, fields: { last: { type: string }, number: { type: string, writeOnly: true } } }
events: { types: { login.changed: [login.create, login.update] } }
`);
  const input = { name: "a", password: "SECRET1", code: "SECRET2", card: { last: "42", number: "SECRET3" } };
  const { id, shownOnce } = (await api.post("/run", { operation: "login.create", input })).body;
  expect(shownOnce).toEqual({ code: "SECRET2" });
  const changed = await api.post("/run", {
    operation: "login.update",
    id,
    input: { password: "SECRET4", card: { last: "43" } },
  });
  const views = [
    "/records?resource=login",
    `/record?resource=login&id=${id}`,
    `/${history ? "history" : "events"}?resource=login&id=${id}`,
    `/event?id=${(await read("/events")).data[0].id}`,
  ];
  for (const path of views) {
    const text = JSON.stringify(await read(path));
    expect(text).toMatch(/"last\\?": ?\\?"43/);
    expect(text + changed.text).not.toContain("SECRET");
  }
  expect((await api.get("/records.csv?resource=login")).text).toMatch(/^(?![^]*SECRET)[^]*""43""/);
  expect((await read("/records?resource=login&q=SECRET")).data).toEqual([]);
  for (const query of ["sort=card", "where=password:contains:S", "where=card:contains:S", "sort=code"])
    expectError(await api.get(`/records?resource=login&${query}`), 400, "malformed_request");
  for (const resource of ["$event", "login_history"])
    expectError(await api.get(`/records?resource=${resource}`), 404, "not_found");
  await run("login.delete", {}, { id });
});

test("times are RFC 3339 whatever the wire has, and a parked timer is retried", async () => {
  const { api, read, run, advance, wire } = await openApi(`
ninefold: 1
auth: none
endpoints: { time: { input: unix, output: unix } }
resources:
  job: { fields: { parts: { type: integer, required: true }, share: { type: integer }, since: { type: timestamp } } }
states:
  job:
    status:
      values: [waiting, done]
      initial: waiting
      transitions: { finish: { from: waiting, to: done, after: 1m, set: { share: =10 / self.parts } } }
`);
  const since = "2030-01-31T09:30:00.000Z";
  const id = await run("job.create", { parts: 0, since });
  expect((await wire.get(`/jobs/${id}`)).body.since).toBe(Date.parse(since) / 1000);
  await advance("1d");
  const timer = { resource: "job", record: id, transition: "finish" };
  expect((await read("/timers?parked")).data).toMatchObject([{ ...timer, parked: true }]);
  expectError(await api.post("/timers/retry", timer), 409, "invalid_state");
  await run("job.update", { parts: 2 }, { id });
  expect((await api.post("/timers/retry", timer)).status).toBe(200);
  expect((await read(`/record?resource=job&id=${id}`)).values).toMatchObject({
    status: "done",
    share: 5,
    since,
  });
  expect((await read("/timers?parked")).data).toEqual([]);
});

test("an edit of what only the console shows is stored, though clients would see no change", async () => {
  const { read, run } = await openApi(`
ninefold: 1
auth: none
resources:
  box:
    fields:
      at: { type: timestamp }
      list: { type: array, items: { type: object, fields: { name: { type: string }, flag: { type: string, hidden: true } } } }
endpoints: { time: { input: rfc3339, output: rfc3339-seconds } }`);
  const id = await run("box.create", { at: "2030-01-01T00:00:00.750Z", list: [{ name: "a", flag: "x" }] });
  const edit = { at: "2030-01-01T00:00:00.000Z", list: [{ name: "a" }] };
  await run("box.update", edit, { id });
  const { at, list } = (await read(`/record?resource=box&id=${id}`)).values;
  expect({ at, list }).toEqual(edit);
});

test("bad input is refused, and is never a fault", async () => {
  const { api, faults } = await openApi();
  const lists = [
    "where=",
    "where=amount:eq:x",
    "where=amount:contains:1",
    "where=note:eq:%00",
    "page=0",
    "sort=__proto__",
    "where=created_at:eq:2030-02-31",
    `q=${"a".repeat(301)}`,
    "where=amount:gt:1&".repeat(21),
    "tenant=$x",
  ];
  const replies = await Promise.all([
    ...lists.map((query) => api.get(`/records?resource=order&${query}`)),
    ...["/constructor", "/record", "/record?resource=order&id=%ff", "/events?type=%00"].map((path) =>
      api.get(path),
    ),
    ...[
      "{",
      "[]",
      { operation: "order.pay" },
      { operation: "order.pay", id: "\0" },
      { operation: "order.list" },
    ].map((body) => api.post("/run", body)),
    ...[{ roles: ["none"] }, { expires: "0s" }, { subject: "$system" }].map((body) =>
      api.post("/keys", body),
    ),
    api.post("/timers/retry", { resource: "a", record: "b", transition: "c" }),
  ]);
  expect(replies.filter(({ status }) => status < 400 || status >= 500).map(({ text }) => text)).toEqual([]);
  expect(faults()).toEqual([]);
});

test("schedules show with their next runs, and are not offered", async () => {
  const { api, read, run, advance } = await openApi(`ninefold: 1
service: { actions: { tidy: { schedule: { cron: "@yearly" } } } }
resources:
  plan:
    fields: { at: { type: timestamp } }
    actions: { bill: { schedule: { every: 1w, start: =self.at } } }`);
  const id = await run("plan.create", { at: new Date().toISOString() });
  await advance("1s");
  expect((await read("/spec")).schedules).toEqual([
    { operation: "plan.bill", each: "plan", times: "every 1w from self.at, in UTC" },
    { operation: "tidy", each: "tenant", times: "at the cron times @yearly, in UTC" },
  ]);
  const waiting = async () => (await read("/timers")).data.map(({ operation }) => operation).toSorted();
  expect(await waiting()).toEqual(["plan.bill", "tidy"]);
  expect((await api.post("/run", { operation: "tidy", input: {} })).status).toBe(404);
  await run("plan.update", { at: null }, { id });
  expect(await waiting()).toEqual(["tidy"]);
  expect((await read(`/record?resource=plan&id=${id}`)).timers).toEqual([]);
});

test("members, invitations and keys show like records, and nothing of an account does", async () => {
  const { api, read, run, wire, faults } = await openApi(desk({ scheme: "totp: true" }));
  const given = { email: "ann@example.com", password: PASSWORD, roles: ["admin"] };
  const ann = await wire.create("/_sandbox/tenants/default/people", given);
  const key = await wire.with(ann.headers).create("/auth/keys", { name: "Mine" });
  const invitation = await run("$invitation.create", { email: "bob@example.com" });
  await run("$member.update", { roles: ["admin", "agent"] }, { id: ann.id });
  await run("$member.create", { email: ann.email, roles: ["recruiter"] });

  const { resources } = await read("/spec");
  const offered = resources.filter(({ builtIn }) => builtIn).flatMap(({ operations }) => operations);
  expect(offered.map(({ id }) => id).filter((id) => !id.startsWith("$delivery"))).toEqual([
    "$member.create",
    "$member.update",
    "$member.delete",
    "$invitation.create",
    "$invitation.delete",
    "$key.delete",
  ]);
  expect(await read("/counts")).toMatchObject({ $member: { total: 1 }, $key: { total: 1 } });
  for (const [resource, id] of Object.entries({ $member: ann.id, $key: key.id, $invitation: invitation })) {
    const shown = [
      await read(`/records?resource=${resource}`),
      await read(`/record?resource=${resource}&id=${id}`),
    ];
    expect(shown[0].data).toMatchObject([{ id }]);
    expect(JSON.stringify(shown)).not.toMatch(/digest|origin|secret/);
  }
  for (const name of ["account", "session", "token", "factor", "throttle", "tenant"])
    expectError(await api.get(`/records?resource=$${name}`), 404, "not_found");
  for (const operation of ["$account.override", "$session.delete", "$tenant.create", "$key.create"])
    expectError(await api.post("/run", { operation }), 404, "not_found");
  expectError(await api.get("/events?tenant=$accounts"), 400, "malformed_request");
  expect(faults()).toEqual([]);
});

test("files come with a run and leave through a link, and the examples of their routes work", async () => {
  const { api, read, wire, faults } = await openApi(`ninefold: 1
auth: none
resources:
  doc:
    fields:
      body: { type: file, required: true, maxSize: 1kb, accept: text/* }
      inner: { type: file, hidden: true }
`);
  const send = (parts) => api.post("/run?operation=doc.create", formOf({ run: '{"input":{}}', ...parts }));
  const text = (content) => fileOf(content, "a.txt", "text/plain");
  const { id } = (await send({ "/body": text("one"), "/inner": text("two") })).body;
  expect((await read(`/record?resource=doc&id=${id}`)).values.body).toEqual(
    shownAs("one", "a.txt", "text/plain"),
  );
  const link = (field, tenant = "default") =>
    api.post(`/link?tenant=${tenant}`, { resource: "doc", id, field, index: 0 });
  expect((await wire.get((await link("body")).body.link)).text).toBe("one");
  expect((await wire.get((await link("inner")).body.link)).text).toBe("two");
  for (const reply of [await link("none"), await link("id"), await link("body", "other")])
    expectError(reply, 404, "not_found");
  expectError(await send({ "/body": text("x".repeat(2000)) }), 413, "body_too_large");
  expectError(await send({ "/body": text("x"), run: "{" }), 400, "malformed_request");

  const { routes } = await read("/spec");
  for (const [method, path, status] of [
    ["POST", "/docs", 201],
    ["PUT", "/docs/{id}/body", 200],
  ] as const) {
    const { mediaType, body } = routes.find((one) => one.method === method && one.path === path).example;
    const sent = [path.replace("{id}", id), body.replaceAll("\n", "\r\n"), { "content-type": mediaType }];
    expect((await wire[method.toLowerCase()](...sent)).status).toBe(status);
  }
  expect(faults()).toEqual([]);
});

test("records in the trash are not counted or listed as live, and a failing purge can be retried", async () => {
  const { api, read, run, advance } = await openApi(`
ninefold: 1
auth: none
resources:
  shelf: { trash: 1d }
  book: { trash: 7d, fields: { shelf: { type: ref, to: shelf } } }
`);
  const shelf = await run("shelf.create");
  const book = await run("book.create", { shelf });
  await run("book.delete", {}, { id: book });
  await run("shelf.delete", {}, { id: shelf });
  const books = `/records?resource=book&where=shelf:eq:${shelf}`;
  expect((await read("/counts")).book.total).toBe(0);
  expect((await read(books)).data).toEqual([]);
  expect((await read(`${books}&trashed`)).data).toMatchObject([{ id: book }]);
  expectError(await api.post("/run", { operation: "book.update", id: book }), 404, "not_found");

  await advance("1d");
  const chore = { name: "$purge", words: "Purge from the trash" };
  expect((await read("/timers?parked")).data).toMatchObject([{ chore, resource: "shelf", record: shelf }]);
  expect((await read(`/record?resource=shelf&id=${shelf}`)).timers).toMatchObject([{ chore }]);
  const timer = { resource: "$purge", record: shelf, transition: "shelf" };
  expectError(await api.post("/timers/retry", timer), 409, "invalid_state");
  await run("book.purge", {}, { id: book });
  expect((await api.post("/timers/retry", timer)).status).toBe(200);
  expect((await read("/records?resource=shelf&trashed")).data).toEqual([]);
});

test("a record's events are found where the log is out of order, and are not those of a like id", async () => {
  const { read, run, advance, api } = await openApi(`ninefold: 1
auth: none
resources:
  job: { id: { kind: counter }, fields: { parts: { type: integer, required: true }, share: { type: integer }, about: { type: json } } }
states:
  job:
    status: { values: [waiting, done], initial: waiting, transitions: { finish: { from: waiting, to: done, after: 1m, set: { share: =10 / self.parts } } } }
events: { types: { made: job.create, finished: job.finish } }
`);
  const id = await run("job.create", { parts: 0 });
  for (let count = 0; count < 10; count++) {
    await run("job.create", { parts: 1, about: { id: 1 } });
    if (count % 4 === 0) await advance("1d");
  }
  const types = async () => (await read(`/events?resource=job&id=${id}`)).data.map(({ type }) => type);
  expect(await types()).toEqual(["made"]);
  await run("job.update", { parts: 1 }, { id });
  await advance("1d");
  await run("job.create", { parts: 1 });
  // Its event has the time at which it was due, days before those that precede it.
  await api.post("/timers/retry", { resource: "job", record: id, transition: "finish" });
  expect(await types()).toEqual(["finished", "made"]);
});

test("times are filtered by the day or second, text in any case, and any stored field sorts", async () => {
  const { api, read, run } = await openApi(`ninefold: 1
auth: none
resources:
  note:
    fields:
      name: { type: string }
      at: { type: timestamp }
      tags: { type: array, items: { type: string } }
      size: { type: int64 }
      twice: { type: string, computed: "=self.name + self.name" }
`);
  await run("note.create", {
    name: "Élodie",
    at: "2030-01-31T09:30:15.500Z",
    tags: ["b"],
    size: "-9007199254740993",
  });
  await run("note.create", { name: "=ADA", at: "2030-02-01T00:00:00Z", tags: ["a", "c-d"] });
  const names = async (query) =>
    (await read(`/records?resource=note&${encodeURI(query)}`)).data.map(({ name }) => name);
  for (const test of [
    "eq:2030-01-31",
    "lte:2030-01-31",
    "eq:2030-01-31 09:30:15",
    "eq:2030-01-31T08:30-01:00",
  ])
    expect(await names(`where=at:${test}`)).toEqual(["Élodie"]);
  for (const test of [
    "at:gt:2030-01-31",
    "at:ne:2030-01-31",
    "name:eq:=ada",
    "name:ne:ÉLODIE",
    "tags:has:c-d",
  ])
    expect(await names(`where=${test}`)).toEqual(["=ADA"]);
  expect([await names("q=élod"), await names("q=%"), await names("where=name:eq:ada")]).toEqual([
    ["Élodie"],
    [],
    [],
  ]);
  expect([await names("q=-9007199254740993"), await names("q=c-")]).toEqual([["Élodie"], ["=ADA"]]);
  expect(await names("sort=-tags")).toEqual(["Élodie", "=ADA"]);
  const { text } = await api.get("/records.csv?resource=note&sort=tags&column=twice&column=size");
  expect(text.replaceAll(/^\w+,/gm, "").split("\r\n").slice(1)).toEqual([
    ",'=ADA=ADA",
    "-9007199254740993,ÉlodieÉlodie",
    "",
  ]);
});
