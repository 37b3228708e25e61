import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { desk } from "../support/accounts.js";
import { inProcess } from "../support/command.js";
import { example, examplePath, ROOT, scratch, scratchFile } from "../support/files.js";
import { project } from "../support/project.js";
import { receiver } from "../support/receiver.js";

const ORDERS = examplePath("orders");
const SETUP = `setup:
  - { run: customer.create, input: { email: a@example.com }, as: ada }
  - { run: order.create, input: { customer: =ada.id, amount: 5, tags: [a, b] }, as: order }
`;

const onOrders = (text, ...flags) => inProcess(["test", ORDERS, scratchFile("own.yaml", text), ...flags]);
const beside = (spec, scenarios, more = {}) =>
  inProcess(["test", project({ "service.yaml": spec, "scenarios/all.yaml": scenarios, ...more })]);

async function expectPass(running) {
  const { code, stdout, stderr } = await running;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

test("the manual's scenario file works", async () => {
  const [, text] = /```yml\n(.*?)```/s.exec(
    readFileSync(join(ROOT, "docs/guides/testing-a-spec.md"), "utf8"),
  )!;
  expect(
    await expectPass(inProcess(["test", examplePath("orders"), scratchFile("page.yaml", text)])),
  ).toContain("  ok ");
});

test("a failure shows its line and both values, stops its scenario alone, and goes to JUnit as text", async () => {
  const junit = join(scratch(), "reports", "junit.xml");
  const { code, stdout } = await onOrders(
    `${SETUP}scenarios:
  'Wrong <values> & "more"':
    - run: order.get
      id: =order.id
      expect:
        body: { amount: 6, tags: [a], note: x, currency: usd }
    - { run: order.cancel, id: =order.id, expect: { status: 418 } }
  Refused: [{ run: order.ship, id: =order.id, input: { tracking: T } }]
  Taken: [{ run: order.pay, id: =order.id, expect: { error: invalid_state } }]
  Condition: [{ run: order.list, expect: { that: ["=size(got.body.data) == 1", =got.status == 7] } }]
  Misspelt: [{ run: order.get, id: =order.idd }]
  Absent: [{ event: order.paid }]
  Twice: [{ event: order.created }, { event: order.created }]
  Unwanted: [{ event: order.created, times: 0 }]
  Different: [{ event: order.created, expect: { record: { amount: 9 } } }]
  Blind: [{ event: order.created, times: 0, expect: { record: { amont: 5 } } }]
  Blinder: [{ event: order.created, times: 0, expect: { that: =got.recrd.amount == 5 } }]
  Backwards: [{ advance: 2001-01-01 }]
  Fine: [{ run: order.list, expect: { body: { data: [{ amount: 5, tags: [a, b] }] } } }]
`,
    "--junit",
    junit,
  );
  expect(code).toBe(1);
  const said = stdout
    .replace(/^ +(\d+ )?\|.*\n/gm, "")
    .replace(/\S*own.yaml/g, "")
    .replace(/\s+/g, " ");
  for (const part of [
    ":9:25 body.amount expected: 6 got: 5 ",
    ':9:28 body.tags expected: 1 item: ["a"] got: 2 items: ["a","b"] ',
    ':9:45 body.note expected: "x" got: null FAIL',
    "It was refused. expected: a success got: 403 forbidden",
    "error expected: invalid_state got: 200",
    "=got.status == 7 expected: true got: false",
    "=order.idd has no value.",
    'event "order.paid" expected: 1 got: 0, but ["order.created"]',
    'event "order.created" expected: 1 got: 0 FAIL',
    'event "order.created" expected: 0 got: 1',
    "record.amount expected: 9 got: 5",
    "record.amont expected: 5 got: nothing",
    "=got.recrd.amount == 5 expected: true got: No such key: recrd",
    'to "2001-01-01". ok Fine',
    "13 scenarios: 1 passed, 12 failed.",
  ])
    expect(said).toContain(part);
  expect(said).not.toContain("418");
  const xml = readFileSync(junit, "utf8");
  expect(xml).toMatch(/<testsuites name="orders" tests="13" failures="12" skipped="0"/);
  expect(xml).toContain('<testcase name="Wrong &#60;values&#62; &#38; &#34;more&#34;"');
  expect(xml.match(/<failure /g)).toHaveLength(12);
});

test("it lists what no scenario reached, each at its line", async () => {
  const stdout = await expectPass(
    onOrders(`${SETUP}scenarios:
  one:
    - { run: refund.create, input: { order: =order.id, amount: 1 }, expect: { error: order_not_paid } }
    - advance: 1h
`),
  );
  const lines = example("orders").split("\n");
  const missed = Array.from(stdout.matchAll(/service.yaml:(\d+):\d+: (.*)/g), ([, line, name]) => [
    name,
    lines[Number(line) - 1].trim().slice(0, 22),
  ]);
  expect(stdout).toContain("Reached 1 of 4 transitions, 1 of 4 rules, 1 of 2 errors.");
  expect(missed).toEqual([
    ["transition order.pay", "pay:"],
    ["transition order.ship", "ship:"],
    ["transition order.cancel", "cancel: { from: pendin"],
    ["require of order.update", "- that: =self.status ="],
    ["allow of order.ship", "order.ship: ='warehous"],
    ["require of refund.create", "- that: =self.order.re"],
    ["error refund_too_large", "refund_too_large: { st"],
  ]);
});

test("a wrong file gets every mistake at its place, and nothing runs", async () => {
  const mistakes = [
    ["{ run: order.creat }", "order.creat", 'Did you mean "order.create"?'],
    ["{ run: order.pay }", "order.pay", "needs a value for id"],
    ["{ run: order.list, id: 1 }", "id", "no parameter left"],
    ["{ run: order.get, params: { idd: 1 } }", "idd", 'Did you mean "id"?'],
    ["{ run: order.list, caller: bobb }", "bobb", 'Did you mean "bob"?'],
    ["{ run: order.list, version: v9 }", "v9", "no version"],
    ["{ run: order.list, input: { a: 1 } }", "input", 'Write "query"'],
    ["{ run: order.list, headers: { a b: 1 } }", "a b", "header name"],
    ["{ run: order.list, expcet: {} }", "expcet", 'Did you mean "expect"?'],
    ["{ run: order.list, expect: { amount: 1 } }", "amount", 'go under "body"'],
    ["{ run: order.list, expect: { status: paid } }", "paid", 'goes under "body"'],
    ["{ run: order.list, expect: { error: forbiden } }", "forbiden", 'Did you mean "forbidden"?'],
    ["{ run: order.list, expect: { that: yes } }", "yes", 'starts with "="'],
    ["{ run: order.list, as: now }", "now", "Choose another name"],
    ["{ run: order.list, times: 1 }", "times", 'does not go with "run"'],
    ["{ run: order.list, advance: 1h }", "advance", "only one of"],
    ["{ run: order.create, input: { amont: 1 } }", "amont", 'Did you mean "amount"?'],
    ["{ run: order.get, id: =later.id }", "later", "later"],
    ["{ run: order.expire, id: x, caller: bob }", "bob", "only $system"],
    ["{ run: order.expire }", "order.expire", "needs the id"],
    ["{ run: order.expire, id: x, query: {} }", "query", "sends no request"],
    ["{ request: /v1/orders }", "/v1", "a method and a path"],
    ["{ request: POST /nowhere, input: {} }", "input", 'Write "body"'],
    ["{ request: POST /v1/orders, input: {}, body: {} }", "body", "not both"],
    ["{ advance: 3 days }", "3 days", "such as 30m"],
    ["{ webhook: order.payed }", "order.payed", 'Did you mean "order.paid"?'],
    ["{ webhook: order.paid, expect: { status: any } }", "any", "an HTTP status."],
    ["{ run: order.list, expect: { that: [] } }", "that", "must not be empty"],
    ["{ as: later }", "{", "needs one of"],
  ];
  const lines = [
    ["now: soon", "soon", "must be a date"],
    ["callers: { bob: { roles: [warehous] },", "warehous", 'Did you mean "warehouse"?'],
    ["  eve: { scheme: kye },", "kye", "no scheme"],
    ["  ida: { claims: { a: =1 } },", "=1", "no expressions"],
    ["  mal: { profile: {} } }", "profile", "Only a person"],
    ["properties: { a: { that: '=stored.order.all(o, o.amont > 0)' },", "amont", 'Did you mean "amount"?'],
    ["  b: { that: =size(stored.order) } }", "=size", "true or false"],
    ["scenarios:\n  one:"],
    ...mistakes.map(([step, ...rest]) => [`  - ${step}`, ...rest]),
  ];
  const text = lines.map(([line]) => line).join("\n");
  const { code, stdout, stderr } = await onOrders(text);
  expect([code, stdout]).toEqual([1, ""]);
  const found = Array.from(
    stderr.matchAll(/own.yaml:(\d+):(\d+): error: (.*)/g),
    ([, line, column, message]) => [
      text.split("\n")[Number(line) - 1],
      text.split("\n")[Number(line) - 1].slice(Number(column) - 1),
      message,
    ],
  );
  const starting = (start) => expect.toSatisfy((rest) => rest.startsWith(start));
  expect(found).toEqual(
    lines
      .filter(([, at]) => at)
      .map(([line, at, words]) => [line, starting(at), expect.stringContaining(words)]),
  );
});

test.each([
  ["a list", "- run: order.list", "A scenario file is a mapping"],
  ["a spec", example("library"), "This is a spec"],
  ["no scenario", "callers: { a: {} }", "There is no scenario to run"],
])("a file with %s says so", async (_, text, words) => {
  expect(await onOrders(text)).toMatchObject({ code: 1, stderr: expect.stringContaining(words) });
});

test("no webhook leaves, a failing one is tried again as the clock moves, and a header can be used later", async () => {
  const outside = await receiver();
  await expectPass(
    onOrders(`${SETUP}scenarios:
  retries:
    - { run: $webhook.create, input: { url: "=inbox + '?status=503'", events: [order.paid] } }
    - { run: $webhook.create, input: { url: "${outside.url}", events: [order.paid] } }
    - { run: order.update, id: =order.id, input: { note: ==1 }, expect: { body: { note: ==1 } } }
    - { run: order.pay, id: =order.id, headers: { If-Match: =got.headers.etag } }
    - { webhook: order.paid, times: 1, expect: { url: "${outside.url}", status: 200 } }
    - { webhook: order.paid, times: 1, expect: { status: 503 } }
    - advance: 1m
    - { webhook: order.paid, times: 2 }
    - { run: $webhook.create, input: { url: "https://hooks.invalid/", events: [order.paid] } }
`),
  );
  expect(outside.requests).toEqual([]);
});

test("people join, are invited by mail, stay logged in, and see only their tenant", async () => {
  const scenario = `
    - { run: ticket.create, input: { subject: Hi }, expect: { body: { author: =callers.ada.id } }, as: ticket }
    - { run: member.get, id: =callers.ada.id, expect: { body: { name: Ada, email: ada@example.com } } }
    - { run: ticket.get, caller: eve, id: =ticket.id, expect: { error: not_found } }
    - { run: $invitation.create, input: { email: =callers.eve.email, roles: [admin] } }
    - { mail: EVE@example.com, as: letter }
    - { run: $account.accept, caller: eve, input: { token: =letter.token } }
    - advance: 400d
    - { run: ticket.get, caller: eve, id: =ticket.id, headers: { Tenant: =callers.ada.tenant } }
    - run: $account.logout
    - advance: 1s
    - { run: ticket.list, expect: { status: 401 } }`;
  await expectPass(
    beside(
      desk(),
      `callers:
  ada: { roles: [admin], profile: { name: Ada } }
  eve: { roles: [admin], tenant: other }
scenarios:
  once:${scenario}
  and again, as nothing is left:${scenario}`,
    ),
  );
});

test("a signer needs no secret, and a message that comes twice counts once", async () => {
  const scenarios = `code: false
callers: { shop: {}, provider: { scheme: provider } }
scenarios:
  settled:
    - { run: invoice.create, input: { amount: 5 }, as: invoice }
    - &declined
      request: POST /hooks/provider
      caller: provider
      body: { type: payment_intent.payment_failed, data: { object: { metadata: { invoice: =invoice.id } } } }
    - *declined
    - { <<: *declined, caller: shop, expect: { status: 401 } }
    - { run: invoice.get, id: =invoice.id, expect: { body: { declines: 1 } } }
`;
  await expectPass(
    inProcess(["test", join(ROOT, "test/examples/shop"), scratchFile("shop.yaml", scenarios)]),
  );
});

test("settings, code, exact numbers, waits and a wire format of its own work in steps", async () => {
  const spec = `ninefold: 1
service:
  settings:
    greeting: { type: string, default: Hello }
    needed: { type: integer, required: true }
  code: { file: code.ts, handlers: { finish: { on: job.made } } }
resources:
  job:
    fields:
      big_one: { type: int64 }
      due_at: { type: timestamp }
      said: { type: string, readOnly: true, default: =settings.greeting + string(settings.needed) }
states: { job: { status: { values: [new, done], initial: new, transitions: { end: { from: new, to: done } } } } }
endpoints:
  time: { input: unix, output: unix }
  request: { wrap: job, case: camel }
  routes:
    POST /jobs: { operation: job.create, wait: { until: =self.status == 'done', timeout: 1h } }
auth: none
events: { types: { job.made: job.create } }
limits: { idempotency: { required: [job.create] } }
`;
  const code = 'export const finish = (event, { run }) => run("job.end", { id: event.data.id });';
  const steps = (status) => `scenarios:
  one:
    - run: job.create
      input: { big_one: 9007199254740993, due_at: 1970-01-02 }
      expect: { body: { big_one: 9007199254740993, due_at: 86400, created_at: 946684800, said: Hi7, status: ${status} } }
now: 2000-01-01
env: { GREETING: Hi, NEEDED: "7" }
`;
  const more = { "code.ts": code, "scenarios.yml": `${steps("new")}code: false` };
  expect(await expectPass(beside(spec, steps("done"), more))).toContain("2 passed");
});

test("the process's variables reach no spec without code, and an endless cycle of timers is told of", async () => {
  vi.stubEnv("REGION", "eu");
  vi.stubEnv("OUT_URL", "https://hooks.invalid/SECRET");
  const spec = `ninefold: 1
service: { settings: { region: { type: string, default: us } } }
resources: { lamp: { fields: { region: { type: string, default: =settings.region } } } }
states:
  lamp:
    lit:
      values: [false, true]
      initial: false
      transitions: { light: { from: false, to: true, after: 1h }, dim: { from: true, to: false, after: 1h } }
auth: none
events:
  types: { made: lamp.create }
  webhooks: { destinations: { out: { url: { env: OUT_URL }, secret: { env: OUT_SECRET } } } }
`;
  const scenarios = `scenarios:
  one:
    - { run: lamp.create, expect: { body: { region: us } } }
    - { webhook: made, expect: { url: =inbox } }
    - advance: 2d`;
  await expectPass(beside(spec, scenarios));
  const endless = await inProcess([
    "verify",
    project({ "service.yaml": spec.replaceAll("1h", "1ms") }),
    "--random",
    "1",
    "--steps",
    "200",
  ]);
  expect(endless.stdout).toContain(
    "warning: An attempt was cut short at a move of the clock. This step fires more than 200 timers.",
  );
});

test("steps that would pass for the wrong reason get a warning, or fail", async () => {
  const { code, stdout, stderr } = await onOrders(`${SETUP}scenarios:
  doubtful:
    - { run: order.get, id: order.id, expect: { error: not_found } }
    - { run: order.get, id: =order.id, expect: { body: { amuont: null, note: null }, that: "=!has(got.body.trakcing)" } }
    - { request: GET /v1/ordres/ord_1, expect: { error: not_found } }
    - { run: order.create, input: { curency: x }, expect: { error: validation_failed } }
  unheard: [{ webhook: order.paid, times: 0 }]
`);
  const meant = Array.from(stderr.matchAll(/warning: .* Did you mean "(.*)"\?/g), ([, one]) => one);
  expect(meant).toEqual(["=order.id", "amount", "tracking", "GET /v1/orders/ord_1", "currency"]);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/ok +doubtful.*nothing has been subscribed/s)]);
});

test("the trash is listed as the caller, and the properties of one file hold in another", async () => {
  const spec = `ninefold: 1
resources: { note: { trash: 1d } }
auth: { schemes: { key: { type: apiKey } }, roles: [keeper], allow: { "*": true, note.trashed: ="keeper" in caller.roles } }`;
  const scenarios = `callers: { ann: {}, kim: { roles: [keeper] } }
scenarios:
  one:
    - { run: note.create, as: note }
    - { run: note.delete, id: =note.id }
    - { run: note.trashed, expect: { error: forbidden } }
    - { run: note.trashed, caller: kim, expect: { body: { data: [{ id: =note.id }] }, that: =size(stored.note) == 0 } }`;
  await expectPass(beside(spec, scenarios));
  const { stdout } = await beside(spec, scenarios, {
    "scenarios.yaml": "properties: { none: { that: =size(stored.note) == 0 } }",
  });
  expect(stdout).toContain("The property none does not hold");
});
