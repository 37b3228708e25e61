import { expect, test } from "vitest";
import { freshSqlite } from "../support/database.js";
import { examplePath } from "../support/files.js";
import { ninefold } from "../support/process.js";

const SPEC = examplePath("orders");

test("a path that cannot be one is named as the cause", async () => {
  const { code, stderr } = await ninefold(["check", `${SPEC}/more`]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^Cannot read .*not a directory[^\n]*\n$/)]);
});

test("claims that nest without end are refused", async () => {
  const claim = `a:=${"[".repeat(20_000)}${"]".repeat(20_000)}`;
  const { code, stderr } = await ninefold([
    "keys",
    "create",
    SPEC,
    "--db",
    freshSqlite(),
    "--tenant",
    "acme",
    "--claim",
    claim,
  ]);
  expect([code, stderr]).toEqual([1, "Claims may nest at most 100 levels deep.\n"]);
});
