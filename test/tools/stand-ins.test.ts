// What stand-ins need, as each tool shows it.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { generateCodeTypes } from "../../src/tools/client/code-types.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { diff, edited } from "../support/edits.js";
import { ROOT } from "../support/files.js";
import { compile } from "../support/service.js";
import { collect, generate, project, serveWithClient, typeCheck } from "./client/support.js";

const SPEC = readFileSync(join(ROOT, "test/fixtures/stand-in.yaml"), "utf8");
const JOB = "resources > job > fields";
const WAIT = "endpoints > routes > GET /jobs/{id}/result > wait";
const BIG = 2n ** 63n - 1n;

test("OpenAPI has them", () => {
  const { components, paths, webhooks }: any = createOpenApi(compile(SPEC));
  const { Job, Filter, UpdateJobRequest, IdempotencyRepeatedError } = components.schemas;
  expect(Filter.anyOf[1].properties.all.items).toEqual({ $ref: "#/components/schemas/Filter" });
  expect(Job.properties.stop.anyOf.map(({ type }) => type)).toEqual(["string", "array", "null"]);
  expect(Job.properties.options.additionalProperties).toEqual({ type: "string" });
  expect(Job.properties.seed).toMatchObject({ type: ["integer", "null"], format: "int64" });
  // Checked JSON is replaced whole, and an open object merges.
  expect(UpdateJobRequest.properties.source).toEqual(Job.properties.source);
  expect(UpdateJobRequest.properties.options.additionalProperties).toEqual({ type: ["string", "null"] });
  expect(paths["/account"].get.parameters.filter((one) => one.in === "path")).toEqual([]);
  expect(paths["/jobs/{id}/result"].get.description).toContain(
    "held until `self.status == 'done'`, for at most 30s",
  );
  expect(Object.keys(paths["/jobs/{id}/result"].get.responses)).toContain("409");
  expect(Object.keys(paths["/jobs/{id}/events"].get.responses[200].content)).toEqual(["text/event-stream"]);
  expect(Object.keys(IdempotencyRepeatedError.properties)).toContain("first");
  expect(JSON.stringify(webhooks["job.done"])).toMatch(/JobDone/);
});

test("the document tells of them", () => {
  const model = compile(SPEC);
  const text = describeService(model, model.versions.current, loadBaseline());
  for (const said of [
    "| `stop` | string or list of string | optional | As list of string: at most 4 items. |",
    "| `source(url).url` | string | required |",
    "| `Filter(2).all` | list of Filter | required |",
    "Other members are kept, each as string.",
    "| `seed` | 64-bit integer | optional | At least 0. |",
    "each tenant has exactly one, without creating it",
    "20 characters that sort by time",
    "The reply is held until `self.status == 'done'`, for at most 30s. Then it is the error `invalid_state`.",
    "ends once `self.status == 'done'`, or the record is gone",
    "tried again after 1 minute and 2 minutes",
    "For `own`, the secret is one that a record holds.",
    "<delivery.id>",
  ])
    expect(text).toContain(said);
  expect(text).toMatch(/up to 5 events/i);
  expect(text).not.toMatch(/record_id|Always `null`/);
});

test("the example of a type with 40 operators is its smallest value", () => {
  const operand = { type: "Sum", required: true };
  const operators = Array.from({ length: 40 }, (_, at) => ({
    type: "object",
    fields: { op: { type: "integer", const: at, required: true }, left: operand, right: operand },
  }));
  const sum = { type: "json", oneOf: [...operators, { type: "boolean" }] };
  const model = compile(edited(SPEC, { "service > types > Sum": sum, [`${JOB} > sum`]: { ...operand } }));
  expect(describeService(model, model.versions.current, loadBaseline())).toMatch(/"sum": (true|false)/);
});

const text = { type: "string" };
test.each([
  [`${JOB} > stop > oneOf`, ([one]) => [one], /^breaking: job.stop loses the alternative array/],
  [
    `${JOB} > stop > oneOf`,
    (all) => [...all, { type: "integer" }],
    /^risky: job.stop gains the alternative integer/,
  ],
  [`${JOB} > stop > oneOf`, (all) => all.toReversed()],
  [`${JOB} > stop > oneOf > 1 > maxItems`, 3, /^breaking: job.stop.* changes maxItems from 4 to 3/],
  [`${JOB} > stop`, text, /^breaking: job.stop loses the alternative array/],
  [`${JOB} > stop`, { type: "json" }, /^risky: job.stop is now any JSON/],
  [`${JOB} > source > oneOf`, ([one]) => [one], /^breaking: job.source loses the alternative "text"/],
  [
    `${JOB} > source > oneOf > 1 > fields > text > required`,
    true,
    /^breaking: job.source.\(text\).text is now required/,
  ],
  [`${JOB} > source > oneOf > 0 > fields > url > required`, false, /^breaking: .*url is no longer required/],
  [`${JOB} > source > oneOf > 0 > fields > note`, text, /^safe: .*note is new/],
  ["service > types > Filter > oneOf > 0 > maxLength", 9, /^breaking: job.only.* now has maxLength 9/],
  ["service > types > Filter > description", "Other words.", /^safe: .*another description/],
  [`${JOB} > options > values`, undefined, /^breaking: job.options no longer keeps other members/],
  [`${JOB} > options > values > maxLength`, 9, /^breaking: job.options.\* now has maxLength 9/],
  [
    `${JOB} > seed > type`,
    "integer",
    /^breaking: job.seed changes its type from int64 to integer/,
    /^risky: .*beyond 2\^53/,
  ],
  [`${JOB} > seed > minimum`, "9007199254740993", /^breaking: job.seed changes minimum/],
  ["resources > job > id > kind", "random", /^breaking: .*id.kind/],
  ["resources > job > operations > watch > link", undefined, /^breaking: job.stream_url is removed/],
  ["resources > job > operations > watch > until", undefined, /^breaking: job.watch .*until/],
  [WAIT, undefined, /^breaking: .*Replies come before/],
  [`${WAIT} > timeout`, "1m", /^risky: .*wait.timeout/],
  [`${WAIT} > else`, undefined, /^breaking: .*when the time runs out/],
  ["events > webhooks > batch", 2, /^safe: .*batch/],
  ["events > webhooks > batch", 9, /^risky: .*batch/],
  ["events > webhooks > body > delivery", undefined, /^breaking: .*delivery/],
  ["events > types > job.done > retries", ["1m"], /^risky: .*retries/],
  ["events > webhooks > destinations > own > retries", ["1m"], /^risky: .*retries/],
  ["events > webhooks > destinations > own > secret", { env: "OWN" }, /^(breaking|risky): .*secret/],
] as any)("diff tells of %s as %j", (path, value, ...expected) => {
  const { changes } = diff(SPEC, edited(SPEC, { [path]: value }));
  const told = changes.map(({ severity, reason }) => `${severity}: ${reason}`);
  expect(told).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("the client keeps every digit, waits for a held reply, and follows a stream to its end", async () => {
  const client = (await serveWithClient(SPEC)).connect({ timeout: 500, retries: 0 });
  const { id, seed } = await client.job.create({ body: { seed: BIG, only: { all: ["a"] } } });
  const [{ body }] = await client.batch.run([client.job.create.part({ body: { seed: BIG - 1n } })]);
  expect([seed, body.seed]).toEqual([BIG, BIG - 1n]);
  expect((await client.job.list({ query: { seed: BIG } })).data).toMatchObject([{ id }]);
  const path = { id };
  const [held, events] = [client["GET /jobs/{id}/result"]({ path }), collect(client.job.watch({ path }))];
  await new Promise((resolve) => setTimeout(resolve, 700));
  await client.job.finish({ path, body: { reason: "why" } });
  expect((await held).status).toBe("done");
  expect(await events).toMatchObject([
    { type: "job.created" },
    { type: "job.done", seed: BIG, reason: "why" },
  ]);
  expect((await client.account.get()).id).toBe("current");
});

test("the types of the client and of code have them", async () => {
  const nested = {
    type: "json",
    oneOf: [text, { type: "array", items: { type: "Nested" } }, { type: "map", values: { type: "Nested" } }],
  };
  const spec = edited(SPEC, { "service > types > Nested": nested, [`${JOB} > nested`]: { type: "Nested" } });
  const { write } = project();
  write("client.ts", (await generate(spec)).source);
  write("code.ts", generateCodeTypes(compile(spec)).replace(/^import .*/m, ""));
  const use = write(
    "use.ts",
    `import { createClient } from "./client.js";
import type { Records } from "./code.js";
const client = createClient({ baseUrl: "" });
const job = await client.job.create({ body: { stop: ["a"], only: { all: [{ all: ["a"] }] }, nested: [["a"]], seed: 1n, options: { retries: 1, own: "a" } } });
export const url: string | undefined = job.source?.kind === "url" ? job.source.url : undefined;
export const stored: Pick<Records["job"], "only" | "seed" | "nested"> = { only: { all: ["a"] }, seed: "1", nested: [["a"]] };
for await (const event of client.job.watch({ path: { id: job.id } })) void event;
await client.job.create({ body: { source: { kind: "url" } } });
await client.job.create({ body: { only: { all: [1] } } });
await client.job.create({ body: { nested: [[1]] } });
export const seed: number | null = job.seed;`,
  );
  const mistakes = typeCheck([use]);
  expect(
    mistakes.map((mistake) => mistake.split(" ")[0]),
    mistakes.join("\n"),
  ).toEqual(["use.ts:8", "use.ts:9", "use.ts:10", "use.ts:11"]);
});
