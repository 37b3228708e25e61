import { expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serve } from "../../support/service.js";

const spec = (auth: string) => `ninefold: 1
resources:
  author: { fields: { name: { type: string } } }
  note:
    fields:
      author: { type: ref, to: author }
      by: { type: string, readOnly: true, default: =caller.id }
      claims: { type: json, readOnly: true, default: =caller.claims }
auth:
  allow: { "*": true }
  ${auth}
`;
const withKey = (keys: string, rest = "") => spec(`schemes: { key: { type: apiKey, ${keys} } }\n  ${rest}`);
const basic = (pair) => ({ authorization: `Basic ${Buffer.from(pair).toString("base64")}` });

async function start(text: string) {
  const served = await serve(text);
  const { secret } = await served.service.keys.create({ tenant: "acme", subject: "ada" });
  const status = async (headers, path = "/notes") => (await served.anonymous.get(path, headers)).status;
  return { ...served, secret, status };
}

test("a key is read after each scheme word, and after no other", async () => {
  const { secret, status } = await start(withKey("scheme: [token, Bearer]"));
  const words = ["token ", "bearer ", "Key ", ""];
  const statuses = await Promise.all(words.map((word) => status({ authorization: word + secret })));
  expect(statuses).toEqual([200, 200, 401, 401]);
});

test("a key in the query is gone before the query is read or logged", async () => {
  const { secret, status, anonymous, observed } = await start(withKey("query: api_key, header: X-Key"));
  expect(await status({ "x-key": secret })).toBe(200);
  expect(await status({ "x-key": secret }, "/notes?api_key=other")).toBe(200);
  expect(await status({ authorization: `Bearer ${secret}` })).toBe(401);
  expect(await status({}, "/notes?api_key=%E0%A4%A")).toBe(401);
  for (const _ of [1, 2]) await anonymous.create(`/notes?api_key=${secret}`);
  const page = await anonymous.get(`/notes?limit=1&api%5Fkey=${secret}`);
  expect(page.body.data).toHaveLength(1);
  expect(JSON.stringify([observed, page.text, [...page.headers]])).not.toContain(secret);
});

test.each([
  ["key", ["KEY:", "KEY:x"], ["acme:KEY"]],
  ["tenant", ["acme:KEY"], ["ada:KEY", ":KEY", "KEY:"]],
  ["subject", ["ada:KEY"], ["acme:KEY", "KEY"]],
  ["any", ["x:KEY"], ["x:wrong"]],
])("Basic with the user %s", async (user, good, bad) => {
  const { secret, status, anonymous } = await start(withKey(`basic: { user: ${user} }`));
  for (const pair of good) expect(await status(basic(pair.replace("KEY", secret))), pair).toBe(200);
  for (const pair of bad) expect(await status(basic(pair.replace("KEY", secret))), pair).toBe(401);
  expect((await anonymous.get("/notes")).headers.get("www-authenticate")).toBe('Basic realm="service"');
});

test("keys have the scheme's shape, and work for no other scheme", async () => {
  const schemes =
    "{ a: { type: apiKey, prefix: '', alphabet: hex, length: 40 }, b: { type: apiKey, header: X-B } }";
  const { secret, status } = await start(spec(`schemes: ${schemes}`));
  expect(secret).toMatch(/^[\da-f]{40}$/);
  expect([await status({ authorization: `Bearer ${secret}` }), await status({ "x-b": secret })]).toEqual([
    200, 401,
  ]);
  expect(mistakesOf(withKey("alphabet: digits, length: 12"))).toEqual([
    expect.stringContaining("at least 29"),
  ]);
});

test("keys expire, and rotating keeps their claims and lifetime", async () => {
  const { service, clock, as, anonymous } = await start(withKey("expires: 1h"));
  const [usual, short] = [await as(), await as({ expires: 60_000 })];
  const old = await service.keys.create({ tenant: "acme", claims: { level: 3 }, expires: 600_000 });
  clock.advance(300_000);
  expect([(await usual.get("/notes")).status, (await short.get("/notes")).status]).toEqual([200, 401]);
  const rotated = anonymous.with({ authorization: `Bearer ${(await service.keys.rotate(old.id)).secret}` });
  clock.advance(500_000);
  expect((await rotated.create("/notes")).claims).toEqual({ level: 3 });
  clock.advance(3_000_000);
  expect([(await usual.get("/notes")).status, (await rotated.get("/notes")).status]).toEqual([401, 401]);
});

test("public operations need no credentials, and open nothing else", async () => {
  const { api, anonymous, status } = await start(
    withKey("", "public: { operations: [note.list, note.create], tenant: acme }"),
  );
  const author = await api.create("/authors", { name: "Hidden" });
  const note = await api.create("/notes", { author: author.id });
  const listed = await anonymous.get("/notes?expand=author");
  expect(listed.body.data).toMatchObject([{ id: note.id, author: author.id }]);
  expect((await anonymous.create("/notes")).by).toBe("$anonymous");
  expectError(await anonymous.delete(`/notes/${note.id}`), 401, "unauthenticated");
  expect([await status({}, "/authors"), await status({ authorization: "Bearer wrong" })]).toEqual([401, 401]);
  const refused = withKey("", "public: [note.list]").replace('"*": true', '"*": true, note.list: false');
  expect(mistakesOf(refused)).toEqual([expect.stringContaining("refuses it to everyone")]);
});

test("an address that keeps guessing is stopped, but not the keys that it has used", async () => {
  const { api, secret, status, anonymous } = await start(withKey("", "failures: { limit: 3, per: 1h }"));
  await api.create("/notes");
  const statuses: number[] = [];
  for (const guess of ["", "a", "b", "", "c", "d", secret])
    statuses.push(await status(guess === "" ? {} : { authorization: `Bearer ${guess}` }));
  expect(statuses).toEqual([401, 401, 401, 401, 401, 429, 429]);
  const { headers } = await anonymous.get("/notes", { authorization: "Bearer e" });
  expect(Number(headers.get("retry-after"))).toBeGreaterThan(3000);
  expect((await api.get("/notes")).status).toBe(200);
});

test("the limit on wrong credentials is on unless it is turned off", async () => {
  for (const [setting, last] of [
    ["", 429],
    ["failures: false", 401],
  ] as const) {
    const { status } = await start(withKey("", setting));
    for (let guess = 0; guess < 100; guess++) expect(await status({ authorization: "Bearer x" })).toBe(401);
    expect(await status({ authorization: "Bearer x" })).toBe(last);
  }
});

test("CORS answers preflights and exposes every reply, for the spec's origins only", async () => {
  const cors =
    "cors: { origins: [https://a.test, https://*.b.test], credentials: true, maxAge: 1h, headers: [Authorization] }";
  const { anonymous, api } = await start(withKey("", cors));
  const asking = { origin: "https://x.b.test", "access-control-request-method": "POST" };
  const preflight = await anonymous.send("OPTIONS", "/notes", undefined, asking);
  expect(preflight.status).toBe(204);
  expect(Object.fromEntries(preflight.headers)).toMatchObject({
    "access-control-allow-origin": "https://x.b.test",
    "access-control-allow-methods": "POST",
    "access-control-allow-headers": "Authorization",
    "access-control-allow-credentials": "true",
    "access-control-max-age": "3600",
  });
  const { status, headers } = await anonymous.get("/notes", { origin: "https://a.test" });
  expect([status, headers.get("access-control-allow-origin")]).toEqual([401, "https://a.test"]);
  expect(headers.get("access-control-expose-headers")?.split(", ")).toContain("request-id");
  for (const origin of [
    "https://b.test",
    "https://evilb.test",
    "http://a.test",
    "https://a.test.evil.test",
    "null",
  ]) {
    const reply = await api.get("/notes", { origin });
    expect(reply.headers.get("access-control-allow-origin"), origin).toBeNull();
    expect(reply.headers.get("vary")).toContain("Origin");
  }
  expect(mistakesOf(withKey("", 'cors: { origins: "*", credentials: true }'))).toHaveLength(1);
});
