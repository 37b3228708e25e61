import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { inProcess } from "../support/command.js";
import { example, examplePath, scratch, scratchFile } from "../support/files.js";
import { createKey, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const ORDERS = examplePath("orders");
const against = (url, ...flags) => inProcess(["test", ORDERS, "--against", url, ...flags]);

test("the orders scenarios pass against a serve of their spec, twice, but for those that need the sandbox", async () => {
  const [db, junit] = ["data.db", "junit.xml"].map((name) => join(scratch(), name));
  const [shop, packer] = [await createKey(ORDERS, db), await createKey(ORDERS, db, "--role", "warehouse")];
  const { url } = await startServer(["serve", ORDERS, "--db", db]);
  vi.stubEnv("NINEFOLD_KEY_PACKER", packer);
  for (const root of [url, `${url}/v1/`]) {
    const { code, stdout } = await against(root, "--key", `shop=${shop}`, "--junit", junit);
    expect(code, stdout).toBe(0);
    expect(stdout).toContain("7 scenarios: 5 passed, 0 failed, 2 with skipped steps.");
    expect(stdout).toMatch(
      /scenarios.yaml:\d+:\d+: skipped. Moving the clock needs the sandbox.\n +Skipped too: the 4 steps/,
    );
    expect(stdout).not.toContain(shop);
  }
  expect(readFileSync(junit, "utf8").match(/<skipped /g)).toHaveLength(2);
});

test("they name the differences of a service that has drifted", async () => {
  const altered = example("orders")
    .replace("default: usd", "default: eur")
    .replace("tracking: { type: string, readOnly: true }", "tracking: { type: integer, readOnly: true }")
    .replace("tracking: =input.tracking", "tracking: 1")
    .replace("<= self.order.amount", "<= self.order.amount + 1")
    .replace("order_not_paid: { status: 409,", "order_not_paid: { status: 409, code: unpaid,");
  const { url, service } = await serve(altered);
  const keyOf = async (...roles) => (await service.keys.create({ tenant: "acme", roles })).secret;
  const { code, stdout } = await against(
    url,
    "--key",
    `shop=${await keyOf()}`,
    "--key",
    `packer=${await keyOf("warehouse")}`,
  );
  expect(code).toBe(1);
  expect(stdout).toMatch(/body.currency\n +expected: "usd"\n +got: "eur"/);
  expect(stdout).toMatch(
    /order.ship is outside the spec's OpenAPI:\n +body.tracking must be string,null, and is 1\n/,
  );
  expect(stdout).toMatch(/expected: order_not_paid\n +got: 409 .*"unpaid"/);
});

test("it follows no redirect, and says what keeps it from running", async () => {
  const elsewhere = await receiver();
  const given = await receiver((_, response) => (response.setHeader("location", elsewhere.url), 307));
  const redirected = await against(given.url, "--key", "shop=sk_1", "--only", "NOBODY");
  expect(redirected.stdout).toContain("the status 307 is none of 201,");
  expect([redirected.code, given.requests.length, elsewhere.requests]).toEqual([1, 1, []]);

  const keyless = await against(given.url);
  expect(keyless).toMatchObject({ code: 1, stderr: "No step could run." });
  expect(keyless.stdout).toContain("set NINEFOLD_KEY_SHOP, NINEFOLD_KEY_PACKER");
  expect((await against(given.url, "--key", "shopp=1")).stderr).toContain("The callers are: shop, packer.");
  for (const key of ["sk_live_SECRET", "shop=sk_live\nSECRET"]) {
    const { code, stderr } = await against(given.url, "--key", key);
    expect([code, stderr.includes("sk_live")]).toEqual([1, false]);
  }
  const climbing = scratchFile(
    "up.yaml",
    "scenarios: { up: [{ request: GET /../live, caller: $anonymous }] }",
  );
  expect((await against(`${new URL(given.url).origin}/mock`, climbing)).stdout).toContain(
    "so it is not sent",
  );
  expect((await against("localhost:80")).stderr).toContain("takes an http or https URL");
  expect(given.requests).toHaveLength(1);
});

test("a tenant goes where the spec's requests have it", async () => {
  const given = await receiver(() => 500);
  await inProcess([
    "test",
    examplePath("twilio"),
    "--against",
    given.url,
    "--key",
    "someone=token",
    "--tenant",
    "AC1",
    "--only",
    "own code",
  ]);
  expect(given.requests).toMatchObject([
    {
      url: expect.stringContaining("/Accounts/AC1/Messages.json"),
      headers: { authorization: `Basic ${btoa("AC1:token")}` },
      body: "To=%2B15551230001&Body=Hi",
    },
  ]);
});

test("a reply that repeats the key or nests without end fails its step, and no more", async () => {
  for (const body of ['{"detail":"Bad key sk_live_12345"}', "[".repeat(100_000) + "]".repeat(100_000)]) {
    const server = createServer((_, response) =>
      response.writeHead(401, { "content-type": "application/problem+json" }).end(body),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const { stdout } = await against(
      `http://127.0.0.1:${(server.address() as any).port}`,
      "--key",
      "shop=sk_live_12345",
      "--only",
      "nobody",
    );
    expect(stdout).toMatch(/(Bad key \*\*\*|more than 500 levels).*1 failed/s);
    expect(stdout).not.toContain("sk_live");
  }
});
