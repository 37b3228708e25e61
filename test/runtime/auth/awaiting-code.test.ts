import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { client, expectError } from "../../support/client.js";
import { scratch } from "../../support/files.js";
import { mistakesOf } from "../../support/mistakes.js";
import { startServer } from "../../support/process.js";
import { compile, serve } from "../../support/service.js";

const SPEC = `ninefold: 1
service:
  code:
    file: code.ts
    functions:
      shout: { parameters: { text: { type: string }, more: { type: string } }, returns: { type: string } }
    handlers: { stamp: { on: made } }
resources:
  note:
    fields:
      text: { type: string, required: true }
      more: { type: string }
      loud: { type: string, default: "=shout(self.text, '.')" }
events: { types: { made: note.create } }
auth: { schemes: { own: { type: custom, check: check } }, allow: { "*": true } }
`;

const CODE = `import { mark } from "patient";
import { bang } from "./bang.js";
export function shout(text: string, more: string): unknown {
  if (text === "throw") throw new Error("no such word");
  if (text === "exit") process.exit(3);
  while (text === "loop");
  return text === "wait" ? Promise.resolve("late") : text.toUpperCase() + mark + bang + more;
}
export const check = ({ credential }) => credential === "open" + mark && { subject: "ada" };
export const stamp = (event, { run }) => run("note.update", { id: event.data.id, input: { more: mark } });`;

function project(files = {}) {
  const folder = scratch();
  const all = {
    "service.yaml": SPEC,
    "code.ts": CODE,
    "bang.ts": 'export const bang: string = "!";',
    "node_modules/patient/package.json": '{ "name": "patient", "type": "module", "exports": "./index.js" }',
    "node_modules/patient/index.js": 'export { mark } from "./inner.js";',
    "node_modules/patient/inner.js":
      'export const mark = await new Promise((done) => setTimeout(done, 5, "~"));',
    ...files,
  };
  for (const [name, text] of Object.entries(all)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return join(folder, "service.yaml");
}
const SIGNED_IN = { authorization: "Bearer open~" };

test("a package with top-level await serves functions, handlers and checks", async () => {
  const file = project();
  const { url } = await startServer(["serve", file, "--db", `${file}.db`]);
  const api = client(url).with(SIGNED_IN);
  expectError(await client(url).get("/notes", { authorization: "Bearer open" }), 401, "unauthenticated");
  await api.create("/notes", { text: "hi" });
  await expect.poll(() => api.all("/notes")).toMatchObject([{ loud: "HI~!.", more: "~" }]);
});

test("compileSpec takes such code without waiting, and a function that fails spoils no later call", async () => {
  const file = project({ "bang.ts": 'export const bang: string = await Promise.resolve("?");' });
  expect(compile(SPEC, file).code?.sources).toEqual(
    ["code.ts", "bang.ts"].map((name) => join(dirname(file), name)),
  );
  const { anonymous, faults } = await serve(SPEC, { file });
  const api = anonymous.with(SIGNED_IN);
  for (const text of ["throw", "wait", "loop"])
    expectError(await api.post("/notes", { text }), 500, "internal");
  expect(faults()).toEqual([
    expect.stringMatching(/Your function shout failed: no such word\n.*code\.ts:4:/),
    expect.stringContaining("returned a promise"),
    expect.stringContaining("did not finish within 1s"),
  ]);
  expect((await api.create("/notes", { text: "next" })).loud).toBe("NEXT~?.");
  expectError(await api.post("/notes", { text: "exit" }), 500, "internal");
  await expect.poll(async () => (await api.post("/notes", { text: "back" })).body.loud).toBe("BACK~?.");
  expect(await api.all("/notes")).toHaveLength(2);
});

test.each(['String(await "~")', '(await import("node:path")).sep', 'await ("~", "~")'])(
  "a package may await in the form %s",
  (form) => {
    const file = project({ "node_modules/patient/inner.js": `export const mark = ${form};` });
    expect(mistakesOf(SPEC, "error", file)).toEqual([]);
  },
);

test.each([
  ['await Promise.reject(new Error("no licence"));', /This file does not load: .*no licence/],
  ["await new Promise(() => {});", /This file does not load: .*never/],
])("a package that does %s is a mistake in the spec", (text, message) => {
  const file = project({ "node_modules/patient/inner.js": `${text}\nexport const mark = "";` });
  expect(mistakesOf(SPEC, "error", file)).toEqual([expect.stringMatching(message)]);
});
