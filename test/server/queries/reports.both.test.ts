import { expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serve } from "../../support/service.js";

const spec = (reports, rest = "") => `ninefold: 1
resources:
  sale:
    fields:
      at: { type: timestamp }
      kind: { type: string, enum: [card, cash, wire], filter: true }
      price: { type: decimal, scale: 2 }
      units: { type: integer }
      weight: { type: number }
      note: { type: string }
      margin: { type: integer, read: ="staff" in caller.roles }
      pin: { type: string, writeOnly: true }
      tags: { type: array, items: { type: string } }
    reports: { ${reports} }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  allow: { "*": true, $batch.run: true }
${rest}`;

async function withSales(reports, sales, rest?) {
  const server = await serve(spec(reports, rest));
  for (let at = 0; at < sales.length; at += 1000) {
    const requests = sales.slice(at, at + 1000).map((body) => ({ method: "POST", path: "/sales", body }));
    expect((await server.api.post("/batch", { requests })).status).toBe(200);
  }
  const rows = async (query = "", api = server.api) => (await api.get(`/sales/reports/r${query}`)).body.data;
  return { ...server, rows };
}

test.each([
  [
    "1h",
    "Europe/Berlin",
    ["2030-10-27T00:30:00Z", "2030-10-27T01:30:00Z"],
    ["2030-10-27T00:00:00.000Z", "2030-10-27T01:00:00.000Z"],
  ],
  [
    "1h",
    "'+05:30'",
    ["2030-01-01T00:29:00Z", "2030-01-01T00:30:00Z"],
    ["2029-12-31T23:30:00.000Z", "2030-01-01T00:30:00.000Z"],
  ],
  ["1d", "America/Santiago", ["2026-09-06T03:59:59Z", "2026-09-06T04:00:00Z"], ["2026-09-05", "2026-09-06"]],
  ["1w", "Asia/Tokyo", ["2030-01-06T14:59:59Z", "2030-01-06T15:00:00Z"], ["2029-12-31", "2030-01-07"]],
  ["1mo", "Europe/Berlin", ["2030-06-30T21:59:59Z", "2030-06-30T22:00:00Z"], ["2030-06-01", "2030-07-01"]],
  ["3mo", "UTC", ["1969-12-31T23:59:59Z", "1970-03-31T00:00:00Z"], ["1969-10-01", "1970-01-01"]],
  ["1y", "America/New_York", ["0001-06-01T00:00:00Z", "9999-01-01T04:00:00Z"], ["0001-01-01", "9998-01-01"]],
])("periods of %s in %s", async (every, zone, times, starts) => {
  const report = `r: { group: { start: { field: at, every: ${every}, zone: ${zone} } }, values: { n: count } }`;
  const { rows } = await withSales(report, [{}, ...times.map((at) => ({ at }))]);
  expect(await rows()).toEqual([...starts, null].map((start) => ({ start, n: 1 })));
});

test("a zone may be the caller's, and a condition narrows a report", async () => {
  const zone = `"=caller.claims.?zone.orValue('UTC')"`;
  const report = `r: { where: =self.units > 0, group: { day: { field: at, every: 1d, zone: ${zone} } }, values: { n: count } }`;
  const { rows, as } = await withSales(
    report,
    [0, 1].map((units) => ({ at: "2030-01-01T20:00:00Z", units })),
  );
  expect(await rows()).toEqual([{ day: "2030-01-01", n: 1 }]);
  expect(await rows("", await as({ claims: { zone: "Asia/Tokyo" } }))).toEqual([{ day: "2030-01-02", n: 1 }]);
});

test("sums are exact, or refused where JSON could not hold them", async () => {
  const values =
    "price: { sum: price }, units: { sum: units }, mean: { average: units }, weight: { sum: weight }";
  const large = Number.MAX_SAFE_INTEGER;
  const { rows, api } = await withSales(`r: { values: { ${values} } }`, [
    ...Array.from({ length: 10 }, () => ({ kind: "card", price: "0.10", weight: 0.1 })),
    { kind: "card", price: `${"9".repeat(38)}.01`, units: large },
    { kind: "card", units: 1 - large },
    { kind: "cash", units: large },
  ]);
  expect(await rows("?kind=card")).toEqual([
    { price: `1${"0".repeat(38)}.01`, units: 1, mean: 0.5, weight: 1 },
  ]);
  expect(await rows("?kind=wire")).toEqual([{ price: "0.00", units: 0, mean: null, weight: 0 }]);
  const reply = await api.get("/sales/reports/r");
  expectError(reply, 400, "malformed_request");
  expect(reply.body.detail).toContain("would add units up to more than a JSON number holds exactly");
});

test("one that is too costly is refused, with the reason", async () => {
  const years = Array.from({ length: 320 }, (_, at) => ({ at: `${1000 + 2 * at}-06-01T00:00:00Z` }));
  const { api } = await withSales(
    "r: { group: { id: id } }, notes: { group: { note: note } }, years: { group: { y: { field: at, every: 1y } } }",
    [...years, { note: "x".repeat(1001) }, ...Array.from({ length: 9700 }, () => ({}))],
  );
  for (const [name, reason] of [
    ["r", "more than 10000 rows"],
    ["years", "more than 300 years"],
  ])
    expect((await api.get(`/sales/reports/${name}`)).body.detail).toContain(reason);
  expect((await api.get("/sales/reports/notes")).body.data).toEqual([
    { note: `${"x".repeat(1000)}…` },
    { note: null },
  ]);
  expectError(await api.get("/sales/reports/years?limit=5"), 400, "malformed_request");
});

test("a field's rule and the report's own apply, and the system runs it too", async () => {
  const { api, as, rows, service } = await withSales("r: { values: { best: { max: margin } } }", [
    { margin: 7 },
  ]);
  expectError(await api.get("/sales/reports/r"), 403, "forbidden");
  expect(await rows("", await as({ roles: ["staff"] }))).toEqual([{ best: 7 }]);
  expect(await rows("", await as({ roles: ["staff"], tenant: "other" }))).toEqual([{ best: null }]);
  expect(await service.run({ tenant: "acme", operation: "sale.r", input: { margin: 7 } })).toEqual([
    { best: 7 },
  ]);
  const ruled = await serve(
    spec("r: { values: { n: count } }").replace('"*": true', '"*": true, sale.r: =self.units > 1'),
  );
  for (const units of [1, 2]) await ruled.api.create("/sales", { units });
  expect((await ruled.api.get("/sales/reports/r")).body).toEqual({ data: [{ n: 1 }] });
});

test("an older version gets its own groups and units", async () => {
  const { api, rows } = await withSales(
    "r: { group: { kind: kind }, values: { sum: { sum: price }, n: count } }",
    ["card", "cash", "wire"].map((kind) => ({ kind, price: "1.25" })),
    `versions:
  current: v2
  older:
    v1:
      differs:
        - { field: sale.kind, shownAs: { wire: card } }
        - { field: sale.kind, values: { card: bank } }
        - { field: sale.price, as: { type: integer }, down: =int(value * 100), up: =decimal(value) / 100 }`,
  );
  expect(await rows("", api.with({ "api-version": "v1" }))).toEqual([
    { kind: "bank", sum: 250, n: 2 },
    { kind: "cash", sum: 125, n: 1 },
  ]);
});

test.each([
  ["r: { values: { x: { sum: note } } }", '"sum" needs one of these types: integer, int64, number, decimal.'],
  ["r: { values: { x: { sum: units, max: units } } }", "has one of these keys"],
  ["r: { group: { x: pin } }", "would give the secret"],
  ["r: { group: { x: tags } }", "may be several"],
  ["r: { group: { x: { field: units, every: 1d } } }", '"every" needs a timestamp or a date.'],
  ["r: { group: { x: { field: at, every: 1d, zone: Mars } } }", "is not a time zone"],
  ["r: { group: { x: kind }, values: { x: count } }", "is a group already"],
  ["r: { values: {} }", "tells nothing"],
  ["list: { values: { n: count } }", 'has an operation "list" already'],
])("%s is a mistake", (reports, message) => {
  expect(mistakesOf(spec(reports)).join()).toContain(message);
});

test("an older version gets an average in its unit, and no total of what it converts otherwise", async () => {
  const older = (down, up) =>
    `versions: { current: v2, older: { v1: { differs: [{ field: sale.units, as: { type: integer }, down: =${down}, up: =${up} }] } } }`;
  const report = "r: { values: { mean: { average: units } } }";
  const { api, rows } = await withSales(
    report,
    [{ units: 1 }, { units: 2 }],
    older("value * 1000", "value / 1000"),
  );
  expect(await rows("", api.with({ "api-version": "v1" }))).toEqual([{ mean: 1500 }]);
  expect(mistakesOf(spec(report, older("value + 273", "value - 273"))).join()).toContain(
    "by more than a factor",
  );
});

test("the spec shapes a report's reply", async () => {
  const shaped = "endpoints: { replies: { report: { body: { rows: =items } } } }";
  const { api } = await withSales("r: { values: { n: count } }", [{}, {}], shaped);
  expect((await api.get("/sales/reports/r")).body).toEqual({ rows: [{ n: 2 }] });
});

test("a caller who may not list gets no report", async () => {
  const { api } = await serve(
    spec("r: { group: { id: id } }").replace('"*": true', '"*": true, sale.list: false'),
  );
  expectError(await api.get("/sales/reports/r"), 403, "forbidden");
});
