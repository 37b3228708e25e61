import { expect, test } from "vitest";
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
