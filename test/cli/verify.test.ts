import dns from "node:dns/promises";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { Socket } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { desk } from "../support/accounts.js";
import { inProcess } from "../support/command.js";
import { example, examplePath, ROOT, scratch } from "../support/files.js";
import { project } from "../support/project.js";

async function verify(spec, steps, ...flags) {
  const { code, stdout, stderr } = await inProcess([
    "verify",
    spec,
    "--json",
    "--random",
    "1",
    "--steps",
    String(steps),
    ...flags,
  ]);
  expect(stdout, stderr).not.toBe("");
  const verdict = JSON.parse(stdout);
  expect([code, verdict.ok]).toEqual(verdict.faults.length > 0 ? [1, false] : [0, true]);
  return verdict;
}

function lineAt(place) {
  const [, file, line] = /^(.*):(\d+):\d+$/.exec(place)!;
  return readFileSync(file, "utf8").split("\n")[Number(line) - 1].trim();
}

const plans = ({ field = "", part = "" }) => `ninefold: 1
resources:
  plan:
    fields:
      price: { type: integer, required: true, minimum: 0 }
      contact: { type: string }
      ${field}
  bill:
    fields:
      amount: { type: integer, required: true, minimum: 1 }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true${part.startsWith("events") ? ", $webhook.*: true" : ""} } }
${part}
`;
const events = (rest) => `events:\n  types: { made: plan.create }\n  ${rest}`;

test.each([
  ["error", 1, { field: "share: { type: integer, computed: =100 / self.price }" }, "share:"],
  [
    "timer",
    2,
    {
      part: `states: { plan: { status: { values: [new, billed], initial: new, transitions: {
  bill: { from: new, to: billed, after: 30d, effects: [{ create: bill, set: { amount: =self.price } }] } } } } }`,
    },
    "bill: { from",
  ],
  [
    "error",
    1,
    {
      field: `sign: { type: string, enum: [a, "=="] }\n      n: { type: integer, computed: "=1 / (self.?sign.orValue('') == '==' ? 0 : 1)" }`,
    },
    "n:",
  ],
  ["event", 1, { part: events("body: { share: =100 / int(record.price) }") }, "body:"],
  [
    "delivery",
    2,
    { part: events("webhooks: { headers: { Share: =string(100 / int(record.price)) } }") },
    "webhooks:",
  ],
  [
    "delivery",
    1,
    {
      part: events(
        "emails: { hi: { on: made, from: a@example.com, to: =self.contact, subject: Hi, text: Hi } }",
      ),
    },
    "emails:",
  ],
])(
  "a fault of the kind %s comes in %i steps, with its line, as a scenario that fails",
  async (kind, steps, parts, line) => {
    const spec = project({ "service.yaml": plans(parts) });
    const { faults } = await verify(spec, 1000, "--faults", "1");
    expect(faults).toMatchObject([{ kind, steps }]);
    expect(lineAt(faults[0].place)).toContain(line);
    writeFileSync(join(spec, "scenarios.yaml"), faults[0].scenario);
    const { code, stdout } = await inProcess(["test", spec]);
    expect(code).toBe(1);
    expect(stdout).toContain(`${faults[0].message}\n`);
  },
);

test("a broken property comes as the shortest scenario, the same each time, which passes once the spec is mended", async () => {
  const spec = project({
    "service.yaml": example("orders").replace("<= self.order.amount", "<= self.order.amount + 1"),
    "scenarios.yaml": readFileSync(join(ROOT, "examples/orders/scenarios.yaml")),
  });
  const verdict = await verify(spec, 4000, "--faults", "1");
  expect(await verify(spec, 4000, "--faults", "1")).toEqual(verdict);
  const [{ scenario, subject, place, after }] = verdict.faults;
  expect([subject, lineAt(place), lineAt(after)]).toEqual([
    "never_more_than_was_paid",
    "that: >-",
    "create:",
  ]);
  const [steps] = Object.values<any>(parse(scenario).scenarios);
  expect(steps.map(({ run }) => run)).toEqual([
    "customer.create",
    "order.create",
    "order.pay",
    "refund.create",
  ]);
  expect(Object.keys(steps[1].input)).toEqual(["customer", "amount"]);
  const file = join(scratch(), "found.yaml");
  writeFileSync(file, scenario);
  expect((await inProcess(["test", spec, file])).code).toBe(1);
  expect((await inProcess(["test", examplePath("orders"), file])).code).toBe(0);
});

test("it warns of what is never reached, what nobody may run, and what is changed unseen", async () => {
  const spec = project({
    "service.yaml": `ninefold: 1
resources:
  vault:
    fields: { total: { type: integer, default: 0, readOnly: true } }
    id: { kind: single }
  gift:
    fields:
      vault: { type: ref, to: vault, readOnly: true, default: current }
      owner: { type: string, readOnly: true, default: =caller.id }
    operations:
      create:
        effects:
          - { update: =self.vault, set: { total: 1 } }
      update: false
      delete: false
states:
  gift:
    status:
      values: [new, wrapped, lost, burnt]
      initial: new
      transitions:
        wrap: { from: new, to: wrapped, require: [{ that: =self.owner == 'nobody at all' }] }
        lose: { from: new, to: lost }
        burn: { from: new, to: burnt }
auth:
  schemes: { key: { type: apiKey } }
  roles: [keeper]
  allow:
    "*": true
    vault.*: ="keeper" in caller.roles
    gift.lose: ="keeper" in caller.roles && !("keeper" in caller.roles)
    gift.burn: false
`,
  });
  const { code, stdout, stderr } = await inProcess(["verify", spec, "--steps", "400", "--random", "1"]);
  expect(code, stderr).toBe(0);
  expect(stderr).toContain("200 of 400 steps\n");
  const warnings = Array.from(
    stdout.matchAll(/^(.*): warning: (.*)/gm),
    ([, place, text]) => `${lineAt(place).slice(0, 10)} ${text}`,
  );
  expect(warnings).toEqual([
    ...["wrapped", "lost", "burnt"].map(
      (state) => `values: [n The state gift.status ${state} was never reached.`,
    ),
    expect.stringMatching(/^wrap: { fr gift.wrap never succeeded. It was refused with validation_failed/),
    expect.stringMatching(/^lose: { fr None of the callers was allowed to run gift.lose/),
    'burn: { fr Nobody may run gift.burn: it has a route, and "allow" lets no one in.',
    expect.stringMatching(
      /^- { update Through an effect of gift.create, (ann|bob) changed a record of vault that/,
    ),
  ]);
  expect(stdout).toContain("No faults, 7 warnings. --random 1 repeats this run.");
});

test("it does not warn of a member who was promoted, or of an operation that is kept for effects", async () => {
  const spec = project({
    "service.yaml": `ninefold: 1
resources:
  charge: { fields: { paid: { type: integer, required: true, default: 0, readOnly: true }, owner: { type: string } } }
  payment:
    fields: { charge: { type: ref, to: charge, required: true } }
    operations: { create: { effects: [{ update: =self.charge, set: { paid: =self.charge.paid + 1 } }] } }
auth:
  schemes: { people: { type: account, owner: admin, verify: optional } }
  roles: [admin]
  allow: { "*": ="admin" in caller.roles, $member.*: ="admin" in caller.roles, charge.update: false }
`,
  });
  expect((await verify(spec, 600)).warnings).toEqual([]);
});

test("nothing leaves it, and the user's code is not even loaded unless it is asked for", async () => {
  const folder = scratch();
  const mark = (name) => `writeFileSync(${JSON.stringify(join(folder, name))}, "")`;
  const spec = project({
    "service.yaml": `${plans({ part: events("webhooks: { destinations: { out: { url: 'http://127.0.0.1:9/', secret: { env: OUT_SECRET } } } }") })}
service:
  code: { file: code.ts, handlers: { tell: { on: made } } }
  actions:
    tidy: { schedule: { cron: "0 3 * * *" }, code: tidy }
    call: { input: { back: { type: string, format: webhook-url } } }
endpoints:
  routes:
    POST /plans: plan.create
    POST /call: { operation: call, input: { back: "='https://hooks.invalid/'" } }`,
    "code.ts": `import { writeFileSync } from "node:fs";
${mark("loaded")};
export const tell = () => { ${mark("told")}; throw new Error("No line to the bank."); };
export const tidy = () => ${mark("tidied")};`,
  });
  const marks = () => ["loaded", "told", "tidied"].filter((name) => existsSync(join(folder, name)));
  const connect = vi.spyOn(Socket.prototype, "connect");
  const lookup = vi.spyOn(dns, "lookup").mockRejectedValue(new Error("No DNS."));
  syncBuiltinESMExports();
  onTestFinished(() => (lookup.mockRestore(), syncBuiltinESMExports()));
  const { faults, warnings } = await verify(spec, 200);
  expect([faults, marks(), connect.mock.calls, lookup.mock.calls]).toEqual([[], [], [], []]);
  expect(warnings.map(({ kind }) => kind).toSorted()).toEqual(["code"]);

  const withCode = await verify(spec, 20, "--run-code", "--faults", "1");
  expect(withCode.faults).toMatchObject([
    { kind: "delivery", message: expect.stringContaining("No line to the bank.") },
  ]);
  expect(marks()).toEqual(expect.arrayContaining(["loaded", "told"]));
});

test("it warns of a webhook that goes out unsigned", async () => {
  const part = events("webhooks: { subscriptions: { resource: hook, url: url, secret: secret } }");
  const hook =
    "  hook: { fields: { url: { type: string, format: webhook-url, required: true }, secret: { type: string, writeOnly: true } } }";
  const spec = plans({ part }).replace("  bill:", `${hook}\n  bill:`).replace(", $webhook.*: true", "");
  expect((await verify(project({ "service.yaml": spec }), 400)).warnings).toMatchObject([
    { kind: "unsigned" },
  ]);
});

test("it finds what only a member or a signed message can cause", async () => {
  const people = desk().replace(
    "      subject:",
    "      by: { type: integer, computed: =1 / size(self.author.?name.orValue('')) }\n      subject:",
  );
  const [{ scenario, steps }] = (await verify(project({ "service.yaml": people }), 200, "--faults", "1"))
    .faults;
  expect([steps, Object.keys(parse(scenario).callers).length]).toEqual([1, 1]);

  const shop = (name) => readFileSync(join(ROOT, "test/examples/shop", name));
  const spec = project({
    "service.yaml": shop("service.yaml"),
    "charge.ts": shop("charge.ts"),
    "scenarios.yaml": "properties: { never_paid: { that: \"=stored.invoice.all(i, i.status == 'open')\" } }",
  });
  const [found] = (await verify(spec, 1000, "--faults", "1")).faults;
  expect(found.scenario).toMatch(/invoice.create.*request: POST \/hooks\/provider\n +caller: by_provider\n/s);
  expect(found.steps).toBe(2);
});

test("it sends the value that a rule compares an input with", async () => {
  const folder = project({
    "service.yaml": `ninefold: 1
auth: none
resources:
  bill: { fields: { code: { type: string, required: true, readOnly: true, generate: { bytes: 12 } } } }
states:
  bill:
    status:
      values: [open, paid]
      initial: open
      transitions:
        pay:
          from: open
          to: paid
          input: { quoted: { type: string, required: true } }
          require: [{ that: =self.code == input.quoted }]`,
  });
  expect(await verify(join(folder, "service.yaml"), 100)).toMatchObject({ faults: [], warnings: [] });
});

test("each broken property is told, callers come from scenario files if need be, and time ends a run", async () => {
  const spec = project({
    "service.yaml": desk().replace(
      "      email: { type: string }",
      "      age: { type: integer, required: true }\n    invariants: { adult: { that: =self.age >= 18 } }",
    ),
  });
  writeFileSync(
    join(spec, "scenarios.yaml"),
    "callers: { ada: { profile: { age: 40 } } }\nproperties: { none: { that: =size(stored.ticket) == 0 }, few: { that: =size(stored.ticket) < 1 } }",
  );
  const { faults, warnings } = await verify(spec, 100);
  expect(faults).toMatchObject(["none", "few"].map((subject) => ({ subject, steps: 1, repeats: true })));
  expect(warnings).toContainEqual(expect.objectContaining({ kind: "cut" }));
  expect((await verify(spec, 100_000_000, "--time", "100ms")).stopped).toBe("time");
});

test("it gets past a setting, and tries an operator, a claim and a year of schedules", async () => {
  const failing = "{ set: { n: =1 / (self.n - self.n) } }";
  const spec = project({
    "service.yaml": `ninefold: 1
service: { settings: { invite: { type: string, default: sesame } } }
resources:
  plan:
    fields: { n: { type: integer, required: true, readOnly: true, default: 13 } }
    operations:
      create: { input: { code: { type: string, required: true } }, require: [{ that: =input.code == settings.invite }] }
    actions:
      audit: ${failing}
      team: ${failing}
      bill: { schedule: { every: 1mo }, set: { n: =self.n - 1 + 0 / (self.n - 1) } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  operator: { role: staff, tenant: platform }
  allow: { "*": true, plan.audit: =caller.id.startsWith('$operator:'), plan.team: =caller.claims.plan == 'pro' }
`,
  });
  const { faults } = await verify(spec, 1000, "--faults", "3");
  expect(faults.map(({ subject, steps }) => `${subject} ${steps}`).toSorted()).toEqual([
    "plan.audit 2",
    "plan.bill 2",
    "plan.team 2",
  ]);
});
