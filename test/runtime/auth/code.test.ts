import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { client, expectError } from "../../support/client.js";
import { ROOT, scratch } from "../../support/files.js";
import { mistakesOf } from "../../support/mistakes.js";
import { startServer } from "../../support/process.js";
import { serve } from "../../support/service.js";

function beside(files: Record<string, string>) {
  const folder = scratch();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return join(folder, "service.yaml");
}

const FUNCTION = `ninefold: 1
auth: none
service:
  code:
    file: code.ts
    functions:
      shout: { parameters: { text: { type: string } }, returns: { type: string, maxLength: 8 } }
resources:
  note:
    fields:
      text: { type: string, required: true }
      loud: { type: string, default: =shout(self.text) }
`;

test("a function that fails is the user's fault, and stores nothing", async () => {
  const file = beside({
    "code.ts": `import { mark } from "./mark.js";
      export function shout(text: string): unknown {
        if (text === "throw") throw new Error("no such word");
        while (text === "loop");
        return text === "wait" ? Promise.reject(new Error("late")) : text.toUpperCase() + mark;
      }`,
    "mark.ts": 'export const mark: string = "!";',
  });
  const { api, faults } = await serve(FUNCTION, { file });
  for (const text of ["throw", "loop", "wait", "far too long"])
    expectError(await api.post("/notes", { text }), 500, "internal");
  expect(faults()).toEqual([
    expect.stringMatching(/Your function shout failed: no such word\n.*code\.ts:3:/),
    expect.stringContaining("did not finish within 1s"),
    expect.stringContaining("returned a promise"),
    expect.stringContaining("its result must"),
  ]);
  await api.create("/notes", { text: "hi" });
  expect(await api.all("/notes")).toMatchObject([{ loud: "HI!" }]);

  writeFileSync(join(file, "../mark.ts"), 'export const mark = "?";');
  expect((await (await serve(FUNCTION, { file })).api.create("/notes", { text: "hi" })).loud).toBe("HI?");
});

test.each([
  ["const a = 1;\nconst = 2;", /^5:11 This file does not load: code\.ts:2:\d+: Unexpected token/],
  ['\n\nthrow new Error("boom");', /^5:11 This file does not load: code\.ts:3:\d+: boom/],
  ['import "./gone.js";', /^5:11 This file does not load: .*Cannot find module '.\/gone.js'/],
  ["export const shouts = () => 1;", /^7:7 code.ts exports no function "shout". Did you mean "shouts"/],
])("a mistake in the file has its place: %s", (code, message) => {
  expect(mistakesOf(FUNCTION, "error", beside({ "code.ts": code }))).toEqual([
    expect.stringMatching(message),
  ]);
});

test("calls are type-checked", () => {
  const file = beside({ "code.ts": "export const shout = String;" });
  expect(mistakesOf(FUNCTION.replace("self.text", "1"), "error", file)).toEqual([
    expect.stringMatching(/^12:/),
  ]);
});

const JOBS = `ninefold: 1
auth: none
service:
  code:
    file: code.ts
    handlers:
      work: { on: job.created, timeout: 2s, retries: [50ms, 50ms] }
resources:
  job:
    fields:
      plan: { type: string }
      attempt: { type: integer }
events:
  types: { job.created: job.create }
`;

const WORK = `export async function work({ data: { id, plan } }, { attempt, run }) {
  if (attempt > 1) return void (await run("job.update", { id, input: { attempt } }));
  if (plan === "throw") throw new Error("bank is down");
  if (plan === "stray") void Promise.reject(new Error("nobody waits"));
  if (plan === "refused") void run("job.update", { id, input: { attempt: "one" } });
  if (plan === "exit") process.exit(3);
  if (plan === "hang") await new Promise(() => {});
  if (plan === "loop") for (await null; ; );
}`;

test.each([
  ["throw", /Your handler work failed: bank is down\n.*code\.ts:3:/],
  ["stray", /Your handler work failed: nobody waits\n.*code\.ts:4:/],
  ["refused", /job.update was refused \(validation_failed\): attempt must be an integer.\n.*code\.ts:5:/],
  ["exit", /exited with the code 3/],
  ["hang", /did not finish within 2s/],
  ["loop", /did not finish within 2s/],
])("a handler that fails by %s is reported and tried again", async (plan, message) => {
  const { api, faults } = await serve(JOBS, { file: beside({ "code.ts": WORK }) });
  const { id } = await api.create("/jobs", { plan });
  await expect
    .poll(async () => (await api.get(`/jobs/${id}`)).body.attempt ?? 0, { timeout: 25_000 })
    .toBeGreaterThan(1);
  expect(faults()[0]).toMatch(message);
});

test("a credential check names the caller, and its failure is no verdict", async () => {
  const file = beside({
    "code.ts": `export async function who({ credential, path }) {
      if (credential === "throw") throw new Error("directory is down");
      if (credential === "hang") await new Promise(() => {});
      if (credential === "vague") return true;
      if (credential !== "wrong") return { subject: credential, roles: ["editor", "other"], claims: { path } };
    }`,
  });
  const spec = `ninefold: 1
service: { code: { file: code.ts } }
resources: { note: { fields: { caller: { type: json, default: =caller } } } }
auth:
  schemes: { own: { type: custom, check: who, header: X-Who, timeout: 2s, tenant: acme } }
  roles: [editor]
  allow: { "*": true }`;
  const { anonymous, faults } = await serve(spec, { file });
  const post = (who) => anonymous.post("/notes", {}, { "x-who": who });
  const caller = { id: "ada", tenant: "acme", roles: ["editor"], claims: { path: "/notes" } };
  expect((await post("ada")).body.caller).toEqual(caller);
  for (const who of ["wrong", "$system", ""]) expectError(await post(who), 401, "unauthenticated");
  for (const who of ["throw", "vague", "hang"]) expectError(await post(who), 503, "unavailable");
  expect(faults().join()).toMatch(/directory is down\n.*code\.ts:2:.*must return.*within 2s/s);
  expect(mistakesOf(spec.replace("check: who", "check: whom"), "error", file)).toHaveLength(1);
});

test("the manual's example pays out", async () => {
  vi.stubEnv("PARTNER_TOKEN", "open sesame");
  onTestFinished(() => void vi.unstubAllEnvs());
  const file = join(ROOT, "docs/reference/code.md");
  const { anonymous, faults } = await serve(readFileSync(file, "utf8").split("## Actions")[0], { file });
  const api = anonymous.with({ authorization: "Bearer open sesame" });
  const { id, fee } = await api.create("/payouts", { amount: 10_000 });
  expect(fee).toBe(150);
  await expect
    .poll(async () => (await api.get(`/payouts/${id}`)).body, { timeout: 25_000 })
    .toMatchObject({ status: "paid", reference: expect.stringMatching(/^bank-evt_/) });
  expect(faults()).toEqual([]);
});

test("dev reloads the code when a file that it imports is saved", async () => {
  const file = beside({
    "service.yaml": FUNCTION,
    "code.ts": 'export { shout } from "./words.js";',
    "words.ts": 'export const shout = () => "old";',
  });
  const api = client((await startServer(["dev", file])).url);
  const shout = async () => (await api.post("/notes", { text: "hi" })).body.loud;
  expect(await shout()).toBe("old");
  writeFileSync(join(file, "../words.ts"), 'export const shout = () => "newer";');
  await expect.poll(shout, { interval: 200 }).toBe("newer");
});
