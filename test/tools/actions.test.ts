import { expect, test } from "vitest";
import { createOpenApi, diffSpecs } from "../../src/index.js";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { compile } from "../support/service.js";

const SPEC = `
ninefold: 1
auth: none
service:
  actions:
    quote:
      input: { km: { type: integer, required: true } }
      returns: { type: object, fields: { price: { type: integer, required: true } }, computed: { price: =input.km } }
    tidy: { effects: [{ create: plan, key: name, set: { name: first } }] }
resources:
  plan:
    fields: { name: { type: string, unique: true }, paused: { type: boolean } }
    actions:
      pause: { set: { paused: true } }
endpoints:
  list: { sort: { default: name }, filters: { named: name } }
`;

test("the OpenAPI document has each action's input and answer", () => {
  const { paths, components } = createOpenApi(compile(SPEC)) as any;
  const [quote, tidy, pause] = ["/quote", "/tidy", "/plans/{id}/pause"].map((path) => paths[path].post);
  expect([quote, tidy, pause].map(({ operationId }) => operationId)).toEqual(["quote", "tidy", "pausePlan"]);
  expect(components.schemas.QuoteRequest.required).toEqual(["km"]);
  expect(components.schemas.QuoteResult.properties).toMatchObject({ price: { type: "integer" } });
  expect(tidy.responses[204].content).toBeUndefined();
  expect(pause.responses[200].content["application/json"].schema.$ref).toMatch(/\/Plan$/);
});

test("the description tells what each action does", () => {
  const model = compile(SPEC);
  const text = describeService(model, model.versions.current, loadBaseline());
  for (const words of ["POST /quote", "| `price` |", "unless there is one with that `name`", "Sets `paused`"])
    expect(text).toContain(words);
});

test.each([
  ["price: { type: integer,", "price: { type: number,", "breaking"],
  ["fields: { price:", "fields: { note: { type: string }, price:", "safe"],
  ["price: =input.km }", "price: =input.km * 2 }", "risky"],
  ["input: { km:", "input: { kg: { type: integer, required: true }, km:", "breaking"],
  ["pause: { set:", "pause: { returns: { type: integer, computed: 1 }, set:", "breaking"],
  ["key: name, ", "", "risky"],
  ["    tidy:", "    sweep:", "breaking"],
  ["    tidy:", "    ping: {}\n    tidy:", "safe"],
])("changing %j to %j is %s", (before, after, verdict) => {
  const [old, next] = [SPEC, SPEC.replace(before, after)].map((text) => ({ file: "service.yaml", text }));
  const diff = diffSpecs(old, next);
  expect([diff.verdict, diff.changes.length > 0]).toEqual([verdict, true]);
  expect(diff.cover?.differs ?? []).toHaveLength(/kg|number/.test(after) ? 1 : 0);
});

test("diff covers a changed result, and the older version's documents show it as it was", () => {
  const renamed = SPEC.replaceAll("price:", "cost:");
  const diffTo = (text) => diffSpecs({ file: "service.yaml", text: SPEC }, { file: "service.yaml", text });
  const { cover } = diffTo(renamed);
  expect(cover?.differs).toEqual(["- { result: quote.cost, named: price }"]);
  const covered = renamed + cover?.yaml;
  expect(diffTo(covered).changes.filter(({ severity }) => severity === "breaking")).toEqual([]);
  const model = compile(covered);
  const { components } = createOpenApi(model, "1") as any;
  expect(Object.keys(components.schemas.QuoteResult.properties)).toEqual(["price"]);
  expect(describeService(model, model.versions.all.get("1")!, loadBaseline())).toContain("| `price` |");
});
