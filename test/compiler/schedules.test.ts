import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi, diffSpecs } from "../../src/index.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { mistakesOf } from "../support/mistakes.js";
import { compile } from "../support/service.js";

const SPEC = `ninefold: 1
auth: none
service:
  actions:
    tidy: { schedule: { cron: "0 3 * * *", zone: Europe/Berlin }, effects: [{ create: plan }] }
resources:
  plan:
    fields:
      at: { type: timestamp }
      period: { type: string, enum: [1mo, yearly] }
      runs: { type: integer, default: 0, required: true }
    actions:
      bill:
        schedule: { every: 1mo, start: =self.at }
        require: [{ that: =self.runs < 12 }]
        set: { runs: =self.runs + 1 }
`;

test.each([
  ["every: 1mo", "every: 1m", "For months, write 1mo."],
  ["every: 1mo", "every: 12h", '"12h" is not a number of days, weeks, months or years'],
  ["every: 1mo", "every: 0d", '"0d" is not'],
  ["every: 1mo", "every: -1d", '"-1d" is not'],
  ["every: 1mo", "every: =self.period", '"yearly" is not'],
  ["every: 1mo, ", "", 'The key "every" is missing'],
  ["every: 1mo", 'cron: "@daily"', '"cron" does not apply here'],
  ["=self.at", "=self.runs", "but a time or a date is needed"],
  ["=self.at", "=now", 'There is no variable "now"'],
  ["=self.at", "=self.at, zone: Berlin", '"Berlin" is not a time zone'],
  ["=self.at", `=self.at, zone: "=self.runs > 1 ? 'UTC' : 'Asia/Tokio'"`, '"Asia/Tokio" is not a time zone'],
  [
    "      bill:",
    "      bill:\n        input: { n: { type: integer, required: true } }",
    "A schedule sends no input",
  ],
  ['cron: "0 3 * * *"', "every: 1d", '"every" does not apply here'],
  ["0 3 * * *", "0 0 3 * * *", "it must have five parts"],
  ["0 3 * * *", "2030-01-01T00:00:00", "it must have five parts"],
  ["0 3 * * *", "0 24 * * *", "Invalid value for hour: 24"],
  ["0 3 * * *", "0 3 30 2 *", "its date never comes"],
  ["0 3 * * *", "@reboot", "not a usable cron pattern"],
  ["Europe/Berlin", "=self.zone", "takes no expression"],
])("with %s as %s, check says: %s", (from, to, message) => {
  expect(mistakesOf(SPEC.replace(from, to))).toEqual([expect.stringContaining(message)]);
});

test("a scheduled action is described, and has no route unless the spec gives it one", () => {
  const model = compile(SPEC);
  expect(mistakesOf(SPEC, "warning")).toEqual([]);
  expect(Object.keys(createOpenApi(model).paths)).toEqual(["/plans", "/plans/{id}"]);
  expect(
    Object.keys(createOpenApi(compile(`${SPEC}endpoints: { routes: { POST /now: tidy } }`)).paths),
  ).toEqual(["/now"]);
  expect(describeService(model, model.versions.current, loadBaseline()).split("\n")).toEqual(
    expect.arrayContaining([
      "- Runs for each tenant, at the cron times `0 3 * * *`, in `Europe/Berlin`.",
      "- Runs for each `plan`, every `1mo` from `self.at`, in `UTC`.",
      "- A run is skipped unless `self.runs < 12`.",
    ]),
  );
});

test.each([
  [SPEC, SPEC.replace("every: 1mo", "every: 1y"), "Its next runs are at other times"],
  [SPEC, SPEC.replace("Europe/Berlin", "UTC"), "Its next runs are at other times"],
  [SPEC, SPEC.replace(/schedule: .*?}, /, ""), "It no longer runs by itself"],
  [SPEC.replace(/ {2}actions:\n {4}tidy.*/, "  actions: {}"), SPEC, "is new, and runs by itself"],
])("diff calls a change of a schedule risky (%#)", (before, after, message) => {
  const findings = diffSpecs(
    { text: before, file: "service.yaml" },
    { text: after, file: "service.yaml" },
  ).changes.filter(({ severity }) => severity !== "safe");
  expect(findings).toMatchObject([{ severity: "risky", reason: expect.stringContaining(message) }]);
});
