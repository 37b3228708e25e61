import { existsSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { client, expectError } from "../../support/client.js";
import { TOKEN } from "../../support/console.js";
import { examplePath, scratch, scratchFile } from "../../support/files.js";
import { env, notes } from "../../support/operators.js";
import { createKey, ninefold, startServer } from "../../support/process.js";

const ORDERS = examplePath("orders");

/** An environment in which loading anything from this folder of dist/ is an error. */
function forbidding(folder) {
  const hooks = scratchFile(
    "hooks.mjs",
    `export function load(url, context, next) {
      if (url.includes("/dist/${folder}/")) throw new Error("loaded " + url);
      return next(url, context);
    }`,
  );
  const register = `import { register } from "node:module"; register("${pathToFileURL(hooks).href}");`;
  return { NODE_OPTIONS: `--import ${pathToFileURL(scratchFile("register.mjs", register)).href}` };
}

test("under serve it is off, and not loaded, without a token", async () => {
  const args = ["serve", ORDERS, "--db", join(scratch(), "data.db")];
  const options = { env: forbidding("server/console") };
  const { url } = await startServer(args, options);
  for (const path of ["/_console", "/_console/api/spec"])
    expectError(await client(url).get(path), 404, "not_found");
  expect((await ninefold([...args, "--console-token", TOKEN], options)).stderr).toContain("loaded file:");
});

test("a short token is refused before the database is made", async () => {
  const db = join(scratch(), "data.db");
  const { code, stderr } = await ninefold(["serve", ORDERS, "--db", db, "--console-token", "short"]);
  expect([code, existsSync(db)]).toEqual([1, false]);
  expect(stderr).toContain("at least 32");
});

test("under serve only the token opens it, and writes are logged", async () => {
  const db = join(scratch(), "data.db");
  const key = await createKey(ORDERS, db);
  const { url, output } = await startServer(["serve", ORDERS, "--db", db], {
    env: { ...forbidding("testing"), NINEFOLD_CONSOLE_TOKEN: TOKEN },
  });
  const api = client(`${url}/_console/api`);
  const create = { operation: "customer.create", input: { email: "ada@example.com" } };
  for (const authorization of ["", TOKEN, `Bearer ${key}`, `Bearer ${TOKEN}0`, `Bearer ${TOKEN.slice(1)}`]) {
    expectError(await api.get(`/spec?token=${TOKEN}`, { authorization }), 401, "unauthenticated");
    expectError(await api.post("/run", create, { authorization }), 401, "unauthenticated");
  }
  const page = await client(url).get("/_console");
  expect([page.status, page.text.includes("orders")]).toEqual([401, false]);
  expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
  expect((await client(url).get("/_console/..%2Fconsole.js")).status).toBe(404);

  const authorization = `Bearer ${TOKEN}`;
  expectError(await client(url).get("/v1/orders", { authorization }), 401, "unauthenticated");
  expect((await api.get("/status", { authorization })).body.sandbox).toBeUndefined();
  const { body } = await api.post("/run?tenant=acme", create, { authorization });
  await expect.poll(() => output.stderr).toMatch(new RegExp(`"customer.create".*"acme".*"${body.id}"`));
  expect(output.stderr).toContain('"refused"');
  expect(output.stderr).not.toContain(TOKEN);
});

test("under serve, --console operators opens it to them alone, and needs a spec that has any", async () => {
  const [spec, db] = [scratchFile("service.yaml", notes()), join(scratch(), "data.db")];
  const key = await createKey(spec, db, "--tenant", "platform", "--role", "staff");
  const { url } = await startServer(["serve", spec, "--db", db, "--console", "operators"], { env });
  const status = (token) => client(url).get("/_console/api/status", { authorization: `Bearer ${token}` });
  expect([(await status(key)).status, (await status("undefined")).status]).toEqual([200, 401]);
  const { stderr } = await ninefold(["serve", ORDERS, "--db", db, "--console", "operators"]);
  expect(stderr).toContain('needs "auth.operator"');
});

test("under dev it needs no credentials, and refuses a foreign Host or Origin", async () => {
  const { url, output } = await startServer(["dev", ORDERS]);
  const statusOf = (path, headers) =>
    new Promise((resolve) =>
      request(url + path, { headers, agent: false }, (reply) => resolve(reply.resume().statusCode)).end(),
    );
  for (const path of ["/_console", "/_console/api/status"]) {
    expect(await statusOf(path, {})).toBe(200);
    expect(await statusOf(path, { host: "rebound.example" })).toBe(403);
    expect(await statusOf(path, { origin: "https://other.example" })).toBe(403);
  }
  expect(output.stdout).toContain(`${url}/_console`);
});

test("under dev with a sandbox token, it needs that token", async () => {
  const { url } = await startServer(["dev", ORDERS, "--sandbox-token", TOKEN]);
  expectError(await client(url).get("/_console/api/status"), 401, "unauthenticated");
  expect((await client(url).get("/_console/api/status", { authorization: `Bearer ${TOKEN}` })).status).toBe(
    200,
  );
});
