import { createHmac } from "node:crypto";
import { request as httpRequest } from "node:http";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../../../src/index.js";
import { fastifyPlugin } from "../../../src/server/service/mount.js";
import { client, expectError } from "../../support/client.js";
import { freshDatabase, runSql } from "../../support/database.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serveNodes, tally, times } from "../../support/nodes.js";
import { openSandbox } from "../../support/sandbox.js";
import { serve } from "../../support/service.js";
import { SECRET, signed } from "../../support/signed.js";
import { exportOf, loadInto } from "../../support/transfer.js";

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const env = { BANK_SECRET: SECRET };

const specWith = (scheme = "tenant: acme", rest = "") => `
ninefold: 1
resources:
  payment:
    id: { kind: counter }
    fields:
      amount: { type: integer, required: true, minimum: 1 }
      by: { type: string, default: =caller.id, readOnly: true }
states:
  payment:
    status:
      values: [paid, refunded, doubted]
      initial: paid
      transitions:
        refund: { from: paid, to: refunded }
        doubt: { from: [paid, doubted], to: doubted, failAfter: [{ when: =true, error: invalid_state }] }
auth:
  schemes:
    key: { type: apiKey }
    bank: { type: signature, secret: { env: BANK_SECRET }, roles: [bank], ${scheme} }
  roles: [bank]
  failures: { limit: 10, per: 1h }
  allow: { "*": "='bank' in caller.roles", payment.get: true, payment.list: true }
endpoints:
  request: { unknownFields: ignore, formats: [json, form] }
  routes:
    GET /payments: payment.list
    POST /payments: payment.create
    POST /hook:
      - { when: "=request.body.type == 'paid'", schemes: bank, operation: payment.create }
      - { when: "=request.body.type == 'refunded'", schemes: bank, operation: payment.refund, where: &id { id: =request.body.payment } }
      - { when: "=request.body.type == 'doubted'", schemes: bank, operation: payment.doubt, where: *id }
      - { schemes: bank, status: 202 }
    POST /other: { schemes: [bank, key], operation: payment.create, status: 200, mediaType: text/plain, body: "[accepted]" }
    POST /raw: { schemes: bank, status: 202 }
${rest}`;

const paid = (amount, more = {}) => JSON.stringify({ type: "paid", amount, ...more });
const hmac = (text) => createHmac("sha256", SECRET).update(text).digest("hex");

async function start(scheme?, rest?, options = {}) {
  const served = await serve(specWith(scheme, rest), { env, ...options });
  onTestFinished(() => expect(served.faults()).toEqual([]));
  const send = (id, body, signing?, path = "/hook") =>
    served.anonymous.post(path, body, signed(id, body, signing));
  const amounts = async () => (await served.api.all("/payments")).map(({ amount }) => amount).toReversed();
  return { ...served, send, amounts };
}

describe("a signature", () => {
  test("admits its sender with the scheme's name, tenant and roles, only where the route names it", async () => {
    const { send, api, amounts } = await start();
    const body = `\ufeff{ "type":"paid",\r\n "amount": 5.0, "note": "é\\u00e9😀" }\n`;
    expect((await send("a", body)).body).toMatchObject({ amount: 5, by: "bank" });
    expect((await send("b", '{"type":"news"}')).status).toBe(202);
    expectError(await send("c", paid(6), {}, "/payments"), 401, "unauthenticated");
    const keyed = await api.post("/hook", paid(7));
    expectError(keyed, 401, "unauthenticated");
    expect([keyed.body.detail, keyed.headers.get("www-authenticate")]).toEqual([
      "Send a signed request.",
      "Signature",
    ]);
    expectError(await api.post("/other", paid(8)), 403, "forbidden");
    expect(await amounts()).toEqual([5]);
  });

  test("that is wrong or stale gets 401 before the body is parsed, and the log says why", async () => {
    const { anonymous, send, amounts, observed, clock } = await start();
    const good = signed("a", paid(5));
    const attempts = [
      [paid(50), good],
      [`${paid(5)} `, good],
      ["{", good],
      [paid(5), { ...good, "webhook-id": "b" }],
      [paid(5), { ...good, "webhook-timestamp": String(Number(good["webhook-timestamp"]) + 1) }],
      [paid(5), { ...good, "webhook-timestamp": "soon" }],
      [paid(5), { ...good, "webhook-signature": "v1," }],
      [paid(5), { ...good, "webhook-signature": good["webhook-signature"].replace("v1", "v2") }],
      [paid(5), signed("a", paid(5), { secret: "whsec_b3RoZXI=" })],
    ];
    for (const [body, headers] of attempts)
      expectError(await anonymous.post("/hook", body, headers), 401, "unauthenticated");
    for (const offset of [-6 * MINUTE, 6 * MINUTE]) {
      const reply = await send("a", paid(5), { at: new Date(Date.now() + offset) });
      expect([reply.status, reply.body.detail]).toEqual([
        401,
        "This was signed at a time more than 5m from the present.",
      ]);
    }
    expect(await amounts()).toEqual([]);
    expect(observed).toContainEqual({
      kind: "credential",
      scheme: "bank",
      reason: "the signature does not match the secret and the recipe",
    });
    expectError(await send("a", "{"), 400, "malformed_request");
    clock.advance(DAY);
    const several = { ...good, "webhook-signature": `v1,AAAA v2,x ${good["webhook-signature"]}` };
    expect((await anonymous.post("/hook", paid(5), several)).status).toBe(201);
  });

  test("covers the very bytes, also where they are no text", async () => {
    const { anonymous } = await start(
      "signature: { text: =body }, signatures: \"=request.headers['x-sig']\"",
    );
    const headers = { "x-sig": hmac(Buffer.from([0xff, 1])).toUpperCase() };
    expect((await anonymous.post("/raw", Buffer.from([0xff, 1]), headers)).status).toBe(202);
    expect((await anonymous.post("/raw", Buffer.from([0xfe, 1]), headers)).status).toBe(401);
    expect((await anonymous.post("/raw", Buffer.from([0xff]), { "x-sig": hmac("\ufffd") })).status).toBe(401);
  });

  test("over JSON does not let a copy be read as a form", async () => {
    const { anonymous, amounts } = await start();
    const post = (body) =>
      anonymous.post("/hook", body, {
        ...signed("a", body),
        "content-type": "application/x-www-form-urlencoded",
      });
    expectError(await post('{"type":"news","name":"&type=paid&amount=9&"}'), 401, "unauthenticated");
    await post("type=paid&amount=5");
    expect(await amounts()).toEqual([5]);
  });

  test("keeps to the real clock in a sandbox, whose tenant's clock runs ahead", async () => {
    const { url, tenant } = await openSandbox(specWith("tenant: =request.body.shop"), { env });
    const shop = await tenant();
    const body = paid(5, { shop: shop.id });
    for (const status of [201, 204]) {
      await shop.advance("200d");
      expect((await client(url).post("/hook", body, signed("a", body))).status).toBe(status);
    }
    expect(await shop.api.all("/payments")).toHaveLength(1);
  });

  test("is needed on its route even where the operation is public on others", async () => {
    const spec = specWith().replace(/allow: .*/, 'allow: { "*": true }\n  public: [payment.create]');
    const { anonymous } = await serve(spec, { env });
    for (const path of ["/hook", "/other"])
      expectError(await anonymous.post(path, paid(5)), 401, "unauthenticated");
    expect((await anonymous.post("/payments", paid(5))).status).toBe(201);
  });

  test("may be by either secret during a rotation", async () => {
    const next = "whsec_bmV4dCBzZWNyZXQ=";
    const { send, amounts } = await start(undefined, "", {
      env: { BANK_SECRET: `${next}\n`, BANK_SECRET_PREVIOUS: SECRET },
    });
    await send("a", paid(1));
    await send("b", paid(2), { secret: next });
    expect((await send("a", paid(1), { secret: next })).status).toBe(204);
    expect(await amounts()).toEqual([1, 2]);
  });

  test.each([
    [{}, "The scheme bank needs the environment variable BANK_SECRET, which is not set."],
    [{ BANK_SECRET: "whsec_" }, "The secret of the scheme bank in BANK_SECRET is not base64"],
    [
      { ...env, BANK_SECRET_PREVIOUS: "ab=a long and strong secret" },
      "in BANK_SECRET_PREVIOUS is not base64",
    ],
  ])("needs a usable secret to start: %j", async (given, message) => {
    await expect(serve(specWith(), { env: given })).rejects.toThrow(message);
  });

  test("may name its tenant, and needs no version or idempotency key", async () => {
    const rest = "versions: { current: v2, required: true }\nlimits: { idempotency: { required: true } }";
    const { send, as } = await start("tenant: =request.body.shop", rest);
    for (const shop of ["north", "south"])
      expect((await send("a", paid(shop === "north" ? 1 : 2, { shop }))).status).toBe(201);
    for (const shop of [undefined, "", "$system", {}])
      expect((await send("b", paid(3, { shop }))).body.detail).toBe("This message names no tenant.");
    const south = (await as({ tenant: "south" })).with({ "api-version": "v2" });
    expect(await south.all("/payments")).toMatchObject([{ amount: 2 }]);
  });

  test("is checked against the whole URL under a prefix in Fastify", async () => {
    const { service, amounts } = await start(
      "tenant: acme, signature: { text: =url + body }, signatures: \"=request.headers['x-sig']\"",
    );
    const app = Fastify();
    await app.register(fastifyPlugin(service), { prefix: "/api" });
    const url = await app.listen({ host: "127.0.0.1", port: 0 });
    onTestFinished(() => app.close());
    const post = (path) => client(url).post("/api/hook", paid(5), { "x-sig": hmac(url + path + paid(5)) });
    expect([(await post("/hook")).status, (await post("/api/hook")).status]).toEqual([401, 201]);
    expect(await amounts()).toEqual([5]);
  });
});

describe("a message whose tenant is outside its body", () => {
  const BY_HEADER = `tenant: "=request.headers['x-shop']"`;
  const post = (api, shop, headers, body = paid(5)) =>
    api.post("/hook", body, { ...headers, "x-shop": shop });

  test("belongs to the first tenant that it comes to, also if it had no effect there, and after a load", async () => {
    const { anonymous, as, service } = await start(BY_HEADER);
    const refund = '{"type":"refunded","payment":9}';
    const [first, refused] = [signed("a", paid(5)), signed("r", refund)];
    expect((await post(anonymous, "north", first)).status).toBe(201);
    expect((await post(anonymous, "north", refused, refund)).status).toBe(404);
    const copy = await post(anonymous, "south", first);
    expect([copy.status, copy.body.detail]).toEqual([401, "This message was sent to another tenant."]);
    expect((await post(anonymous, "south", refused, refund)).status).toBe(401);
    expect((await post(anonymous, "north", first)).status).toBe(204);
    expect((await post(anonymous, "south", signed("a", paid(6)), paid(6))).status).toBe(201);
    expect(await (await as({ tenant: "south" })).all("/payments")).toMatchObject([{ amount: 6 }]);

    const other = await freshDatabase();
    await loadInto(other, service.model, await exportOf({ service }));
    const tenants = await runSql(other, "SELECT nf_tenant FROM nf_tenant ORDER BY 1");
    expect(tenants.map((row) => row.nf_tenant)).toEqual(["acme", "north", "south"]);
    const moved = await start(BY_HEADER, "", { db: other });
    expect((await post(moved.anonymous, "south", first)).status).toBe(401);
  });

  test("reaches one tenant when its copies come at once, to two nodes", async () => {
    const { api } = await serveNodes(specWith(BY_HEADER), { env });
    const headers = signed("a", paid(5));
    expect(tally(await times(20, (index) => post(api, `shop${index}`, headers)))).toEqual({
      201: 1,
      401: 19,
    });
  });
});

describe("a repeated message", () => {
  test("has no second effect: signed afresh, on another route, after a restart, or days later", async () => {
    const first = await start();
    await first.send("a", paid(5));
    await first.stop();
    const { send, amounts, clock } = await start(undefined, "", { db: first.db });
    clock.advance(400 * DAY);
    const repeat = await send("a", paid(6), { at: new Date(Date.now() - MINUTE) });
    expect([repeat.status, repeat.text, repeat.headers.get("idempotent-replayed")]).toEqual([
      204,
      "",
      "true",
    ]);
    expect(await send("a", paid(5), {}, "/other")).toMatchObject({ status: 200, text: "[accepted]" });
    await send("b", paid(5));
    expect(await amounts()).toEqual([5, 5]);
  });

  test("has none when its copies come at once, to two nodes", async () => {
    const { api, faults } = await serveNodes(specWith(), { env });
    const replies = await times(60, (index) =>
      api.post("/hook", paid(1 + (index % 5)), signed(`m${index % 5}`, paid(1 + (index % 5)))),
    );
    expect(tally(replies)).toEqual({ 201: 5, 204: 55 });
    expect(await api.all("/payments")).toHaveLength(5);
    expect(faults()).toEqual([]);
  });

  test("runs if it was refused before, and not if it was stored with a failure", async () => {
    const { send, api } = await start();
    const [refund, doubt] = ['{"type":"refunded","payment":1}', '{"type":"doubted","payment":2}'];
    expectError(await send("r", refund), 404, "not_found");
    expectError(await send("a", paid(0)), 422, "validation_failed");
    for (const id of ["a", "b"]) expect((await send(id, paid(5))).status).toBe(201);
    expect([(await send("r", refund)).status, (await send("r", refund)).status]).toEqual([200, 204]);
    expect([(await send("d", doubt)).status, (await send("d", doubt)).status]).toEqual([409, 204]);
    expect(await api.all("/payments")).toMatchObject([{ status: "doubted" }, { status: "refunded" }]);
  });

  test("is known by its body where there is no id", async () => {
    const { anonymous, amounts, db } = await start(`tenant: acme, signatures: "=request.headers['x-sig']",
      sentAt: "=request.headers['x-at']", signature: { text: "=string(int(sent_at)) + body" }`);
    const now = Math.floor(Date.now() / 1000);
    const send = (body, at, path = "/hook") =>
      anonymous.post(path, body, { "x-at": String(at), "x-sig": hmac(at + body) });
    await send(paid(5), now);
    expect((await send(paid(5), now - 9)).status).toBe(204);
    expect((await send(paid(5), now - 9, "/other")).status).toBe(200);
    await send(paid(6), now);
    expect(await amounts()).toEqual([5, 6]);
    const days = (await runSql(db, "SELECT expires_at FROM nf_replay")).map((row) =>
      Math.round((Number(row.expires_at) - Date.now()) / DAY),
    );
    expect(new Set(days)).toEqual(new Set([90]));
  });

  test("is known for ever where signatures never expire, also under another id that is not signed", async () => {
    const { anonymous, amounts, db } = await start(`tenant: acme, signatures: "=request.headers['x-sig']",
      id: "=request.headers['x-id']", signature: { text: =body }`);
    const send = (id, body) => anonymous.post("/hook", body, { "x-id": id, "x-sig": hmac(body) });
    await send("a", paid(5));
    expect((await send("b", paid(5))).status).toBe(204);
    expect((await send("b", paid(6))).status).toBe(201);
    expect(await amounts()).toEqual([5, 6]);
    const ends = (await runSql(db, "SELECT expires_at FROM nf_replay")).map((row) => Number(row.expires_at));
    expect(new Set(ends)).toEqual(new Set([Number.MAX_SAFE_INTEGER]));
  });
});

describe("strangers", () => {
  /** Announces a body and sends none of it. */
  const announce = (url, bytes, headers) =>
    new Promise((resolve, reject) => {
      const sent = httpRequest(`${url}/hook`, {
        method: "POST",
        headers: { ...headers, "content-length": bytes },
      });
      sent.on("response", ({ statusCode }) => (resolve(statusCode), sent.destroy())).on("error", reject);
      sent.flushHeaders();
    });

  test("are refused unread without a signature, over the limit, or after many forgeries", async () => {
    const { url, anonymous, send } = await start();
    const forged = signed("a", "");
    expect(await announce(url, 500_000, {})).toBe(401);
    expect(await announce(url, 2_000_000, forged)).toBe(413);
    for (let count = 0; count < 10; count++)
      expect((await anonymous.post("/hook", paid(1), forged)).status).toBe(401);
    expectError(await anonymous.post("/hook", paid(1), forged), 429, "rate_limited");
    expect(await announce(url, 500_000, forged)).toBe(429);
    expect((await send("a", paid(5))).status).toBe(201);
    expect((await send("b", paid(6, { note: "x".repeat(500_000) }))).status).toBe(201);
  });

  test("who send slowly leave room for tenants and for true messages", async () => {
    const { url, api, send, service } = await start(undefined, "", { maxRequests: 32 });
    const headers = { ...signed("a", ""), "content-length": 100 };
    const slow = Array.from({ length: 45 }, () =>
      httpRequest(`${url}/hook`, { method: "POST", headers, agent: false }),
    );
    let refused = 0;
    for (const one of slow)
      one
        .on("response", () => refused++)
        .on("error", () => undefined)
        .flushHeaders();
    await expect.poll(() => refused).toBe(13);
    expect((await api.get("/payments")).status).toBe(200);
    expect((await send("a", paid(5))).status).toBe(201);
    for (const one of slow) one.destroy();
    await expect.poll(() => service.gate.inProgress).toBe(0);
  });

  test("who announce long bodies leave memory for those of other addresses", async () => {
    const { service } = await start();
    const server = await listen(service.handle, { trustProxy: ["127.0.0.1"] });
    onTestFinished(() => server.close());
    const headers = { ...signed("a", ""), "content-length": 1_000_000, "x-forwarded-for": "192.0.2.1" };
    const slow = Array.from({ length: 70 }, () =>
      httpRequest(`${server.url}/hook`, { method: "POST", headers, agent: false }).on(
        "error",
        () => undefined,
      ),
    );
    for (const one of slow) one.flushHeaders();
    await expect.poll(() => service.gate.inProgress).toBe(70);
    const body = paid(5, { note: "x".repeat(500_000) });
    expect((await client(server.url).post("/hook", body, signed("a", body))).status).toBe(201);
    for (const one of slow) one.destroy();
  });
});

test.each([
  ["signature: { text: =body }", "error", 'With its own "signature", a scheme needs "signatures".'],
  ["signatures: =size(body)", "error", "This gives an integer, but text or a list of it is needed."],
  ["signatures: =url, signature: { text: =event.id + body }", "error", "event"],
  [`id: "=request.headers['Svix-Id']"`, "error", 'in lower case. Write "svix-id".'],
  ["header: X-Sig", "error", 'Unknown key "header".'],
  ["sentAt: =true", "error", "but a time or Unix seconds is needed"],
  ["tenant: $system", "error", "tenant"],
  ["signatures: =url, signature: { text: =url }", "warning", "This leaves out the body"],
  ["tenant: =request.query.shop", "warning", "could send it to another tenant"],
  [
    `signatures: =url, signature: { text: =url + body }, tenant: "=request.headers['x-shop']"`,
    "warning",
    "could send it to another tenant",
  ],
  [
    `signatures: =url, signature: { text: =url + body }, tenant: =request.query.shop, sentAt: "=request.headers['x-at']"`,
    "warning",
    "so it never expires",
  ],
  [
    "signatures: =url, sentAt: =request.query.t, signature: { text: =body }",
    "warning",
    "so it never expires",
  ],
  [
    "signatures: =url, leeway: 1m, signature: { text: =body }",
    "warning",
    '"leeway" has no effect without "sentAt".',
  ],
])("a scheme with %s gets one %s", (scheme, severity, message) => {
  expect(mistakesOf(specWith(scheme), severity)).toEqual([expect.stringContaining(message)]);
});

test("check finds a role that does not exist, and a scheme that no route names", () => {
  expect(mistakesOf(specWith().replace("roles: [bank],", "roles: [bnak],"))).toEqual([
    expect.stringContaining('There is no role "bnak".'),
  ]);
  expect(
    mistakesOf(specWith().replaceAll(/schemes: (bank|\[bank, key\])/g, "schemes: key"), "warning"),
  ).toEqual([expect.stringContaining("No route names this scheme")]);
});
