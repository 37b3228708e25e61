import { expect, test, vi } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { serveOpen } from "../support/service.js";

const specWith = (indexes = "") => `
resources:
  account: {}
  entry:
    fields:
      to: { type: ref, to: account, filter: true }
      kind: { type: string, enum: [a, b], filter: true }
      amount: { type: integer, filter: true, sort: true }
      note: { type: string, filter: true }
    ${indexes}`;

/** Each read for a tenant seems to take `pace.step` milliseconds, or fails with `pace.error`. */
async function start(spec = specWith()) {
  const served = await serveOpen(spec);
  const { database } = served.service.engine;
  const [{ readerFor }, now] = [database, performance.now.bind(performance)];
  const pace = { step: 300, passed: 0, error: undefined as Error | undefined };
  const start = now();
  vi.spyOn(performance, "now").mockImplementation(() => start + pace.passed);
  vi.spyOn(database, "readerFor").mockImplementation((errand) => {
    const sql = readerFor(errand);
    const rows = (...asked: Parameters<typeof sql.rows>) => {
      pace.passed += pace.step;
      return pace.error ? Promise.reject(pace.error) : sql.rows(...asked);
    };
    return { ...sql, rows };
  });
  const slow = () => served.observed.filter((one) => one.kind === "slow_query");
  return { ...served, pace, slow };
}

test("a slow list is announced once a minute, with the index that would help and without its values", async () => {
  const { api, pace, slow } = await start();
  const list = (to) => api.get(`/entries?kind=a&to=${to}&sort=-amount`);
  pace.step = 1;
  await list("private-1");
  expect(slow()).toEqual([]);
  pace.step = 300;
  await list("private-1");
  await list("private-2");
  expect(slow()).toEqual([
    {
      kind: "slow_query",
      resource: "entry",
      tenant: "default",
      milliseconds: expect.any(Number),
      timedOut: false,
      where: "(kind eq and to eq)",
      sort: "-amount",
      index: ["to", "kind", "amount"],
      advice: "Add [to, kind, amount] to resources.entry.indexes.",
    },
  ]);
  pace.passed += 60_000;
  await list("private-3");
  expect(slow()).toHaveLength(2);
  expect(JSON.stringify(slow())).not.toContain("private");
});

test("one that runs out of time is announced, and one that fails otherwise is not", async () => {
  const { api, pace, slow } = await start();
  Object.assign(pace, { step: 0, error: new Error("broken") });
  await api.get("/entries?kind=a&note=x");
  expect(slow()).toEqual([]);
  pace.error = new Expired();
  expect((await api.get("/entries?kind=a&note=x")).body.code).toBe("timeout");
  expect(slow()).toMatchObject([{ timedOut: true, index: ["note", "kind", "created_at"] }]);
});

test("where no index would help, it says why", async () => {
  const { api, slow } = await start(specWith("indexes: [[kind, to, amount]]"));
  for (const filters of ["to=x&kind=a&sort=amount", "note[contains]=x", "amount[gt]=5"])
    await api.get(`/entries?${filters}`);
  expect(slow().map(({ index, advice }) => [index, advice])).toEqual([
    [undefined, expect.stringContaining("the list has one that fits")],
    [undefined, expect.stringContaining("no single one serves note contains")],
    [undefined, expect.stringContaining("all of these filters in this order")],
  ]);
});
