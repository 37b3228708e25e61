import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { example, examplePath, ROOT, scratchFile } from "../../support/files.js";
import { ninefold } from "../../support/process.js";
import { receiver } from "../../support/receiver.js";
import { serve } from "../../support/service.js";
import { generate, load, project, typeCheck } from "./support.js";

const SLOW = 120_000;

const WRONG = [
  ['api.order.create({ body: { customer: "c", amount: 1, noet: "x" } })', "noet"],
  ['api.order.create({ body: { customer: "c" } })', "amount"],
  ['api.order.create({ body: { customer: "c", amount: 1, status: "paid" } })', "status"],
  ['api.order.update({ path: { id: "o" }, body: { amuont: 1 } })', "amuont"],
  ['api.order.list({ query: { stauts: "paid" } })', "stauts"],
  ["api.order.pay()", "Expected 1"],
  ['(await api.order.get({ path: { id: "o" } })).totl', "totl"],
  ["(await api.order.list.items().next()).value?.totl", "totl"],
  ['((error: unknown) => error instanceof ApiError && error.code === "refund_too_big")', "refund_too_big"],
  ['((event: ServiceEvent) => event.type === "refund.created" && event.data.tracking)', "tracking"],
];

test(
  "the documented client type-checks, takes an order to its refund, and refuses wrong names",
  { timeout: SLOW },
  async () => {
    const { folder, write } = project();
    const { code, stderr } = await ninefold(["client", examplePath("orders"), "-o", folder]);
    expect([code, stderr]).toEqual([0, ""]);
    const usage = write(
      "usage.ts",
      /```ts\n(.*?)\n```/s.exec(readFileSync(join(ROOT, "docs/guides/clients.md"), "utf8"))?.[1],
    );
    const head =
      'import { ApiError, type Client, type ServiceEvent } from "./client.js"; declare const api: Client;';
    const wrong = write("wrong.ts", [head, ...WRONG.map(([line]) => `${line};`)].join("\n"));
    expect(typeCheck([usage, wrong])).toEqual(
      WRONG.map(([, word], at) => expect.stringMatching(`^wrong.ts:${at + 2} .*${word}`)),
    );

    const { url, service, api } = await serve(example("orders"));
    const hook = await receiver();
    const { secret } = await api.create("/v1/webhooks", { url: hook.url, events: ["refund.created"] });
    const key = await service.keys.create({ tenant: "acme", roles: ["warehouse"] });
    const { sellAndRefund, receive } = await load(usage);
    const orders = await sellAndRefund(url, key.secret);
    expect(orders).toMatchObject([{ status: "shipped", amount: 1000, refunded: 1000 }]);
    await expect.poll(() => hook.requests.length).toBe(1);
    expect(await receive(hook.requests[0], secret)).toBe(orders[0].id);
  },
);

test(
  "every example's client type-checks, and so does one whose text looks like code",
  { timeout: SLOW },
  async () => {
    const { write } = project();
    const fetched = await receiver();
    const nasty = '*/ throw 1; /* `${x}` " \\ \u2028\n throw 2; //';
    const odd = JSON.stringify({
      ninefold: 1,
      service: { name: nasty, summary: nasty },
      resources: {
        constructor: {
          description: nasty,
          fields: {
            kind: { type: "string", enum: [nasty], default: nasty, description: nasty },
            link: { type: "json", default: { $ref: fetched.url } },
          },
          operations: { create: { description: nasty } },
        },
      },
      errors: { codes: { odd: { status: 409, code: nasty, message: nasty } }, cases: [{ status: 200 }] },
    });
    const files = [write("odd.ts", (await generate(odd)).source)];
    for (const name of readdirSync(join(ROOT, "examples")).filter((each) => existsSync(examplePath(each))))
      files.push(write(`${name}.ts`, (await generate(example(name), undefined, examplePath(name))).source));
    expect(typeCheck(files)).toEqual([]);
    expect((await load(files[0])).createClient({ baseUrl: fetched.url }).constructor.create).toBeTypeOf(
      "function",
    );
    expect(fetched.requests).toEqual([]);
  },
);

test("the command leaves other files alone", async () => {
  const theirs = scratchFile("client.ts", "// Mine.");
  const { code, stderr } = await ninefold(["client", examplePath("library"), "-o", join(theirs, "..")]);
  expect([code, readFileSync(theirs, "utf8")]).toEqual([1, "// Mine."]);
  expect(stderr).toContain("did not generate it");
  expect((await ninefold(["client", examplePath("library"), "-o", `${theirs}.js`])).stderr).toContain(
    "ends in .ts",
  );
});
