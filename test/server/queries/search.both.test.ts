import { describe, expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { itemSpec, migrateTo, planOf, redeploy } from "../../support/migration.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serve } from "../../support/service.js";

const SEARCHED = itemSpec(
  "title: { type: string, search: true }, body: { type: string, search: true }, n: { type: integer }",
);

async function titles(api, q, more = "") {
  return (await api.all(`/items?q=${encodeURIComponent(q)}${more}`)).map(({ title }) => title);
}

describe("search", () => {
  test("finds words in any case and script, with or without accents, by their start", async () => {
    const { api } = await serve(SEARCHED);
    const cases = {
      "Crème Brûlée": ["creme", "BRULEE", "crè brû", "cre\u0300me"],
      "alpha\u200bbeta كتـــاب": ["beta", "كتاب"],
      "Łódź Straße": ["lodz", "STRASSE"],
      "mail ada@example.com": ["example", "ada@example.com"],
      東京都庁: ["京都", "庁", "東京都"],
      iPhone用ケース: ["iphone", "ケース", "ｹｰｽ"],
      서울특별시: ["특별"],
      "Ёлка ПРИВЕТ": ["елка", "прив"],
      ["x".repeat(3000)]: ["x".repeat(2500)],
    };
    for (const title of Object.keys(cases)) await api.create("/items", { title });
    for (const [title, queries] of Object.entries(cases))
      for (const q of queries) expect(await titles(api, q), q).toEqual([title]);
    for (const q of ["reme", "creme lodz", "京庁"]) expect(await titles(api, q), q).toEqual([]);
  });

  test("takes whatever is typed", async () => {
    const { api } = await serve(SEARCHED);
    await api.create("/items", { title: "don't NEAR or" });
    for (const q of [
      "",
      "  ",
      '"don',
      "NEAR(",
      "or*",
      "-don\0",
      "don & !or",
      "t:*",
      "\\or\\",
      "or ".repeat(2000),
    ])
      expect(await titles(api, q), q).toHaveLength(1);
    const many = Array.from({ length: 500 }, (_, at) => `w${at}`).join(" ");
    for (const q of ["%", "_", "#", "😀", "'", many])
      expect(await titles(api, q, "&sort=relevance"), q).toEqual([]);
  });

  test("follows each write, also where the index is what finds the record", async () => {
    const { api } = await serve(`${SEARCHED}endpoints: { batch: true }`);
    const { id } = await api.create("/items", { title: "old", body: "kept" });
    const long = Array.from({ length: 40_000 }, (_, at) => `w${at}`).join(" ");
    await api.create("/items", { title: "long", body: `${long} needle` });
    const requests = Array.from({ length: 700 }, () => ({
      method: "POST",
      path: "/items",
      body: { title: "filler" },
    }));
    await api.post("/batch", { requests });
    await api.patch(`/items/${id}`, { title: "new" });
    await api.patch(`/items/${id}`, { n: 1 });
    expect(await titles(api, "old")).toEqual([]);
    expect(await titles(api, "new kept")).toEqual(["new"]);
    expect(await titles(api, "needle")).toEqual(["long"]);
    await api.delete(`/items/${id}`);
    expect(await titles(api, "kept")).toEqual([]);
  });

  test("orders by relevance, and pages through that order both ways", async () => {
    const { api } = await serve(
      `${SEARCHED}endpoints: { replies: { list: { body: { data: =items, has_more: =page.has_more, next_cursor: =page.next_cursor, back: =page.previous_cursor } } } }`,
    );
    const best = [
      { title: "fire", body: "fire" },
      { title: "fire fire" },
      { title: "fire" },
      { title: "firewall" },
      { title: "far down", body: `${"words ".repeat(200)}fire` },
    ];
    for (const at of [2, 0, 4, 1, 3]) await api.create("/items", best[at]);
    await api.create("/items", { title: "water" });
    expect(await titles(api, "fire", "&sort=relevance&limit=2")).toEqual(best.map(({ title }) => title));
    const path = "/items?q=fire&sort=relevance&limit=2";
    const first = (await api.get(path)).body;
    const second = (await api.get(`${path}&cursor=${first.next_cursor}`)).body;
    expect((await api.get(`${path}&cursor=${second.back}`)).body.data).toEqual(first.data);
    expectError(
      await api.get(`/items?q=water&sort=relevance&cursor=${first.next_cursor}`),
      400,
      "malformed_request",
    );
    expect(await titles(api, "", "&sort=relevance")).toHaveLength(6);
  });

  test("its parameters take the spec's names, and no longer the usual ones", async () => {
    const { api } = await serve(
      `${itemSpec("title: { type: string, search: true }, n: { type: integer, filter: true }")}endpoints:
  list: { search: text, or: any, fields: only, sort: { relevance: best } }`,
    );
    for (const [n, title] of ["fire fire", "firewall", "fire", "water"].entries())
      await api.create("/items", { title, n });
    const query = "text=fire&sort=best&any[0][n][lt]=2&any[1][n]=3&only=title";
    expect((await api.get(`/items?${query}`)).body.data).toEqual([
      { title: "fire fire" },
      { title: "firewall" },
    ]);
    for (const usual of ["q=fire", "text=fire&sort=relevance", "or[0][n]=1", "fields=title"])
      expectError(await api.get(`/items?${usual}`), 400, "malformed_request");
  });

  test("ranks by nothing that the caller cannot read, and finds nothing by a field that the version lacks", async () => {
    const { api } = await serve(`ninefold: 1
auth: none
resources:
  item:
    fields:
      title: { type: string, search: true }
      note: { type: string, search: true, read: =self.title == "none" }
      body: { type: string, search: true }
versions:
  current: v2
  older: { v1: { differs: [{ field: item.body, absent: true }] } }
`);
    await api.create("/items", { title: "fire a", note: "fire fire" });
    await api.create("/items", { title: "fire b", body: "new" });
    expect(await titles(api, "fire", "&sort=relevance")).toEqual(["fire b", "fire a"]);
    expect(await titles(api, "new")).toEqual(["fire b"]);
    expect(await titles(api.with({ "api-version": "v1" }), "new")).toEqual([]);
  });

  test("is added, renamed and removed by migrations, which change no record", async () => {
    let server = await serve(itemSpec("title: { type: string }"));
    const made = await server.api.create("/items", { title: "Café au lait" });
    expectError(await server.api.get("/items?q=cafe"), 400, "malformed_request");
    const searched = itemSpec("title: { type: string, search: true }");
    expect(await planOf(searched, server.db)).toMatchObject({
      additive: false,
      steps: [{ text: "store item.title anew, for how it is searched, filtered or compared", rows: 1 }],
    });
    server = await redeploy(server, searched);
    expect(await server.api.all("/items?q=cafe")).toEqual([made]);
    server = await redeploy(
      server,
      itemSpec(
        "name: { type: string, search: true, was: title }, kind: { type: string, search: true, required: true, default: drink }",
      ),
    );
    expect(await server.api.all("/items?q=cafe+drink&sort=relevance")).toHaveLength(1);
    server = await redeploy(server, itemSpec("name: { type: string }, kind: { type: string }"));
    await server.api.create("/items", { name: "Tea" });
    expect(await server.api.all("/items")).toHaveLength(2);
  });
});

describe("compare: caseless", () => {
  const EMAIL = "email: { type: string, unique: true, filter: true, sort: true, compare: caseless }";

  test("holds for uniqueness, lookups, filters and order, and keeps what was typed", async () => {
    const routes =
      "POST /items: item.create, GET /items: item.list, 'GET /items/{email}': item.get, 'PATCH /items/{email}': item.update";
    const { api } = await serve(itemSpec(EMAIL, `endpoints: { routes: { ${routes} } }`));
    for (const email of ["Zoë@x.io", "ada@x.io", "Bo@x.io", "straße"]) await api.create("/items", { email });
    for (const email of ["ZOË@X.IO", "zoe\u0308@x.io", "STRASSE"])
      expectError(await api.post("/items", { email }), 409, "already_exists");
    await api.create("/items", { email: "zoe@x.io" });
    expect((await api.get("/items/BO@X.IO")).body.email).toBe("Bo@x.io");
    expect((await api.patch("/items/bo@x.io", { email: "BO@x.io" })).body.email).toBe("BO@x.io");
    expectError(await api.patch("/items/bo@x.io", { email: "ADA@x.io" }), 409, "already_exists");
    const emails = async (query) => (await api.all(`/items?${query}`)).map(({ email }) => email);
    expect(await emails("sort=email&limit=2")).toEqual([
      "ada@x.io",
      "BO@x.io",
      "straße",
      "zoe@x.io",
      "Zoë@x.io",
    ]);
    for (const email of ["sıra", "sira"]) await api.create("/items", { email });
    expect(await emails("email[contains]=DA@")).toEqual(["ada@x.io"]);
  });

  test("leaves expressions exact, so a list and a get agree", async () => {
    const { api, as } = await serve(`ninefold: 1
resources: { item: { fields: { owner: { type: string, compare: caseless } } } }
auth:
  schemes: { key: { type: apiKey } }
  allow: { item.create: true, item.get: =self.owner == caller.id || self.owner.startsWith("Pub"), item.list: true }
`);
    for (const owner of ["ann", "ANN", "Public", "public"]) await api.create("/items", { owner });
    expect((await (await as({ subject: "ann" })).all("/items")).map(({ owner }) => owner)).toEqual([
      "Public",
      "ann",
    ]);
  });

  test("is refused by a migration while two values differ only in case", async () => {
    const exact = itemSpec("email: { type: string, unique: true }");
    let server = await serve(exact);
    await server.api.create("/items", { email: "Ada@x.io" });
    const { id } = await server.api.create("/items", { email: "ada@x.io" });
    expect((await planOf(itemSpec(EMAIL), server.db)).findings).toMatchObject([
      { place: "item.email", count: 2 },
    ]);
    await server.api.delete(`/items/${id}`);
    server = await redeploy(server, itemSpec(EMAIL));
    expectError(await server.api.post("/items", { email: "ADA@x.io" }), 409, "already_exists");
    expect((await planOf(exact, server.db)).additive).toBe(false);
    await server.stop();
    await migrateTo(exact, server.db);
    server = await redeploy(server, exact);
    await server.api.create("/items", { email: "ADA@x.io" });
  });
});

test.each([
  ["n: { type: integer, search: true }", '"search" needs the type string.'],
  ["s: { type: string, search: true, writeOnly: true }", "a search would give the value away"],
  ["s: { type: string, enum: [a], compare: caseless }", "does not apply to listed values"],
  ["s: { type: array, items: { type: string, search: true } }", "belongs on the field"],
  ["s: { type: string, search: true }, q: { type: string, filter: true }", 'two parameters named "q"'],
  ["s: { type: string, search: true, read: '=size(self.s) > 1' }", "The database has to apply this rule"],
])("%s is a mistake", (fields, message) => {
  expect(mistakesOf(itemSpec(fields)).join()).toContain(message);
});
