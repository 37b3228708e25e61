import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Unavailable } from "../../src/core/model/errors.js";
import { client, expectError, expectViolations } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { ROOT, scratchFile } from "../support/files.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { createKey, ninefold, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const SPEC = `
ninefold: 1
service:
  name: scripts
  code: { file: ${JSON.stringify(join(ROOT, "test/fixtures/actions/code.ts"))} }
  actions:
    do: { input: &script { script: { type: string, required: true } }, code: alone, returns: { type: json, required: false } }
    count: { input: *script, code: alone, returns: { type: integer, minimum: 0 } }
    hurry: { input: *script, code: hasty, timeout: 1s }
resources:
  account:
    history: true
    fields:
      balance: { type: integer, required: true, default: 0, minimum: 0 }
      double: { type: integer, computed: =self.balance * 2 }
      pin: { type: string, writeOnly: true }
      risk: { type: integer, default: 1, read: ="admin" in caller.roles }
      due: { type: timestamp }
    actions:
      do: { input: *script, require: [{ that: =self.balance < 100, else: too_rich }], code: onRecord }
  entry:
    fields: { account: { type: ref, to: account }, text: { type: string } }
    actions: { decline: { set: { text: declined }, failAfter: [{ when: =true, error: too_rich }] } }
endpoints:
  time: { input: unix, output: unix }
events:
  types: { account.done: account.do }
errors:
  codes: { too_rich: { status: 402 } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  public: { operations: [count], tenant: acme }
  allow: { "*": true, account.delete: false, $event.list: ="admin" in caller.roles }
`;

/** `values` are what the function reads from around it. */
const script = (code, values = {}) => ({
  script: `(({ ${Object.keys(values).join()} }) => ${String(code)})(${JSON.stringify(values)})`,
});

/** A service that holds each request until `open` is called. */
async function gate() {
  const held: any[] = [];
  let isOpen = false;
  const server = createServer((_, response) => (held.push(response), isOpen && response.end()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const open = () => ((isOpen = true), held.forEach((response) => response.end()));
  const reached = (count = 1) => expect.poll(() => held.length).toBe(count);
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, open, reached };
}

test("the manual's action charges another service once, and settles in one commit", async () => {
  const bank = await receiver((request, response) => {
    response.writeHead(request.body.includes("bad") ? 402 : 200).end('{"id":"ch_1"}');
    return undefined;
  });
  vi.stubEnv("BANK_URL", new URL(bank.url).origin);
  const file = join(ROOT, "docs/reference/code.md");
  const spec = readFileSync(file, "utf8")
    .split(/^(?=```yaml\nninefold:)/m)
    .find((part) => part.includes("billing.ts }"));
  const { api } = await serve(spec!, { file });
  const path = `/invoices/${(await api.create("/invoices", { amount: 5 })).id}`;
  const declined = await api.post(`${path}/collect`, { card: "bad" });
  expectError(declined, 402, "not_charged");
  expect(declined.body).toMatchObject({ detail: "The card was declined.", errors: [{ pointer: "/card" }] });
  const collect = (key) => api.post(`${path}/collect`, { card: "good" }, { "idempotency-key": key });
  const paid = await collect("a");
  expect(paid.body).toMatchObject({ charge: "ch_1" });
  expect((await collect("a")).body).toEqual(paid.body);
  expectError(await collect("b"), 409, "invalid_state");
  expect([bank.requests.length, (await api.get(path)).body.status]).toEqual([2, "paid"]);
});

test("code runs operations as the caller or the system, and sees what each may", async () => {
  const { api, anonymous } = await serve(SPEC);
  const { id } = await api.create("/accounts", { balance: 2, pin: "1234" });
  const look = async (_, { run, system }) => {
    await run("account.update", { id, input: { due: new Date(60_000) } });
    const refused = await run("account.delete", { id }).catch(({ code }) => code);
    return [
      await run("account.list", { input: { balance: 2 } }),
      await system.run("account.get", { id }),
      refused,
    ];
  };
  const [[seen], whole, refused] = (await api.post("/do", script(look, { id }))).body;
  expect(seen).toMatchObject({ id, double: 4, due: "1970-01-01T00:01:00.000Z" });
  expect([seen.pin, seen.risk, whole.pin, whole.risk, refused]).toEqual([
    undefined,
    undefined,
    "1234",
    1,
    "forbidden",
  ]);
  expect((await api.get(`/accounts/${id}`)).body.due).toBe(60);
  expectError(
    await anonymous.post(
      "/count",
      script((_, { run }) => run("entry.create")),
    ),
    403,
    "forbidden",
  );
  expect(await api.all("/entries")).toEqual([]);
  const nested = (_, { run }) => run("count", { input: { script: "() => 7" } });
  expect((await api.post("/do", script(nested))).body).toBe(7);
});

test("as the caller, code finds nothing hidden in a history, an event or a filter", async () => {
  const { api, as } = await serve(
    SPEC.replace('$event.list: ="admin" in caller.roles', '$event.list: =caller.id == "ann"').replace(
      "account.done: account.do",
      "account.done: account.update",
    ),
  );
  const { id } = await api.create("/accounts", { pin: "1234" });
  await api.patch(`/accounts/${id}`, { risk: 731_000, balance: 5 });
  const copies = script(async (_, { run }) => [await run("account_history.list"), await run("$event.list")]);
  const [entries, events] = (await (await as({ subject: "ann" })).post("/do", copies)).body;
  expect(entries.map(({ changes }) => Object.keys(changes))).toEqual([["balance", "pin"], ["balance"]]);
  expect(events).toMatchObject([{ data: { balance: 5 } }]);
  expect(JSON.stringify(events)).not.toContain("risk");
  const [whole, [event]] = (await (await as({ subject: "ann", roles: ["admin"] })).post("/do", copies)).body;
  expect([whole[1].changes.risk.to, event.data.risk]).toEqual([731_000, 731_000]);

  const guess = (_, { run, system }) =>
    Promise.all(
      [run, system.run].map((one) =>
        one("account.list", { input: { pin: "1234" } }).then(
          ({ length }) => length,
          ({ code }) => code,
        ),
      ),
    );
  expect((await api.post("/do", script(guess))).body).toEqual(["forbidden", 1]);
});

test("a failAfter stands where its operation runs alone, and undoes a commit", async () => {
  const { api } = await serve(SPEC);
  const { id } = await api.create("/entries");
  const both = (_, { commit }) =>
    commit([{ operation: "entry.decline", id }, { operation: "account.create" }]);
  expectError(await api.post("/do", script(both, { id })), 402, "too_rich");
  expect([(await api.get(`/entries/${id}`)).body.text, await api.all("/accounts")]).toEqual([null, []]);
  expectError(
    await api.post(
      "/do",
      script((_, { run }) => run("entry.decline", { id }), { id }),
    ),
    402,
    "too_rich",
  );
  expect((await api.get(`/entries/${id}`)).body.text).toBe("declined");
});

test("a database that is away midway is no fault of the code", async () => {
  const [{ api, service, faults }, { url, open, reached }] = [await serve(SPEC), await gate()];
  const body = script(async (_, { run }) => (await fetch(url), run("entry.create")), { url });
  const send = () => api.post("/do", body, { "idempotency-key": "k" });
  const first = send();
  await reached();
  vi.spyOn(service.engine, "commit").mockRejectedValueOnce(new Unavailable("It is away."));
  open();
  expectError(await first, 503, "unavailable");
  expect([(await send()).status, (await api.all("/entries")).length, faults()]).toEqual([200, 1, []]);
});

test("a thread runs the code that the service started with", async () => {
  const file = scratchFile("code.ts", "export const version = (): number => 1;");
  const { api } = await serve(`ninefold: 1
auth: none
service:
  code: { file: ${JSON.stringify(file)} }
  actions: { version: { code: version, returns: { type: integer } } }`);
  writeFileSync(file, "export const version = (): number => 2;");
  expect((await api.post("/version")).body).toBe(1);
});

test("a commit holds all of its steps or none, and later ones can name earlier records", async () => {
  const { api } = await serve(SPEC);
  const open = (balance) =>
    script(
      (_, { commit, idOf }) =>
        commit([
          { operation: "account.create" },
          { operation: "entry.create", input: { account: idOf(0) } },
          { operation: "account.update", id: idOf(0), input: { balance } },
        ]),
      { balance },
    );
  expectViolations(await api.post("/do", open(-1)), " minimum");
  expect([await api.all("/accounts"), await api.all("/entries")]).toEqual([[], []]);
  const [account, entry, updated] = (await api.post("/do", open(5))).body;
  expect([entry.account, updated.id, updated.balance]).toEqual([account.id, account.id, 5]);
});

test("code on a record holds no lock, and can insist that the record is unchanged", async () => {
  const [{ api, as }, { url, open, reached }] = [await serve(SPEC), await gate()];
  const path = `/accounts/${(await api.create("/accounts", { balance: 1 })).id}`;
  const add = script(
    async ({ self }, { run }) => {
      await fetch(url);
      await run("account.update", { id: self.id, input: { balance: self.balance + 90 }, unchanged: true });
    },
    { url },
  );
  const first = api.post(`${path}/do`, add);
  await reached();
  expect((await api.patch(path, { balance: 10 })).status).toBe(200);
  open();
  expectError(await first, 412, "precondition_failed");
  expect((await api.post(`${path}/do`, add)).body.balance).toBe(100);
  expectError(await api.post(`${path}/do`, add), 402, "too_rich");
  await reached(2);
  const events = await (await as({ roles: ["admin"] })).all("/events");
  expect(events).toMatchObject([{ type: "account.done", data: { balance: 100 } }]);
  expect(
    (await api.all(`${path}/history`)).filter(({ operation }) => operation === "account.do"),
  ).toHaveLength(1);
});

test("a wrong result, an unknown error and a failure are the author's faults", async () => {
  const { api, faults } = await serve(SPEC);
  const wrong = [
    () => -1,
    () => undefined,
    (_, { refuse }) => Promise.reject(refuse("nonsense")),
    (_, { run }) => run("entry.make"),
    (_, { commit }) => commit([{ operation: "entry.list" }]),
    (_, { run }) => (void run("entry.get", { id: "forgotten" }), 1),
  ];
  for (const code of wrong) expectError(await api.post("/count", script(code)), 500, "internal");
  expect(faults()).toEqual(
    [
      "its result must be at least 0",
      "its result must be an integer",
      '"nonsense", which is no error',
      'no operation "entry.make"',
      "cannot be a step",
      "entry.get was refused",
    ].map((text) => expect.stringContaining(text)),
  );
});

test("a loop, an exit and a hang harm no other run", async () => {
  const [{ api, faults }, { url, open, reached }] = [await serve(SPEC), await gate()];
  const bystander = api.post(
    "/do",
    script(async () => (await fetch(url), "fine"), { url }),
  );
  await reached();
  const [loop, hang, exit] = await Promise.all([
    api.post("/hurry", { script: "() => { for (;;); }" }),
    api.post(
      "/hurry",
      script(() => new Promise(() => undefined)),
    ),
    api.post(
      "/do",
      script(() => process.exit(3)),
    ),
  ]);
  for (const reply of [loop, hang]) expectError(reply, 503, "timeout");
  expectError(exit, 500, "internal");
  expect(faults()).toHaveLength(3);
  open();
  expect((await bystander).body).toBe("fine");
  expect(
    (
      await api.post(
        "/hurry",
        script(() => 1),
      )
    ).status,
  ).toBe(204);
});

test("one tenant's waiting runs are bounded, and leave room for another's", async () => {
  const [{ api, as }, { url, open, reached }] = [await serve(SPEC), await gate()];
  const wait = script(async () => (await fetch(url)).status, { url });
  const replies = times(256, () => api.post("/do", wait));
  await reached(256);
  expectError(await api.post("/do", wait), 503, "unavailable");
  expect(
    (
      await (
        await as({ tenant: "other" })
      ).post(
        "/count",
        script(() => 1),
      )
    ).body,
  ).toBe(1);
  open();
  expect(tally(await replies)).toEqual({ 200: 256 });
});

test("a key lets one run through, and a second attempt passes over the first's commits", async () => {
  const [{ api }, { url, open, reached }] = [await serveNodes(SPEC), await gate()];
  const body = script(
    async ({ key }, { run }) => {
      const made = [
        await run("entry.create", { input: { text: key } }),
        await run("entry.create", { input: { text: key } }),
      ];
      await fetch(url);
      if ((await run("account.list")).length === 0) throw new Error("Not yet.");
      return made.map(({ id }) => id);
    },
    { url },
  );
  const send = (sent = body) => api.post("/do", sent, { "idempotency-key": "k" });
  const first = send();
  await reached();
  expectError(await send(), 409, "idempotency_in_progress");
  open();
  expectError(await first, 500, "internal");
  expectError(await send(script(() => 1)), 422, "idempotency_mismatch");
  await api.create("/accounts");
  const second = await send();
  expect((await api.all("/entries")).map(({ id }): string => id).toSorted()).toEqual(second.body.toSorted());
  expect([(await send()).body, second.body.length]).toEqual([second.body, 2]);
  await reached(2);

  const other = (code) => api.post("/count", script(code), { "idempotency-key": "l" });
  expectError(await other((_, { refuse }) => Promise.reject(refuse("too_rich"))), 402, "too_rich");
  expect((await other(() => 1)).body).toBe(1);
});

test("a second attempt sees what the first saw, though that has changed its own record", async () => {
  const { api } = await serve(SPEC);
  const path = `/accounts/${(await api.create("/accounts", { balance: 50 })).id}`;
  const body = script(async ({ self: { id, balance } }, { run }) => {
    await run("account.update", { id, input: { balance: balance + 50 } });
    const fresh = await run("account.get", { id });
    await run("account.update", { id, input: { balance: fresh.balance + 1 }, unchanged: true });
    if ((await run("entry.list")).length === 0) throw new Error("Not yet.");
  });
  const send = () => api.post(`${path}/do`, body, { "idempotency-key": "k" });
  expectError(await send(), 500, "internal");
  await api.create("/entries");
  expect((await send()).body.balance).toBe(101);
});

test("after a kill midway, the same key finishes the work without doing it twice", async () => {
  const [spec, db, { url, open, reached }] = [
    scratchFile("service.yaml", SPEC),
    await freshDatabase(),
    await gate(),
  ];
  const headers = {
    authorization: `Bearer ${await createKey(spec, db, "--tenant", "acme")}`,
    "idempotency-key": "k",
  };
  const body = script(
    async (_, { run }) => {
      await run("entry.create", { input: { text: "before" } });
      await fetch(url);
      await run("entry.create", { input: { text: "after" } });
    },
    { url },
  );
  const doomed = await startServer(["serve", spec, "--db", db]);
  const lost = client(doomed.url, headers)
    .post("/do", body)
    .catch(() => "lost");
  await reached();
  doomed.child.kill("SIGKILL");
  expect([await lost, await doomed.ended]).toContain("lost");
  open();
  const api = client((await serve(SPEC, { db })).url, headers);
  expectError(await api.post("/do", body), 409, "idempotency_in_progress");
  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 36_000);
  expect((await api.post("/do", body)).status).toBe(200);
  expect((await api.all("/entries")).map(({ text }): string => text).toSorted()).toEqual(["after", "before"]);

  const input = JSON.stringify(script(({ caller }) => caller.id));
  const ran = await ninefold(["run", spec, "do", "--db", db, "--tenant", "acme", "--input", input]);
  expect(ran.stdout.trim()).toBe('"$system"');
});

test.each([
  ["{ code: alone, effects: [] }", '"effects" cannot go with "code"'],
  ["{ code: alone, returns: { type: integer, computed: 1 } }", "The code gives this result"],
  ["{ code: absent }", 'exports no function "absent"'],
  ["{ timeout: 1s }", '"timeout" goes with "code"'],
  ["{ effects: [{ action: hurry, input: { script: a } }] }", "cannot run inside a commit"],
])("the action %s is a mistake", (action, message) => {
  const spec = SPEC.replace("resources:", `    go: ${action}\nresources:`);
  expect(mistakesOf(spec)).toEqual([expect.stringContaining(message)]);
});
