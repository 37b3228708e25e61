import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { client, expectError } from "../support/client.js";
import { ninefold, startServer } from "../support/process.js";
import { project } from "../support/project.js";

const SPEC = `ninefold: 1
service:
  settings:
    most: { type: integer, required: true }
    bank_key: { type: string, required: true, writeOnly: true }
resources:
  note:
    fields: { n: { type: integer, default: =settings.most } }
auth: none
`;

test("each command asks only for the settings that it needs", async () => {
  const folder = project({ "service.yaml": SPEC });
  const db = ["--db", join(folder, "data.db")];
  const [check, serve, migrate] = await Promise.all(
    [["check"], ["serve", ...db, "--port", "0"], ["migrate", ...db]].map((args) =>
      ninefold([...args, folder]),
    ),
  );
  expect(check).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("BANK_KEY: settings.bank_key, required, secret"),
  });
  expect(serve).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^The setting most .*\n.* BANK_KEY, which is not set.\n$/),
  });
  expect(migrate).toMatchObject({ code: 1, stderr: expect.stringMatching(/^The setting most .*\n$/) });
  expect(existsSync(db[1])).toBe(false);
  expect((await ninefold(["migrate", folder, ...db], { env: { MOST: "1" } })).code).toBe(0);
  const run = await ninefold(["run", folder, "note.create", ...db], { env: { MOST: "7", BANK_KEY: "k" } });
  expect(JSON.parse(run.stdout).n).toBe(7);
});

const WITH_CODE = `ninefold: 1
service:
  settings:
    most: { type: integer, default: 3 }
    bank_key: { type: string, required: true, writeOnly: true }
  code:
    file: code.js
    functions: { label: { parameters: { plan: { type: string } }, returns: { type: string } } }
    handlers: { work: { on: made, retries: [] } }
  actions:
    ask: { input: { plan: { type: string } }, returns: { type: json }, code: ask }
resources:
  job:
    fields:
      plan: { type: string, required: true }
      label: { type: string, default: =label(self.plan) }
      done: { type: json }
events: { types: { made: job.create } }
auth: { schemes: { own: { type: custom, check: check } }, allow: { "*": true, $delivery.*: true } }
`;

const CODE = `export function label(plan, { settings }) {
  if (plan === "function throws") throw new Error("Refused: " + settings.bank_key);
  return plan === "function gives" ? "key " + settings.bank_key : String(settings.most + 1);
}
export async function work({ data: { id, plan } }, { settings, run }) {
  if (plan === "handler throws") throw { url: "/?key=" + encodeURIComponent(settings.bank_key), ...settings };
  await run("job.update", { id, input: { done: plan === "handler gives" ? settings : settings.bank_key.length } });
}
export function ask({ input: { plan } }, { settings, refuse }) {
  if (plan === "refuses") throw refuse("forbidden", { message: "Not " + settings.bank_key });
  return plan === "gives" ? settings : ++settings.most;
}
export const check = ({ credential }, { settings }) => credential === String(settings.most) && { subject: "ada" };`;

test("code reads settings, and a secret that it lets slip reaches no reply, record or log", async () => {
  const folder = project({ "service.yaml": WITH_CODE, "code.js": CODE });
  const args = ["serve", folder, "--db", join(folder, "data.db"), "--log-level", "debug"];
  const { url, stop } = await startServer(args, { env: { BANK_KEY: 'hunter2/"x"' } });
  const api = client(url, { authorization: "Bearer 3" });
  for (const plan of ["function throws", "function gives"])
    expectError(await api.post("/jobs", { plan }), 500, "internal");
  for (const plan of ["refuses", "gives"]) expectError(await api.post("/ask", { plan }), 500, "internal");
  for (const plan of ["counts", "counts"]) expect((await api.post("/ask", { plan })).body).toBe(4);
  for (const plan of ["handler throws", "handler gives", "sound"]) await api.create("/jobs", { plan });
  const statuses = async () => (await api.all("/deliveries")).map(({ status }) => status);
  await expect.poll(statuses).toEqual(["delivered", "failed", "failed"]);
  const jobs = await api.all("/jobs");
  expect(jobs.map(({ label, done }) => [label, done ?? null])).toEqual([
    ["4", 11],
    ["4", null],
    ["4", null],
  ]);
  const shown = JSON.stringify([jobs, await api.all("/deliveries")]);
  const { stderr } = await stop();
  expect(stderr).toContain("Refused: [settings.bank_key]");
  expect(stderr).toContain("/?key=[settings.bank_key]");
  expect(stderr).toContain("holds settings.bank_key, which is secret");
  expect(shown + stderr).not.toContain("hunter2");
});
