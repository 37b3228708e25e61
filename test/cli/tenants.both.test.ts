import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { desk, expectSoon, serveAccounts, succeed } from "../support/accounts.js";
import { client, expectError } from "../support/client.js";
import { freshDatabase, runSql } from "../support/database.js";
import { scratch, scratchFile } from "../support/files.js";
import { env, listOccupied, notes, serveTenants, signToken } from "../support/operators.js";
import { ninefold, startServer } from "../support/process.js";

function commandsFor(text: string, db: string) {
  const spec = scratchFile("service.yaml", text);
  const attempt = (name, ...rest) => ninefold(["tenants", name, spec, ...rest, "--db", db]);
  async function tenants(name, ...rest) {
    const { code, stdout, stderr } = await attempt(name, ...rest);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  return { spec, attempt, tenants };
}

test("the commands work beside running servers, in a service without accounts or operators", async () => {
  const text = notes({ auth: "" });
  const { db, api, withKey, withToken } = await serveTenants(text);
  const { attempt, tenants } = commandsFor(text, db);
  const [token, other] = [await withToken("acme"), await withKey("globex")];
  await api.create("/notes");

  await tenants("suspend", "acme");
  await expectSoon(api, "/notes", 403);
  expectError(await token.get("/notes"), 403, "tenant_suspended");
  expect(await tenants("list")).toMatch(
    /^ID +NAME +STATUS +CREATED\nacme +- +suspended .*\nglobex +- +active /,
  );
  expect(await attempt("resume", "acme", "--empty")).toMatchObject({ code: 1 });
  await tenants("resume", "acme");
  await expectSoon(api, "/notes", 200);

  expect((await attempt("suspend", "acne")).stderr).toContain('There is no tenant "acne"');
  expect(await attempt("delete", "acme")).toMatchObject({ code: 2 });
  expect(await attempt("delete", "acme", "--confirm", "globex")).toMatchObject({ code: 2 });
  expect(await api.all("/notes")).toHaveLength(1);
  for (const _ of [1, 2]) await tenants("delete", "acme", "--confirm", "acme");
  expect(await listOccupied(db, "acme")).toEqual([]);
  await expectSoon(token, "/notes", 403);
  expect((await attempt("resume", "acme")).stderr).toContain("has been deleted");

  await tenants("resume", "acme", "--empty");
  await expectSoon(token, "/notes", 200);
  expect(await token.all("/notes")).toEqual([]);
  expect(await listOccupied(db, "acme")).toEqual(["nf_timer"]);
  await expectSoon(api, "/notes", 401);
  await other.create("/notes");
}, 180_000);

test("with accounts, they show names and emit events, and an export brings a tenant back", async () => {
  const text = desk({ parts: "events: { types: { gone: [$tenant.suspend, $tenant.delete] } }" });
  const { db, person, found } = await serveAccounts(text);
  const { spec, tenants } = commandsFor(text, db);
  const ann = await person("ann@example.com");
  const [id, acme] = await found(ann);
  const copy = join(scratch(), "copy.jsonl");
  await acme.create("/tickets", { subject: "Kept" });
  await ninefold(["export", spec, "--db", db, "--tenant", id, "-o", copy]);
  await tenants("suspend", id);
  await expectSoon(acme, "/tickets", 403);
  expect(JSON.parse(await tenants("list", "--json"))).toMatchObject([
    { id: "acme", status: "active" },
    { id, name: "Acme", status: "suspended" },
  ]);
  await tenants("delete", id, "--confirm", id);
  expect((await succeed(ann.get("/auth/me"))).tenants).toEqual([]);
  expect(await runSql(db, "SELECT operation, actor FROM nf_event ORDER BY nf_seq")).toEqual([
    { operation: "$tenant.suspend", actor: "$system" },
    { operation: "$tenant.delete", actor: "$system" },
  ]);
  expect(await ninefold(["load", spec, "--db", db, "-i", copy])).toMatchObject({ code: 0 });
  await expectSoon(acme, "/tickets", 200);
  expect(await acme.all("/tickets")).toMatchObject([{ subject: "Kept" }]);
}, 180_000);

test("they make no database", async () => {
  const db = join(scratch(), "missing.db");
  expect(await commandsFor(notes(), db).attempt("list")).toMatchObject({ code: 1 });
  expect(existsSync(db)).toBe(false);
});

test("a large deletion lets others write, is left out of an export, and is finished after a kill", async () => {
  const [db, rows] = [await freshDatabase(), 200_000];
  const { spec } = commandsFor(notes(), db);
  const start = () => startServer(["serve", spec, "--db", db, "--log-level", "silent"], { env });
  const as = async ({ url }, org, roles: string[] = []) =>
    client(url, { authorization: `Bearer ${await signToken({ org, roles })}` });
  const left = async () =>
    Number((await runSql(db, "SELECT count(*) AS n FROM note WHERE nf_tenant = 'acme'"))[0].n);
  const first = await start();
  await (await as(first, "acme")).create("/notes");
  await runSql(
    db,
    `WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < ${rows})
     INSERT INTO note (nf_tenant, nf_revision, id, parent, status, created_at, updated_at)
     SELECT 'acme', 1, 'n' || n, 'n1', 'open', n, n FROM counted`,
  );
  const other = await as(first, "globex");
  await other.create("/notes");
  await succeed((await as(first, "platform", ["staff"])).delete("/auth/tenants/acme"));
  while ((await left()) >= rows) await other.create("/notes");
  await other.create("/notes");
  await first.stop("SIGKILL");
  expect(await left()).toBeGreaterThan(0);

  const { stdout } = await ninefold(["export", spec, "--db", db]);
  const exported = stdout.split("\n").filter((line) => line.includes('"nf_tenant":"acme"'));
  expect(exported).toEqual([expect.stringContaining('"status":"deleting"')]);

  const second = await start();
  expectError(await (await as(second, "acme")).get("/notes"), 403, "forbidden");
  await expect.poll(() => listOccupied(db, "acme"), { interval: 500, timeout: 100_000 }).toEqual([]);
  expect((await (await as(second, "globex")).all("/notes")).length).toBeGreaterThanOrEqual(2);
}, 180_000);
