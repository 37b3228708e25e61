import { expect, test } from "vitest";
import { deskWith } from "../../support/account-edits.js";
import { fuzz } from "./conformance.js";
import { AWKWARD, callsOut, EXAMPLES, REFERENCE } from "./specs.js";

const seed = process.env.OPENAPI_SEED ?? "1";
const rounds = Number(process.env.OPENAPI_ROUNDS ?? 12);

test.each([...EXAMPLES, ...AWKWARD, ...REFERENCE].filter((one) => !callsOut(one)))(
  "$name $version answers generated requests as its export says",
  async ({ name, spec, file, version }) => {
    const { problems, unreached, ...counts } = await fuzz(spec, { file, version, rounds, seed });
    if (process.env.OPENAPI_ROUNDS !== undefined) console.log(name, version, JSON.stringify(counts));
    expect(problems).toEqual([]);
    // Refusals alone would prove little.
    expect(counts.succeeded, unreached.join("\n")).toBeGreaterThanOrEqual(counts.operations / 5);
    expect(counts.refused).toBeGreaterThan(0);
  },
  600_000,
);

test("a person who logs in reaches every operation of accounts and keys", async () => {
  const spec = deskWith({
    "SCHEME > link": true,
    "SCHEME > totp": true,
    "SCHEME > cookie": true,
    "MEMBER > operations": { create: false, delete: false },
    "ALLOW > member.*": true,
    "ALLOW > $tenant.rename": true,
    "ALLOW > $tenant.close": true,
    "auth > failures": false,
  });
  const { problems, unreached } = await fuzz(spec, { version: "", rounds, seed });
  expect(problems).toEqual([]);
  expect(unreached).toEqual([]);
}, 600_000);
