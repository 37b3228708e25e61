import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { fastifyPlugin } from "../../src/server/service/mount.js";
import { client, expectError } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const specWith = (absolute) => `
resources:
  note:
    fields:
      text: { type: string }
      url: { type: string, computed: "=request.origin + '/notes/' + self.id" }
endpoints:
  list:
    links: { absolute: ${absolute} }
  replies:
    list: { headers: { Link: =page.link }, body: { data: =items } }
events:
  types: { note.created: note.create }
`;

async function mount(prefix, absolute = true) {
  const { service } = await serveOpen(specWith(absolute));
  const app = Fastify();
  app.addHook("onRequest", async (_, reply) => void reply.header("x-app", "mine"));
  app.addHook("onSend", async (_, reply) => void reply.header("x-sent", "yes"));
  app.post("/echo", async (request) => request.body);
  await app.register(fastifyPlugin(service), { prefix });
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => app.close());
  return { app, url, api: client(url) };
}

test.each([
  ["", true],
  ["/api/shop", true],
  ["/api/shop", false],
])("under the prefix %j, Location and links (absolute: %s) lead back", async (prefix, absolute) => {
  const { api, url } = await mount(prefix, absolute);
  const create = () => api.post(`${prefix}/notes`, { text: "a" }, { "idempotency-key": "k" });
  for (const { headers, body } of [await create(), await create()]) {
    expect([headers.get("location"), headers.get("x-app")]).toEqual([`${prefix}/notes/${body.id}`, "mine"]);
    expect(headers.get("x-sent")).toBe("yes");
    expect(body.url).toBe(`${url}${prefix}/notes/${body.id}`);
  }
  await api.create(`${prefix}/notes`, { text: "b" });
  const link = (await api.get(`${prefix}/notes?limit=1`)).headers.get("link") ?? "";
  const next = /<([^>]+)>; rel="next"/.exec(link)?.[1] ?? "";
  expect(next.startsWith(`${absolute ? url : ""}${prefix}/notes?`), next).toBe(true);
  expect((await api.get(next.replace(url, ""))).body.data).toMatchObject([{ text: "a" }]);
  expectError(await api.post(`${prefix}/notes`, "{"), 400, "malformed_request");
  expect((await api.post("/echo", { a: 1 })).body).toEqual({ a: 1 });
});

test("the app keeps what is outside the prefix, works with inject, and closes despite an open stream", async () => {
  const { app, api, url } = await mount("/api");
  expect((await api.get("/notes")).body.message).toBe("Route GET:/notes not found");
  const injected = await app.inject({ method: "POST", url: "/api/notes", payload: { text: "a" } });
  expect([injected.statusCode, injected.json().text]).toEqual([201, "a"]);
  const stream = await fetch(`${url}/api/events`, { headers: { accept: "text/event-stream" } });
  expect(stream.headers.get("content-type")).toBe("text/event-stream");
  await app.close();
});

test("a prefix with a parameter is refused", async () => {
  await expect(mount("/:shop")).rejects.toThrow("must be a fixed path");
});
