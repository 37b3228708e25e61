// What each view of a model makes of signed requests, routes that choose, and a route's own credentials.
import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { describeRoutes } from "../../src/server/console/reference.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { diff, edited } from "../support/edits.js";
import { compile, serve } from "../support/service.js";
import { DOORS, SECRET, signed } from "../support/signed.js";
import { generate, load, project } from "./client/support.js";
import { createJudge } from "./openapi/conformance.js";
import { resolve } from "./openapi/generate.js";

const model = compile(DOORS);

test("OpenAPI gives each path what its entries take, and describes every reply", async () => {
  const document: any = createOpenApi(model);
  const [hook, commands, contact] = ["/hook", "/commands", "/contact"].map(
    (path) => document.paths[path].post,
  );
  expect(document.security).toEqual([{ key: [] }]);
  expect(document.components.securitySchemes.bank).toMatchObject({
    type: "apiKey",
    in: "header",
    name: "webhook-signature",
  });
  expect([hook.security, commands.security, contact.security]).toEqual([
    [{ bank: [] }],
    undefined,
    [{}, { key: [] }],
  ]);
  const names = hook.parameters.map((one) => resolve(document, one).name);
  expect(names).toEqual(expect.arrayContaining(["webhook-id", "webhook-timestamp"]));
  expect(names).not.toContain("Idempotency-Key");
  expect(hook.description).toContain("2. Otherwise, it answers 202.");

  const { api, anonymous } = await serve(DOORS, { env: { BANK_SECRET: SECRET } });
  const send = (id, body) => anonymous.post("/hook", body, signed(id, body));
  const settled = '{"type":"settled","invoice":1}';
  const exchanges = [
    [commands, await api.post("/commands", { do: "open", amount: 5 })],
    [commands, await api.post("/commands", { do: "ping" })],
    [commands, await api.post("/commands", {})],
    [hook, await send("a", settled)],
    [hook, await send("a", settled)],
    [hook, await send("b", settled)],
    [hook, await send("c", "{}")],
    [hook, await send("d", "{")],
    [hook, await api.post("/hook", {})],
  ];
  expect(exchanges.map(([, { status }]) => status)).toEqual([201, 200, 404, 200, 204, 409, 202, 400, 401]);
  const judge = createJudge(document);
  expect(exchanges.flatMap(([operation, reply]) => judge(operation, reply) ?? [])).toEqual([]);
});

test("the client calls a route that chooses, and leaves out one that is only for a signed sender", async () => {
  const { source, gaps } = await generate(DOORS);
  expect(gaps).toEqual(["There is no call for POST /hook: it takes only signed requests."]);
  const { url, service } = await serve(DOORS, { env: { BANK_SECRET: SECRET } });
  const { secret: key } = await service.keys.create({ tenant: "acme" });
  const api = (await load(project().write("client.ts", source))).createClient({ baseUrl: url, key });
  expect(await api["POST /commands"]({ body: { do: "ping" } })).toEqual({ pong: true });
  expect(await api["POST /commands"]({ body: { do: "open", amount: 5 } })).toMatchObject({ amount: 5 });
  expect(Object.keys(api.invoice)).toEqual(["list", "create"]);
});

test("describe says which requests each entry takes, from whom, and how they are signed", () => {
  const text = describeService(model, model.versions.current, loadBaseline());
  const section = (title) => text.split(/^### /m).find((part) => part.startsWith(title));
  expect(section("`POST /hook`, entry 1")).toMatch(
    /if `request.body.type == 'settled'`.*Only credentials of `bank` count.*comes again gets 204/s,
  );
  expect(section("`POST /hook`, entry 2")).toContain("Takes a request that no earlier entry has.");
  expect(section("`POST /contact`")).toContain("Needs no credentials.");
  expect(section("`POST /contact`")).not.toContain("Authorization");
  expect(section("`GET /invoices`")).toContain("Authorization: Bearer");
  expect(text).toMatch(/signed request.*`webhook-signature`.*HMAC-SHA256/);
});

test("the console's reference tells the entries of a path apart", () => {
  expect(describeRoutes(model).filter(({ path }) => path === "/hook")).toMatchObject([
    {
      entry: 1,
      when: "request.body.type == 'settled'",
      credentials: "Only these schemes count: bank (signed).",
    },
    { entry: 2, when: undefined, status: 202 },
  ]);
});

const ROUTES = "endpoints > routes";
const first =
  (change) =>
  ([entry, ...rest]) => [{ ...entry, ...change }, ...rest];

test.each<[string, unknown, string[]]>([
  [`${ROUTES} > POST /contact > public`, undefined, ["breaking"]],
  [`${ROUTES} > GET /invoices`, { operation: "invoice.list", public: true }, ["safe"]],
  [`${ROUTES} > GET /invoices`, { operation: "invoice.list", schemes: ["key"] }, []],
  [`${ROUTES} > GET /invoices`, { operation: "invoice.list", schemes: ["key", "bank"] }, ["safe"]],
  [`${ROUTES} > GET /invoices`, { operation: "invoice.list", schemes: ["bank"] }, ["breaking"]],
  [`${ROUTES} > GET /invoices`, { operation: "invoice.list", when: "=false" }, ["breaking"]],
  [`${ROUTES} > POST /hook`, first({ when: "=request.body.type == 'paid'" }), ["risky"]],
  [`${ROUTES} > POST /hook`, (list) => list.slice(1), ["breaking"]],
  [`${ROUTES} > POST /hook`, (list) => list.slice(0, 1), ["breaking"]],
  [`${ROUTES} > POST /commands`, (list) => list.toReversed(), ["risky"]],
  [`${ROUTES} > POST /commands`, (list) => [...list, "invoice.list"], ["safe"]],
  [`${ROUTES} > POST /commands`, (list) => [{ when: "=true", status: 204 }, ...list], ["risky"]],
  ["auth > schemes > bank > leeway", "1m", ["risky"]],
  [
    "auth > schemes > bank",
    (bank) => ({ ...bank, signature: { text: "=body" }, signatures: "=url" }),
    ["breaking", "risky"],
  ],
])("diff rates a change to %s (%#)", (path, value, severities) => {
  const { changes } = diff(DOORS, edited(DOORS, { [path]: value }));
  expect([...new Set(changes.map(({ severity }) => severity))].toSorted()).toEqual(severities);
});
