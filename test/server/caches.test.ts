import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { useNginx } from "../support/nginx.js";
import { serve } from "../support/service.js";

const nginx = useNginx();

const spec = (endpoints = "") => `
ninefold: 1
resources:
  note: { fields: { text: { type: string } } }
auth:
  schemes: { key: { type: apiKey, header: X-Api-Key } }
  allow: { "*": true, $event.*: true }
events: { types: { note.created: note.create } }
${endpoints}`;

/** Two tenants and a stranger, behind a cache that keeps whatever does not forbid it. */
async function behindCache(text) {
  const { url, service, api, observed } = await serve(text);
  const cache = await nginx(
    `location / { proxy_pass ${url}; proxy_cache shared; proxy_cache_valid any 2m; }`,
  );
  const stranger = client(cache.url);
  const as = async (tenant) => stranger.with({ "x-api-key": (await service.keys.create({ tenant })).secret });
  const note = await api.create("/notes", { text: "only for acme" });
  const served = (path) => observed.filter((entry) => entry.kind === "request" && entry.path === path).length;
  return { acme: await as("acme"), other: await as("other"), stranger, note, api, served };
}

test.each([
  ["says nothing of caches", ""],
  ["gives every reply a lifetime", "endpoints: { headers: { Cache-Control: max-age=60 } }"],
  [
    "gives some replies a lifetime, and a Vary of its own",
    "endpoints: { replies: { list: { headers: { Cache-Control: 'public, max-age=60', Vary: Accept } } } }",
  ],
])("a shared cache hands nobody another's reply where the spec %s", async (_, endpoints) => {
  const { acme, other, stranger, note } = await behindCache(spec(endpoints));
  for (const path of ["/notes", `/notes/${note.id}`, "/events"]) {
    expect((await acme.get(path)).text).toContain("only for acme");
    expect((await other.get(path)).text).not.toContain("only for acme");
    expect((await stranger.get(path)).status).toBe(401);
  }
  // Nor another's refusal.
  expect((await stranger.get("/notes?limit=1")).status).toBe(401);
  expect((await acme.get("/notes?limit=1")).status).toBe(200);
});

test("every kind of reply is private", async () => {
  const { api, anonymous } = await serve(spec());
  const made = await api.post("/notes", {}, { "idempotency-key": "k" });
  const path = `/notes/${made.body.id}`;
  const replies = [
    made,
    await api.post("/notes", {}, { "idempotency-key": "k" }),
    await api.get(path, { "if-none-match": made.headers.get("etag") }),
    await api.send("HEAD", path),
    await api.delete(path),
    await api.get(path),
    await api.get("/nowhere"),
    await anonymous.get("/notes"),
  ];
  expect(replies.map(({ status }) => status)).toEqual([201, 201, 304, 200, 204, 404, 404, 401]);
  expect(new Set(replies.map(({ headers }) => headers.get("cache-control")))).toEqual(new Set(["private"]));
});

test("the spec's own Cache-Control is sent as it is, and lets a cache serve the same key again", async () => {
  const { acme, served } = await behindCache(spec("endpoints: { headers: { Cache-Control: max-age=60 } }"));
  const before = served("/notes");
  for (const _ of [1, 2]) expect((await acme.get("/notes")).headers.get("cache-control")).toBe("max-age=60");
  expect(served("/notes")).toBe(before + 1);
});
