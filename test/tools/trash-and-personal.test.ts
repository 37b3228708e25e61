import { expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { diff, edited } from "../support/edits.js";
import { compile } from "../support/service.js";
import { collect, serveWithClient } from "./client/support.js";

const SPEC = `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
resources:
  person:
    trash: 30d
    history: 365d
    fields:
      name: { type: string, required: true, personal: true }
      email: { type: string, personal: true }
      age: { type: integer, required: true, default: 1 }
      greeting: { type: string, computed: "='Dear ' + self.name" }
  pet:
    fields: { person: { type: ref, to: person, onDelete: cascade, required: true } }
`;
const PERSON = "resources > person";

test.each([
  [`${PERSON} > trash`, "1d", /^risky: .* go for good sooner/],
  [`${PERSON} > trash`, "60d", /^safe/],
  [`${PERSON} > history`, "1d", /^risky: .* Older entries are deleted/],
  [`${PERSON} > history`, true, /^safe/],
  [`${PERSON} > fields > age > personal`, true, /^breaking: .* once its record is erased/],
  [`${PERSON} > fields > email > personal`, undefined, /^risky: .* no longer unsets it/],
  ["auth > allow > person.trashed", false, /^breaking: person.trashed changes allow/],
  ["endpoints", { list: { trashed: "bin" } }, /^breaking: .* old name/],
])("diff tells once of %s as %j", (path, value, expected) => {
  const { changes } = diff(SPEC, edited(SPEC, { [path]: value }));
  expect(changes.map(({ severity, reason }) => `${severity}: ${reason}`)).toEqual([
    expect.stringMatching(expected),
  ]);
});

test("OpenAPI has the list of the trash, and does not promise what an erasure takes", () => {
  const { paths, components } = createOpenApi(compile(SPEC)) as any;
  const names = (path) => paths[path].get.parameters.map(({ name }) => name);
  expect(names("/people")).toContain("trashed");
  expect(names("/pets")).not.toContain("trashed");
  const { name, greeting, age } = components.schemas.Person.properties;
  expect([name.type, greeting.type, age.type]).toEqual([["string", "null"], ["string", "null"], "integer"]);
});

test("describe tells how long things are kept, what is personal and who may list the trash", () => {
  const model = compile(edited(SPEC, { "auth > allow > person.trashed": false }));
  const text = describeService(model, model.versions.current, loadBaseline());
  for (const said of [
    "stays in the trash for 30 days",
    "goes to the trash with its parent",
    "An entry is kept for 365 days.",
    "| `email` | string | optional | Personal",
    "`trashed=true` lists the trash",
    "| nobody | `person.trashed` |",
  ])
    expect(text).toContain(said);
});

test("the client lists the trash, restores, discloses, erases and purges", async () => {
  const { person: people } = (await serveWithClient(SPEC)).connect();
  const { id } = await people.create({ body: { name: "Ada" } });
  const one = { path: { id } };
  await people.delete(one);
  expect(await collect(people.list.items())).toEqual([]);
  expect(await collect(people.list.items({ query: { trashed: true } }))).toMatchObject([{ id }]);
  expect(await people.restore(one)).toMatchObject({ name: "Ada", trashed_at: null });
  expect((await people.disclose(one)).records[0].record.name).toBe("Ada");
  expect(await people.erase(one)).toMatchObject({ name: null, greeting: null });
  await people.delete(one);
  await people.purge(one);
  expect(await collect(people.list.items({ query: { trashed: true } }))).toEqual([]);
});
