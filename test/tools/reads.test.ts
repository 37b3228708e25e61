import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { diff } from "../support/edits.js";
import { compile } from "../support/service.js";
import { collect, generate, serveWithClient } from "./client/support.js";

const baseline = loadBaseline();

async function viewsOf(spec) {
  const model = compile(spec);
  const { current } = model.versions;
  return {
    openApi: createOpenApi(model) as any,
    markdown: describeService(model, current, baseline),
    client: await generate(spec),
    routes: model.endpoints.routes.map(({ readsBody, list }) => [readsBody, list.counted]),
    captured: [...model.events.emittedBy.values()].flat().map(({ related }) => related),
  };
}

/** `then` follows each expression. */
const shop = (then = "") => `ninefold: 1
auth: none
resources:
  team: { fields: { name: { type: string } } }
  item:
    fields:
      c++: { type: string, required: true, filter: true }
      a-b: { type: integer }
      note: { type: string }
      team: { type: ref, to: team }
      loud: { type: string, computed: "=self['c++'] + '!'${then}" }
    operations:
      create:
        require: [{ that: "=self['a-b'] > 0${then}", else: invalid_state }]
endpoints:
  replies:
    list:
      body:
        rows: "=items.map(item, item)${then}"
        after: "=page.?next_cursor.orValue('')${then}"
        by: "=request.id + '.'${then}"
events:
  body: { label: "=self['c++'] + '.'${then}" }
  types: { made: item.create }`;

test("a comment changes no view of a spec", async () => {
  const commented = shop(" // self.note, self.loud, self.team.name, null, page.total, request.body\\n");
  expect(await viewsOf(commented)).toEqual(await viewsOf(shop()));
  expect(diff(shop(), commented).changes).toEqual([]);
});

test("a literal that spells a path is only text", async () => {
  const text = "self.note self.loud self.team.name null page.total request.body";
  const withText = (value) => shop().replaceAll("'.'", `'${value}'`).replace("> 0", `> size('${value}')`);
  const [spelling, plain] = [await viewsOf(withText(text)), await viewsOf(withText("plain"))];
  expect({ ...spelling, markdown: spelling.markdown.replaceAll(text, "plain") }).toEqual({
    ...plain,
    openApi: JSON.parse(JSON.stringify(plain.openApi).replaceAll("'plain'", `'${text}'`)),
  });
});

test("fields with signs in their names are in OpenAPI, describe and the client", async () => {
  const { openApi, markdown } = await viewsOf(shop());
  expect(openApi.components.schemas.Item.required).toContain("c++");
  expect(openApi.paths["/items"].get.parameters).toContainEqual(expect.objectContaining({ name: "c++" }));
  // The example has what is required, and what a rule asks about.
  expect(markdown).toMatch(/\{\n {2}"c\+\+": ".*",\n {2}"a-b": \d+\n\}/);

  const { connect, gaps } = await serveWithClient(shop());
  const client = connect();
  for (const name of ["a", "b", "a"]) await client.item.create({ body: { "c++": name, "a-b": 1 } });
  expect(await collect(client.item.list.items({ query: { "c++": "a", limit: 1 } }))).toMatchObject([
    { loud: "a!" },
    { loud: "a!" },
  ]);
  expect(gaps).toEqual([]);
});

const ruled = (field, rule, rest = "") => `ninefold: 1
auth: none
resources:
  item:
    fields: { ${field}, note: { type: string, required: true } }
    operations: { create: { require: [{ that: ${JSON.stringify(rule)}, else: invalid_state }] } }
${rest}`;
const severities = (before, after) =>
  diff(before, after).changes.flatMap(({ severity }) => (severity === "safe" ? [] : [severity]));

test("diff follows a renamed field into an expression's paths, but not into its text", () => {
  const before = (rule) => ruled("tag: { type: string, required: true }", rule, "versions: { current: v1 }");
  const after = (rule) =>
    ruled(
      "c++: { type: string, required: true, was: tag }",
      rule,
      "versions: { current: v2, default: v1, older: { v1: { differs: [{ field: item.c++, named: tag }] } } }",
    );
  expect(severities(before("=self.tag != 'see self.tag'"), after("=self['c++'] != 'see self.tag'"))).toEqual(
    [],
  );
  const label = (rule) => after(rule).replaceAll("c++", "label");
  expect(severities(before("=self.tag != 'see label'"), label("=self.label != 'see label'"))).toEqual([]);
  expect(severities(before("=self.note != 'see self.tag'"), label("=self.note != 'see self.label'"))).toEqual(
    ["risky"],
  );
});

test.each([
  [
    "=self.note != 'a' // why\n&& self.note != 'b'",
    "=self.note != 'a' // why && self.note != 'b'",
    /admits more/,
  ],
  ["=self.note != '''a\nb'''", "=self.note != '''a b'''", /Check that it admits/],
])("diff sees a line break that matters in %j", (before, after, verdict) => {
  const field = "tag: { type: string }";
  expect(JSON.stringify(diff(ruled(field, before), ruled(field, after)).changes)).toMatch(verdict);
});
