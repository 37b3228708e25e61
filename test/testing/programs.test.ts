import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connectSandbox } from "../../src/testing/index.js";
import { client } from "../support/client.js";
import { example, examplePath, ROOT, scratch, scratchFile } from "../support/files.js";
import { CLI, launch, listening, startServer } from "../support/process.js";

/** A user's project: the orders spec, and each js block of a page, under the name in its first line. */
function projectOf(page) {
  const cwd = scratch();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/ninefold"));
  for (const name of ["vitest", "fastify"])
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  writeFileSync(join(cwd, "package.json"), '{ "type": "module" }');
  writeFileSync(join(cwd, "service.yaml"), example("orders"));
  for (const [, code, name] of readFileSync(join(ROOT, "docs/guides", page), "utf8").matchAll(
    /```js\n(\/\/ (\S+)\n.*?)```/gs,
  ))
    writeFileSync(join(cwd, name), code);
  return cwd;
}

test("the how-to for node:test passes, and its process ends by itself", async () => {
  const args = ["--test-reporter=tap", "retries.test.js"];
  const { code, stdout, stderr } = await launch(process.execPath, args, {
    cwd: projectOf("testing-a-client.md"),
  }).ended;
  expect([code, stderr], stdout).toEqual([0, ""]);
  expect(stdout).toContain("# pass 1");
});

test("the how-to for Vitest passes", async () => {
  const args = [join(ROOT, "node_modules/vitest/vitest.mjs"), "run", "orders.test.js"];
  const options = { cwd: projectOf("testing-a-client.md"), env: { NO_COLOR: "1" } };
  const { code, stdout, stderr } = await launch(process.execPath, args, options).ended;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain("1 passed");
});

test("close leaves nothing running, whatever was under way", async () => {
  const cwd = projectOf("testing-a-client.md");
  const temporary = scratch();
  const program = `
    import { readdirSync } from "node:fs";
    import { startSandbox } from "ninefold/testing";
    const sandbox = await startSandbox("service.yaml");
    const tenant = await sandbox.createTenant();
    await tenant.run("$webhook.create", { input: { url: tenant.inboxUrl + "?status=500", events: ["*"] } });
    const { id } = await tenant.run("customer.create", { input: { email: "a@example.com" } });
    await tenant.run("order.create", { input: { customer: id, amount: 1 } });
    await tenant.advance("1m");
    await tenant.fetch("/v1/events", { headers: { accept: "text/event-stream" } });
    await tenant.addFault({ operation: "order.list", delay: "10m" });
    const held = tenant.fetch("/v1/orders").catch(() => {});
    await tenant.waitForWebhook({ timeout: 20000 });
    await Promise.all([sandbox.close(), sandbox.close(), held]);
    console.log(JSON.stringify(readdirSync(process.env.TMPDIR)));`;
  const { ended } = launch(process.execPath, ["--input-type=module", "-e", program], {
    cwd,
    env: { TMPDIR: temporary },
  });
  expect(await ended).toEqual({ code: 0, stdout: "[]\n", stderr: "" });
});

test("the examples of docs/guides/library.md run", async () => {
  const options = { cwd: projectOf("library.md"), env: { PORT: "0" } };
  for (const [file, prefix] of [
    ["server.js", ""],
    ["app.js", "/api"],
  ]) {
    const { url, output, stop } = await listening(launch(process.execPath, [file], options));
    const api = client(url, { authorization: `Bearer ${/sk_\w+/.exec(output.stdout)?.[0]}` });
    const { headers } = await api.post(`${prefix}/v1/customers`, { email: `${file}@example.com` });
    expect((await api.get(headers.get("location"))).body.email).toBe(`${file}@example.com`);
    expect(await stop()).toMatchObject({ code: 0, stderr: "" });
  }
});

test("dev has the routes, takes a token, and keeps the mistakes of the last save", async () => {
  const file = scratchFile("service.yaml", example("orders"));
  const token = "a-token-for-this-test";
  const { url, output } = await startServer(["dev", file], { env: { NINEFOLD_SANDBOX_TOKEN: token } });
  await expect(connectSandbox(url).createTenant()).rejects.toMatchObject({ code: "unauthenticated" });
  const tenant = await connectSandbox(url, { token }).createTenant();
  const problem = async () =>
    (await client(url).get("/_sandbox", { authorization: `Bearer ${token}` })).body.problem;
  writeFileSync(file, example("orders").replace("maxLength: 200", "maxLenght: 200"));
  await expect.poll(problem).toMatchObject({ diagnostics: [{ line: 12, severity: "error" }] });
  writeFileSync(file, example("orders"));
  await expect.poll(problem).toBeNull();
  expect((await tenant.fetch("/v1/orders")).status).toBe(200);
  expect(output.stdout).not.toContain(token);
});

test("serve has none of the routes, and loads none of the code", async () => {
  const hooks = scratchFile(
    "hooks.mjs",
    `export function load(url, context, next) {
      if (url.includes("/dist/testing/")) throw new Error("loaded " + url);
      return next(url, context);
    }`,
  );
  const register = scratchFile(
    "register.mjs",
    `import { register } from "node:module"; register("file://${hooks}");`,
  );
  const run = (...args) =>
    launch(process.execPath, ["--import", register, CLI, ...args, examplePath("orders"), "--port", "0"]);
  const { url } = await listening(run("serve", "--db", join(scratch(), "data.db")));
  await expect(connectSandbox(url).createTenant()).rejects.toThrow("answered 404, and is no sandbox");
  expect((await run("dev").ended).stderr).toContain("loaded file:");
});

test("dev on any other address makes up a token, and asks for it even from loopback", async () => {
  const started = await startServer(["dev", examplePath("orders"), "--host", "0.0.0.0"]);
  const url = started.url.replace("0.0.0.0", "127.0.0.1");
  const token = /Sandbox token: (\S+)/.exec(started.output.stdout)?.[1];
  await expect(connectSandbox(url).createTenant()).rejects.toMatchObject({ code: "unauthenticated" });
  expect((await connectSandbox(url, { token }).createTenant()).key).toMatch(/^sk_/);
});
