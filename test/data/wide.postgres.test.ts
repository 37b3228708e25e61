// PostgreSQL holds less in a row than SQLite does.
import { expect, test } from "vitest";
import { compileSpec, SetupError } from "../../src/index.js";
import { expectViolations } from "../support/client.js";
import { freshPostgres, freshSqlite } from "../support/database.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const names = (count) => Array.from({ length: count }, (_, index) => `f${index}`);
const wide = (count, type = "type: string") =>
  `ninefold: 1\nauth: none\nresources:\n  form:\n    fields:\n${names(count)
    .map((name) => `      ${name}: { ${type} }\n`)
    .join("")}`;
const filled = (count, value) => Object.fromEntries(names(count).map((name) => [name, value]));
const warnings = (spec) =>
  compileSpec(spec).diagnostics.map(({ severity, line, message }) => `${line} ${severity}: ${message}`);
/** The longest text that PostgreSQL will not move out of a row. */
const STUCK = "x".repeat(23);

test("more fields than PostgreSQL has columns are warned of, refused there in plain words, and run on SQLite", async () => {
  const spec = wide(1700);
  expect(warnings(spec)).toEqual([
    expect.stringMatching(/^4 warning: form needs 1706 columns.*PostgreSQL.*1600/),
  ]);
  const refusal = await serve(spec).catch((error) => error);
  expect([refusal instanceof SetupError, refusal.message]).toEqual([
    true,
    expect.stringContaining("1600 columns"),
  ]);
  const { api } = await serve(spec, { db: freshSqlite() });
  expect(await api.create("/forms", filled(1700, "x"))).toMatchObject(filled(1700, "x"));
});

test("more fields than SQLite has columns are refused in plain words", async () => {
  const refusal = await serve(wide(1000, "type: decimal, scale: 2"), { db: freshSqlite() }).catch(
    (error) => error,
  );
  expect([refusal instanceof SetupError, refusal.message]).toEqual([
    true,
    expect.stringContaining("too many columns on form"),
  ]);
});

test("a record that may not fit a row is warned of, and refused only when it does not", async () => {
  const spec = wide(400);
  expect(warnings(spec)).toEqual([expect.stringMatching(/^4 warning: A record of form may not fit/)]);
  const [here, there] = [await serve(spec), await serve(spec, { db: freshSqlite() })];
  const [small, large] = await Promise.all(
    ["x", STUCK].map((value) => here.api.post("/forms", filled(400, value))),
  );
  expectViolations(large, " cost");
  expectViolations(await here.api.patch(`/forms/${small.body.id}`, filled(400, STUCK)), " cost");
  expect([await here.api.all("/forms"), here.faults()]).toEqual([[small.body], []]);

  for (const value of ["x", STUCK]) await there.api.create("/forms", filled(400, value));
  const text = await exportOf(there);
  const line = text.split("\n").findIndex((one) => one.includes(STUCK)) + 1;
  await expect(loadInto(await freshPostgres(), there.service.model, text)).rejects.toThrow(
    new RegExp(`line ${line}: .*row is too big`),
  );
});

test.each([
  [333, "type: string", STUCK],
  [333, "type: string", "x".repeat(500)],
  [166, "type: decimal, scale: 2", "12345678901234567.12"],
  [991, "type: integer", 1],
])(
  "%i fields of { %s }, the most that pass without a warning, hold any record",
  async (count, type, value) => {
    expect([warnings(wide(count, type)).length, warnings(wide(count + 1, type)).length]).toEqual([0, 1]);
    const { api } = await serve(wide(count, type));
    expect(await api.create("/forms", filled(count, value))).toMatchObject(filled(count, value));
  },
);
