import fc from "fast-check";
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  item:
    fields:
      n: { type: integer }
      name: { type: string, filter: true, sort: true }
      rank: { type: integer, filter: true, sort: true }
      price: { type: decimal, scale: 3, filter: true, sort: true }
      on: { type: boolean, filter: true }
      parent: { type: ref, to: item, filter: true }
`;

async function serveItems(items) {
  const { api, faults } = await serveOpen(SPEC, { durable: false });
  for (const [n, item] of items.entries()) await api.create("/items", { n, ...item });
  return { api, faults, find: async (query) => (await api.all(`/items?${query}`)).map(({ n }) => n) };
}

test("pages hold every row once: ties in creation order, unset values last both ways", async () => {
  const { find } = await serveItems([{ rank: 2 }, {}, { rank: 1 }, { rank: 2 }, {}, { rank: 2 }, {}]);
  for (const limit of [1, 2, 3, 100]) {
    expect(await find(`limit=${limit}`)).toEqual([6, 5, 4, 3, 2, 1, 0]);
    expect(await find(`limit=${limit}&sort=rank`)).toEqual([2, 0, 3, 5, 1, 4, 6]);
    expect(await find(`limit=${limit}&sort=-rank`)).toEqual([5, 3, 0, 2, 6, 4, 1]);
  }
});

test("text is filtered literally and sorted by code point", async () => {
  const { find } = await serveItems(
    ["007", "7", "Москва", "москва", "50%_", "😀", "～", null].map((name) => ({ name })),
  );
  expect(await find("name=007")).toEqual([0]);
  expect(await find("name[contains]=Моск")).toEqual([2]);
  expect(await find("name[contains]=%25_")).toEqual([4]);
  expect(await find("name='+OR+1=1--")).toEqual([]);
  expect(await find("sort=name&limit=3")).toEqual([0, 4, 1, 2, 3, 6, 5, 7]);
});

test("each operator selects what it says", async () => {
  const { find } = await serveItems([
    { rank: 1, on: true },
    { rank: 2, on: false },
    { rank: 10, price: "2.5" },
    {},
  ]);
  expect(await find("rank[ne]=2")).toEqual([3, 2, 0]);
  expect(await find("rank[gt]=1&rank[lte]=10")).toEqual([2, 1]);
  expect(await find("rank[gte]=2&rank[lt]=10")).toEqual([1]);
  expect(await find("rank[in]=1&rank[in]=10")).toEqual([2, 0]);
  expect(await find("on=false")).toEqual([1]);
  expect(await find("price=2.50&price[gt]=2.49999")).toEqual([2]);
  expect(await find("created_at[lt]=2001-01-01T00:00:00+01:00")).toEqual([]);
});

test("decimals sort as numbers", async () => {
  const thousandths = fc.sample(fc.oneof(fc.bigInt(-2000n, 2000n), fc.bigInt(-(10n ** 30n), 10n ** 30n)), {
    seed: 4,
    numRuns: 80,
  });
  const show = (value) =>
    `${value < 0n ? "-" : ""}${String(value < 0n ? -value : value)
      .padStart(4, "0")
      .replace(/(...)$/, ".$1")}`;
  const { api } = await serveItems(thousandths.map((value) => ({ price: show(value) })));
  const prices = (await api.all("/items?sort=price&limit=7")).map(({ price }) => price);
  expect(prices).toEqual(thousandths.toSorted((a, b) => Number(a - b)).map(show));
});

test("a bad query is a 400 that names the parameter", async () => {
  const { api, faults } = await serveItems([{ rank: 1 }, { rank: 2 }]);
  const { next_cursor: cursor } = (await api.get("/items?limit=1&sort=rank")).body;
  const queries =
    "limit=0 limit=101 limit=1.5 sort=n n=1 rank=x rank=9007199254740993 rank[like]=1 rank=1&rank=2 name=%00 on=yes expand=name cursor=x";
  for (const query of [...queries.split(" "), `cursor=${cursor}`, `cursor=${cursor}&sort=rank&on=true`]) {
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
  }
  expect((await api.get("/items?rnak=1")).body.detail).toBe(
    'The query parameter "rnak" is not known here. Did you mean "rank"?',
  );
  expect(faults()).toEqual([]);
});

test("expand follows refs, to a depth", async () => {
  const { api } = await serveItems([]);
  const top = await api.create("/items");
  const middle = await api.create("/items", { parent: top.id });
  const bottom = await api.create("/items", { parent: middle.id });
  expect((await api.get(`/items/${bottom.id}?expand=parent.parent`)).body.parent).toEqual({
    ...middle,
    parent: top,
  });
  expect((await api.all("/items?expand=parent")).map(({ parent }) => parent)).toEqual([middle, top, null]);
});
