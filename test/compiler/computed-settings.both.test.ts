import { describe, expect, test } from "vitest";
import { describeService } from "../../src/tools/describe/describe.js";
import { createOpenApi, diffSpecs } from "../../src/index.js";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { serveWithClient } from "../tools/client/support.js";
import { expectError } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { compile, serve } from "../support/service.js";

const tasks = (rest) => `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, roles: [admin], allow: { "*": true } }
resources:
  task:
    fields:
      owner: { type: string }
      size: { type: integer }
      sign: { type: string, enum: ["=", "==", "=a"] }
      due: { type: timestamp }
${rest}`;
const filtered = (filter, more = "") => tasks(`endpoints: { ${more} list: { filters: { ${filter} } } }`);
const owners = async (api, query = "") => (await api.all(`/tasks${query}`)).map(({ owner }) => owner);
const changes = (old, next) =>
  diffSpecs({ file: "a.yaml", text: old }, { file: "a.yaml", text: next }).changes;
const document = (model) => describeService(model, model.versions.current, loadBaseline());

async function withOwners(spec, ...names) {
  const served = await serve(spec);
  for (const owner of names) await served.api.create("/tasks", { owner });
  return served;
}

describe("a filter's default", () => {
  test("is evaluated for each caller, and gives way to what is sent", async () => {
    const spec = filtered("owner: { default: =caller.id, all: any }");
    const { as } = await withOwners(spec, "ann", "bob", "=caller.id");
    const [ann, bob] = [await as({ subject: "ann" }), await as({ subject: "bob" })];
    expect([await owners(ann), await owners(bob)]).toEqual([["ann"], ["bob"]]);
    expect(await owners(ann, "?owner=bob")).toEqual(["bob"]);
    expect(await owners(ann, "?owner=any")).toHaveLength(3);
    expect(mistakesOf(spec, "warning")).toEqual([]);
  });

  test("may be a list, whose computed values are not split", async () => {
    const spec = filtered('owner: { operator: in, separator: ",", default: ["x,y", =caller.id] }');
    const { as } = await withOwners(spec, "x", "y", "a", "b", "a,b");
    expect(await owners(await as({ subject: "a,b" }))).toEqual(["a,b", "y", "x"]);
  });

  test.each([
    ["[a, b]", ["b", "a"]],
    [`"=['a', 'c']"`, ["c", "a"]],
    ["=caller.roles", []],
    [`"='admin' in caller.roles ? 'a' : null"`, ["=a", "c", "b", "a"]],
    ["==a", ["=a"]],
  ])("of %s matches %j", async (written, expected) => {
    const { api } = await withOwners(filtered(`owner: { default: ${written} }`), "a", "b", "c", "=a");
    expect(await owners(api)).toEqual(expected);
  });

  test("that gives an empty list matches nothing, whatever the field's type", async () => {
    const { api } = await withOwners(filtered('due: { default: "=[]" }'), "a");
    expect(await owners(api)).toEqual([]);
  });

  test("reads the request", async () => {
    const { api } = await withOwners(filtered(`owner: { default: "=request.headers[?'x-me']" }`), "a", "b");
    expect(await owners(api.with({ "x-me": "b" }))).toEqual(["b"]);
    expect(await owners(api)).toEqual(["b", "a"]);
  });

  test.each(["rfc3339", "unix"])("moves with the clock, and a cursor still holds, in %s", async (input) => {
    const filter = `from: { field: due, operator: gte, default: "=now - duration('1h')" }`;
    const { api, clock } = await serve(filtered(filter, `time: { input: ${input} },`));
    for (const [owner, hours] of Object.entries({ old: -2, a: 0, b: 1 })) {
      const due = new Date(Date.now() + hours * 3_600_000);
      await api.create("/tasks", { owner, due: input === "unix" ? Math.floor(+due / 1000) : due });
    }
    const first = (await api.get("/tasks?limit=1")).body;
    clock.advance(5000);
    const second = (await api.get(`/tasks?limit=1&cursor=${first.next_cursor}`)).body;
    expect([first.data[0].owner, second.data?.[0].owner, second.has_more]).toEqual(["b", "a", false]);
    expectError(
      await api.get(`/tasks?cursor=${first.next_cursor}&sort=created_at`),
      400,
      "malformed_request",
    );
  });

  test.each(["=", "==", "=a"])("stays data where %s is one of the field's values", async (sign) => {
    const spec = filtered(`sign: { default: "${sign}" }`);
    const { api } = await serve(spec);
    for (const one of ["=", "==", "=a"]) await api.create("/tasks", { sign: one, owner: one });
    expect(await owners(api)).toEqual([sign]);
    expect(mistakesOf(spec, "warning")).toEqual([]);
  });

  test("that is no valid expression is warned of, and compared as text", async () => {
    const spec = filtered("owner: { default: =caller.idd }");
    expect(mistakesOf(spec, "warning")).toEqual([
      '10:60 caller has no field "idd". Did you mean "id"? As it stands, it is not evaluated, and counts as plain text.',
    ]);
    expect(await owners((await withOwners(spec, "a", "=caller.idd")).api)).toEqual(["=caller.idd"]);
  });

  test("must fit its field", () => {
    expect(mistakesOf(filtered("size: { default: =now }"))).toEqual([expect.stringMatching(/an integer/)]);
    expect(mistakesOf(filtered("size: { default: =1 + 1 }"))).toEqual([]);
  });

  test("is an expression to OpenAPI, describe and diff", () => {
    const spec = filtered("owner: { default: =caller.id }");
    const mine = compile(spec);
    const { parameters } = (createOpenApi(mine) as any).paths["/tasks"].get;
    expect(JSON.stringify(parameters)).toContain("Default: the value of `caller.id`.");
    expect(document(mine)).toContain("If not given: `<caller.id>`.");
    expect(changes(spec, spec.replace("caller.id", "caller.tenant"))).toMatchObject([{ severity: "risky" }]);
  });
});

describe("an error's code", () => {
  const CODED = tasks(`errors:
  body: { code: =error.code, errors: "=error.violations.map(v, v.code)", more: =error.data }
  data: { again: =error.code }
  codes:
    not_found: { code: "='E' + string(error.status) + '_' + error.code" }
    unauthenticated: { code: { n: =error.status, kind: auth } }
    method_not_allowed: { code: ==x }
    malformed_request: { code: =error.state }
  cases:
    - { error: validation_failed, status: 400, code: =20000 + error.status }
    - { operation: task.delete, when: "=error.code == 'E404_not_found'", status: 410 }
  violations:
    - { code: "='bad_' + violation.field" }`);

  test("is evaluated in codes, cases and violations, with the status that is sent", async () => {
    const { api, anonymous, faults } = await serve(CODED);
    expect((await api.post("/tasks", { size: "x" })).body).toEqual({
      code: 20400,
      errors: ["bad_size"],
      more: { again: 20400 },
    });
    expectError(await api.get("/tasks/none"), 404, "E404_not_found");
    expectError(await api.delete("/tasks/none"), 410, "E410_not_found");
    expectError(await anonymous.get("/tasks"), 401, { n: 401, kind: "auth" });
    expectError(await api.send("PUT", "/tasks"), 405, "=x");
    expectError(await api.get("/tasks?limit=0"), 400, "malformed_request");
    expect([faults(), mistakesOf(CODED, "warning")]).toEqual([[], []]);
  });

  test("that is no valid expression is warned of, and sent as text", async () => {
    const spec = tasks("errors: { codes: { not_found: { code: =gone } } }");
    expect(mistakesOf(spec, "warning")).toEqual([expect.stringMatching(/no variable "gone".*not evaluated/)]);
    expectError(await (await serve(spec)).api.get("/tasks/none"), 404, "=gone");
  });

  test("has the expression's type in OpenAPI, and is an expression to describe and diff", () => {
    const model = compile(CODED);
    const openApi: any = createOpenApi(model);
    expect(JSON.stringify(openApi)).not.toMatch(/error\.status|violation\.field/);
    expect(openApi.components.schemas.ValidationFailedError.properties.code).toEqual({
      type: "integer",
      format: "int64",
    });
    expect(document(model)).toContain("`<20000 + error.status>`");
    expect(changes(CODED, CODED)).toEqual([]);
    expect(changes(CODED, CODED.replace("'E' +", "'F' +"))).toMatchObject([{ severity: "breaking" }]);
  });
});

test("a generated client gives an error's computed code", async () => {
  const { connect } = await serveWithClient(
    tasks("errors: { cases: [{ error: not_found, code: =20000 + error.status }] }"),
  );
  await expect(connect().task.get({ path: { id: "none" } })).rejects.toMatchObject({
    status: 404,
    code: 20404,
  });
});

test("a body without expressions has its keys named and merged like any other", async () => {
  const reply = "{ status: 200, body: { =resource: { gone: true }, more: { ...: { a: 1 }, b: 2 } } }";
  const { api } = await serve(tasks(`endpoints: { replies: { deleted: ${reply} } }`));
  const { id } = await api.create("/tasks");
  expect((await api.delete(`/tasks/${id}`)).body).toEqual({ task: { gone: true }, more: { a: 1, b: 2 } });
});

describe("the order of a list that asks for none", () => {
  test.each([
    ["{ default: created_at, direction: { default: descending } }", ["b", "a"]],
    ["{ default: +created_at, direction: { default: descending } }", ["a", "b"]],
    ["{ default: created_at }", ["a", "b"]],
    ["{ default: -created_at, direction: { default: ascending } }", ["b", "a"]],
  ])("under %s is %j", async (sort, expected) => {
    const { api } = await withOwners(tasks(`endpoints: { list: { sort: ${sort} } }`), "a", "b");
    expect(await owners(api)).toEqual(expected);
  });
});
