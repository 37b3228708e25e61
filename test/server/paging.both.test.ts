import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { serveOpen } from "../support/service.js";

/** Seven items, numbered in the order of their creation. The odd ones are open. */
async function serveItems(list, reply = "{ body: { data: =items, page: =page } }", more = "") {
  const served = await serveOpen(`
resources:
  item:
    fields:
      n: { type: integer, sort: true, filter: true, unique: true }
      kind: { type: string, enum: [open, shut], filter: true }
      name: { type: string }
      tags: { type: array, items: { type: string } }
      due: { type: timestamp }
      parent: { type: ref, to: item }
endpoints:
  list: ${list}
  replies: { list: ${reply} }
${more}`);
  const items: any[] = [];
  for (let n = 1; n <= 7; n++) {
    const [kind, tags] = n % 2 === 1 ? ["open", ["a"]] : ["shut", ["a", "b"]];
    const due = `2030-01-0${n}T00:00:05.500Z`;
    items.push(
      await served.api.create("/items", { n, kind, tags, due, name: `No ${n}`, parent: items[n - 2]?.id }),
    );
  }
  const get = async (path) => {
    const { body, status, text } = await served.api.get(path);
    expect(status, text).toBe(200);
    return { ns: body.data.map(({ n }) => n), ...body.page };
  };
  return { ...served, items, get };
}

test.each(["cursor", "id", "offset", "page"])("by %s, links walk a filtered list both ways", async (by) => {
  const { get } = await serveItems(`{ by: ${by} }`);
  const first = await get("/items?kind=open&limit=3&sort=n");
  expect(first).toMatchObject({
    ns: [1, 3, 5],
    has_next: true,
    has_previous: false,
    previous: null,
    total: 4,
    pages: 2,
  });
  const second = await get(first.next);
  expect(second).toMatchObject({ ns: [7], count: 1, has_more: false, has_previous: true, next: null });
  const back = await get(second.previous);
  expect(back).toMatchObject({ ns: [1, 3, 5], offset: 0, has_next: true, has_previous: false });
  expect((await get(second.first)).ns).toEqual([1, 3, 5]);
  expect([second.offset, second.number]).toEqual(by === "id" ? [0, 1] : [3, 2]);
});

test("a Link header has absolute links to the pages that exist", async () => {
  const { api, url } = await serveItems(
    "{ by: page, page: { name: p, first: 0 }, limit: { name: per, default: 2, max: 3, above: clamp }, links: { absolute: true, relations: [prev, next, last] } }",
    "{ body: =items, headers: { Link: =page.link } }",
  );
  const link = async (query) => (await api.get(`/items?${query}`)).headers.get("link");
  expect(await link("n[gt]=1")).toBe(
    `<${url}/items?n%5Bgt%5D=1&p=1>; rel="next", <${url}/items?n%5Bgt%5D=1&p=2>; rel="last"`,
  );
  expect(await link("p=3")).toBe(`<${url}/items?p=2>; rel="prev"`);
  expect(await link("n=1")).toBe(null);
  expect((await api.get("/items?per=50")).body).toHaveLength(3);
  expect((await api.get("/items?p=99999999999")).body).toEqual([]);
  for (const query of ["p=-1", "p=x", "p=1e99", "cursor=x"])
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
});

test("an item's id says where a page starts or ends", async () => {
  const { api, get, items } = await serveItems(
    "{ by: id, id: { after: from, before: until }, expandPrefix: data. }",
  );
  expect(await get(`/items?limit=2&from=${items[4].id}`)).toMatchObject({
    ns: [4, 3],
    first_id: items[3].id,
    last_id: items[2].id,
  });
  expect(await get(`/items?limit=2&until=${items[3].id}`)).toMatchObject({ ns: [6, 5], has_more: true });
  expect((await api.get("/items?expand[0]=data.parent")).body.data[0].parent).toEqual(items[5]);
  for (const query of ["from=nothing", `from=${items[1].id}&until=${items[0].id}`, "expand=parent"])
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
});

test("a cursor can carry the query, and a list can take its parameters in a body", async () => {
  const { api, get } = await serveItems(
    "{ cursor: { name: at, before: back, carriesQuery: true } }",
    undefined,
    `  routes:
    POST /items: item.create
    GET /items: item.list
    POST /search: { operation: item.list, list: { filters: { "query[kinds]": { field: kind, operator: in } } } }`,
  );
  const { next, next_cursor: cursor } = await get("/items?kind=open&sort=n&limit=2");
  expect(next).toBe(`/items?limit=2&at=${cursor}`);
  expect(await get(next)).toMatchObject({ ns: [5, 7], previous: expect.stringContaining("&back=") });
  expectError(await api.get(`${next}&kind=shut`), 400, "malformed_request");
  const { body } = await api.post("/search", { query: { kinds: ["shut"] }, limit: 2 });
  expect(body.data.map(({ n }) => n)).toEqual([6, 4]);
  expect((await api.post("/search", { at: body.page.next_cursor })).body.data.map(({ n }) => n)).toEqual([2]);
});

test("named filters have operators, defaults and words of their own", async () => {
  const { api, get } = await serveItems(
    `
    fieldFilters: filter
    sort: { default: n }
    filters:
      state: { field: kind, default: open, all: all }
      labels: { field: tags, operator: all, separator: "," }
      "N>": { field: n, operator: gte }
      due: due
      q: { field: [name, kind], operator: contains }
      size: { field: n, values: { small: [1, 2], large: 7 } }
      nested: { field: parent, operator: set }
      under: parent.n`,
    undefined,
    "  time: { output: rfc3339-seconds }",
  );
  const expected = {
    "": [1, 3, 5, 7],
    "state=shut": [2, 4, 6],
    "state=all&labels=a,b": [2, 4, 6],
    "N%3E=5": [5, 7],
    "filter[n][lt]=4": [1, 3],
    "due=2030-01-03": [3],
    "due[lte]=2030-01-03T00:00:05Z": [1, 3],
    "due[gt]=2030-01-03T00:00:05Z": [5, 7],
    "state=all&q=hu": [2, 4, 6],
    "q=o+3": [3],
    "state=all&size=small": [1, 2],
    "nested=false": [1],
    "under=2": [3],
    "under=99": [],
  };
  for (const [query, ns] of Object.entries(expected))
    expect((await get(`/items?${query}`)).ns, query).toEqual(ns);
  for (const query of ["state=ajar", "size=huge", "n=1", "q[eq]=a", "due[like]=1"])
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
});

test("a sort has its own words and direction, and a filter can be required", async () => {
  const { api, get } = await serveItems(`
    filters: { kind: { required: true } }
    sort:
      name: order
      values: { number: n, lowest: +n }
      direction: { name: way, separator: " ", ascending: up, descending: down, default: descending }`);
  const [up, down] = [
    [2, 4, 6],
    [6, 4, 2],
  ];
  const expected = {
    "order=number": down,
    "order=lowest": up,
    "order=number&way=UP": up,
    "order=number+up": up,
    "way=up": up,
  };
  for (const [query, ns] of Object.entries(expected))
    expect((await get(`/items?kind=shut&${query}`)).ns, query).toEqual(ns);
  for (const query of ["", "kind=shut&order=n", "kind=shut&way=left"])
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
});

test("a filter through a ref gives the cursors of a filter by those ids, beside any other filter", async () => {
  const { get, items } = await serveItems(`
    sort: { default: n }
    filters: { under: { field: parent.n, operator: in }, ids: { field: parent, operator: in }, due: due, tags: tags, parent: parent }`);
  const ids = items
    .slice(0, 4)
    .map(({ id }) => `ids=${id}`)
    .join("&");
  const others = [
    "",
    "n[gt]=1",
    "n[lt]=7",
    "n[ne]=7",
    "due[ne]=2030-01-07",
    "tags[in]=a&tags[in]=b",
    "n[in]=2&n[in]=3",
    `parent[in]=${items[0].id}&parent[in]=${items[1].id}&parent[in]=~`,
    `parent[in]=!&parent[in]=${items[0].id}&parent[in]=${items[1].id}`,
  ];
  for (const other of others) {
    const through = `/items?limit=1&under=1&under=2&under=3&under=4&${other}`;
    const { next_cursor: cursor } = await get(`/items?limit=1&${ids}&${other}`);
    expect((await get(through)).next_cursor, other).toBe(cursor);
    expect((await get(`${through}&cursor=${cursor}`)).ns, other).toEqual([3]);
  }
});
