import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { example, examplePath, scratch, scratchFile } from "../support/files.js";
import { createKey, ninefold, startServer } from "../support/process.js";

const ORDERS = examplePath("orders");
const bearer = (url, key) => client(url, { authorization: `Bearer ${key}` });

test("check lists nine open parts for a document without a spec in it, says what to write first, and exits 1", async () => {
  const { code, stdout } = await ninefold([
    "check",
    scratchFile("blank.md", "# A service\n\nNothing is decided yet.\n"),
  ]);
  expect(code).toBe(1);
  expect(stdout.match(/^\w+ .* {2}open {2}/gm)).toHaveLength(9);
  expect(stdout).toContain('Write "resources" first');
});

test("check passes a good spec and lists conventional routes", async () => {
  const { code, stdout } = await ninefold(["check", examplePath("library")]);
  expect([code, stdout.match(/ declared /g)?.length]).toEqual([0, 2]);
  expect(stdout).toMatch(/PATCH \/books\/\{id\} +book\.update/);
});

test("a wrong command line exits 2, and help exits 0", async () => {
  const runs = [["serve", ORDERS], ["chek"], ["dev", ORDERS, "--port", "x"], ["keys", "create", "--help"]];
  expect((await Promise.all(runs.map((args) => ninefold(args)))).map(({ code }) => code)).toEqual([
    2, 2, 2, 0,
  ]);
});

test("a wrong spec, or one with open auth, starts no server and makes no database", async () => {
  const db = join(scratch(), "data.db");
  for (const [spec, reason] of [
    ["ninefold: 1\nresources: { a: { nope: 1 } }", /bad\.yaml:2:19: error/],
    ["ninefold: 1\nresources: { a: {} }", /auth: none/],
  ] as const) {
    const { code, stderr } = await ninefold([
      "serve",
      scratchFile("bad.yaml", spec),
      "--db",
      db,
      "--port",
      "0",
    ]);
    expect([code, stderr, existsSync(db)]).toEqual([1, expect.stringMatching(reason), false]);
  }
});

test("a database of another service, another program or a newer release is refused untouched", async () => {
  const [other, newer, foreign] = ["other", "newer", "foreign"].map((name) => join(scratch(), `${name}.db`));
  await Promise.all([createKey(examplePath("library"), other), createKey(ORDERS, newer)]);
  new Sqlite(newer).exec("UPDATE nf_meta SET value = '99' WHERE key = 'format'").close();
  new Sqlite(foreign).exec("CREATE TABLE mine (a)").close();
  const text = scratchFile("notes.txt", "Not a database, but long enough to be taken for one.".repeat(9));
  for (const [db, reason] of [
    [other, "belongs to"],
    [newer, "newer release"],
    [foreign, "not Ninefold's"],
    [text, "not a database"],
  ]) {
    const before = readFileSync(db);
    const { code, stderr } = await ninefold(["serve", ORDERS, "--db", db, "--port", "0"]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
    expect(readFileSync(db).equals(before)).toBe(true);
  }
});

test("keys are made, rotated and revoked while a server runs, with settings from the environment", async () => {
  const db = join(scratch(), "data.db");
  const env = { NINEFOLD_DB: db, NINEFOLD_SPEC: ORDERS };
  const server = await startServer(["serve"], { env });
  const status = async (key) => (await bearer(server.url, key).get("/v1/orders")).status;
  const first = await createKey(ORDERS, db, "--subject", "ada", "--role", "warehouse");
  expect([first, await status(first)]).toEqual([expect.stringMatching(/^sk_\w{32}$/), 200]);
  const second = (await ninefold(["keys", "rotate", ORDERS, first], { env })).stdout.trim();
  await expect.poll(() => status(first)).toBe(401);
  expect(await status(second)).toBe(200);
  const listed = JSON.parse((await ninefold(["keys", "list", "--json"], { env })).stdout);
  expect(listed).toMatchObject([{ subject: "ada" }, { subject: "ada", roles: ["warehouse"] }]);
  await ninefold(["keys", "revoke", ORDERS, listed[1].id], { env });
  await expect.poll(() => status(second)).toBe(401);
  expect(
    (await ninefold(["keys", "create", "--tenant", "t", "--role", "warehose"], { env })).stderr,
  ).toContain('Did you mean "warehouse"');
  const { code, stderr } = await server.stop();
  expect(code).toBe(0);
  expect(readFileSync(db, "latin1") + stderr).not.toContain(second);
});

test("dev reloads on save, and keeps the last good spec when a save is wrong", async () => {
  const file = scratchFile("service.yaml", example("orders"));
  const { url, output } = await startServer(["dev", file]);
  const api = bearer(url, /sk_\w+/.exec(output.stdout)?.[0]);
  const { id } = await api.create("/v1/customers", { email: "a@example.com" });
  writeFileSync(file, "resources: [");
  await expect.poll(() => output.stderr).toContain("last good spec is still running");
  expect((await api.get(`/v1/customers/${id}`)).status).toBe(200);
  writeFileSync(
    file,
    example("orders").replace("      name: {", "      phone: { type: string }\n      name: {"),
  );
  await expect.poll(() => output.stdout).toContain("Reloaded");
  expect((await api.patch(`/v1/customers/${id}`, { phone: "1" })).body).toMatchObject({
    email: "a@example.com",
    phone: "1",
  });
});

test("init writes a spec that passes check and its scenarios, and overwrites neither", async () => {
  const cwd = scratch();
  expect((await ninefold(["init"], { cwd })).code).toBe(0);
  expect((await ninefold(["check"], { cwd })).stdout).toContain("No mistakes, 0 warnings.");
  expect((await ninefold(["test"], { cwd })).stdout).toContain(
    "2 of 2 transitions, 1 of 1 rule, 1 of 1 error.",
  );
  rmSync(join(cwd, "service.yaml"));
  writeFileSync(join(cwd, "scenarios.yaml"), "mine");
  expect((await ninefold(["init"], { cwd })).code).toBe(0);
  expect(readFileSync(join(cwd, "scenarios.yaml"), "utf8")).toBe("mine");
  writeFileSync(join(cwd, "service.yaml"), "mine");
  expect((await ninefold(["init"], { cwd })).code).toBe(1);
  expect(readFileSync(join(cwd, "service.yaml"), "utf8")).toBe("mine");
});

test("init copies a whole example, or nothing of it", async () => {
  const cwd = scratch();
  const init = (name) => ninefold(["init", "--example", name], { cwd });
  expect((await init("../src")).stderr).toMatch(/no example "..\/src". There are .*ledger/);
  writeFileSync(join(cwd, "payouts.ts"), "mine");
  expect((await init("ledger")).stderr).toContain("payouts.ts exists already");
  expect(readdirSync(cwd)).toEqual(["payouts.ts"]);
  rmSync(join(cwd, "payouts.ts"));
  expect((await init("ledger")).code).toBe(0);
  expect((await ninefold(["test"], { cwd })).stdout).toContain(" 0 failed");
});

test("the curl line that npm start prints works", async () => {
  const { execSync } = await import("node:child_process");
  const { output } = await startServer(["dev", ORDERS]);
  const line = /^ +(curl http:\/\/127\.0\.0\.1:.*)$/m.exec(output.stdout)?.[1] ?? "";
  expect(JSON.parse(execSync(line, { encoding: "utf8", stdio: "pipe" }))).toEqual({
    data: [],
    has_more: false,
    next_cursor: null,
  });
});
