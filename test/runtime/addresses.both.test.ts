import { expect, test } from "vitest";
import { runAsSystem } from "../../src/index.js";
import { expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

// The spec has no events, so nothing is ever sent to these.
const [REFUSED, ALLOWED] = ["http://127.0.0.2:9/hook", "http://127.0.0.1:9/hook"];
const URL_TYPE = "{ type: string, format: webhook-url }";
const start = (parts, options = {}) => serveOpen(parts, { webhookNetworks: ["127.0.0.1"], ...options });

const CONTAINERS = {
  map: { type: (inner) => `{ type: map, values: ${inner} }`, value: (a) => ({ a }), step: "a" },
  array: { type: (inner) => `{ type: array, items: ${inner} }`, value: (a) => [a], step: "0" },
  object: { type: (inner) => `{ type: object, fields: { b: ${inner} } }`, value: (b) => ({ b }), step: "b" },
};

test("an address is checked in every nesting of maps, arrays and objects", async () => {
  const wrap = (shapes) =>
    shapes.flatMap(({ type, value, path }) =>
      Object.values(CONTAINERS).map((outer) => ({
        type: outer.type(type),
        value: (url) => outer.value(value(url)),
        path: `/${outer.step}${path}`,
      })),
    );
  const once = wrap([{ type: URL_TYPE, value: (url) => url, path: "" }]);
  const shapes = [...once, ...wrap(once), ...wrap(wrap(once))];
  const fields = shapes.map(({ type }, index) => `f${index}: ${type}`).join(", ");
  const { api } = await start(`resources: { site: { fields: { ${fields} } } }`);
  const body = (url) => Object.fromEntries(shapes.map(({ value }, index) => [`f${index}`, value(url)]));
  const { id } = await api.create("/sites", body(ALLOWED));
  for (const [index, { value, path }] of shapes.entries()) {
    const sent = { [`f${index}`]: value(REFUSED) };
    expectViolations(await api.post("/sites", sent), `/f${index}${path} address`);
    expectViolations(await api.patch(`/sites/${id}`, sent), `/f${index}${path} address`);
  }
  expect(await api.all("/sites")).toMatchObject([body(ALLOWED)]);
});

const SITES = `
resources:
  site:
    id: { kind: client }
    fields:
      url: ${URL_TYPE}
      urls: { type: array, items: ${URL_TYPE} }
      byName: { type: map, values: ${URL_TYPE} }
      host: { type: string }
      derived: { type: string, format: webhook-url, default: "=has(self.host) ? 'http://' + self.host : null" }
    children: { pages: { resource: page, create: true } }
  page:
    fields:
      site: { type: ref, to: site, required: true }
      urls: { type: map, values: ${URL_TYPE} }
      url: ${URL_TYPE}
states:
  site:
    status:
      values: [open]
      initial: open
      transitions:
        point: { from: open, to: open, input: { to: { type: string, required: true } }, set: { url: =input.to } }
        name: { from: open, to: open, input: { all: { type: map, values: ${URL_TYPE} } } }
        spawn:
          from: open
          to: open
          input: { to: { type: string, required: true } }
          effects: [{ create: page, set: { site: =self.id, url: =input.to } }]
`;

test.each([
  ["after many others", "/sites", (url) => ({ id: "new", urls: [...Array(40).fill(ALLOWED), url] })],
  ["in a child", "/sites", (url) => ({ id: "new", pages: [{ urls: { a: url } }] })],
  ["from a default", "/sites", (url) => ({ id: "new", host: new URL(url).host })],
  ["in an input", "/sites/s/name", (url) => ({ all: { a: url } })],
  ["by a set", "/sites/s/point", (to) => ({ to })],
  ["by an effect", "/sites/s/spawn", (to) => ({ to })],
])("an address that comes %s is checked", async (_, path, body) => {
  const { api } = await start(SITES);
  const site = await api.create("/sites", { id: "s" });
  const refused = await api.post(path, body(REFUSED));
  expect([refused.status, refused.body.errors]).toMatchObject([422, [{ code: "address" }]]);
  expect([await api.all("/sites"), await api.all("/pages")]).toEqual([[site], []]);
  expect((await api.post(path, body(ALLOWED))).status).toBeLessThan(300);
});

test("an address that a handler or the console gives is checked", async () => {
  const { api, service } = await start(SITES);
  const input = { id: "s", byName: { a: REFUSED } };
  await expect(
    runAsSystem(service.engine, { tenant: "default", operation: "site.create", input }),
  ).rejects.toThrow("byName.a must lead to a public address");
  expect(await api.all("/sites")).toEqual([]);
});

test("an address that is stored already does not block other changes", async () => {
  const first = await start(SITES, { webhookNetworks: ["127.0.0.0/8"] });
  await first.api.create("/sites", { id: "s", byName: { old: REFUSED } });
  await first.stop();
  const { api } = await start(SITES, { db: first.db });
  expect((await api.patch("/sites/s", { byName: { new: ALLOWED } })).body.byName).toEqual({
    old: REFUSED,
    new: ALLOWED,
  });
});
