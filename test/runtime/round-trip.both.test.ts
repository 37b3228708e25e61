// ROUND_TRIP_SEEDS=1000 makes this a long search.
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { generateService } from "../support/generated.js";
import { seeded } from "../support/random.js";
import { serve } from "../support/service.js";

const SEEDS = Array.from({ length: Number(process.env.ROUND_TRIP_SEEDS ?? 16) }, (_, seed) => seed);

const membersOf = (field) =>
  field.fields ?? ((field.items ?? field.values) && membersOf(field.items ?? field.values));

/** Adds an older version that lacks, renames, moves or rounds fields at any depth, and may shape records. */
function withViews(seed, document) {
  const { below, pick } = seeded(`views ${seed}`);
  const differs: any[] = [];
  function differ(fields, parent) {
    for (const [name, spec] of Object.entries<any>(fields)) {
      const field = `${parent}.${name}`;
      differ(membersOf(spec) ?? {}, field);
      if (below(3) > 0 || spec.counter || "computed" in spec) continue;
      const ways: any[] = [{ named: `old${differs.length}` }];
      if (!spec.required) ways.push({ absent: true });
      if (!parent.includes(".")) ways.push({ at: `moved${below(2)}.${name}` });
      if (spec.enum) ways.push({ shownAs: { off: "on" } });
      if (spec.type === "boolean" && !(spec.required || spec.writeOnly || spec.shownOnce || spec.hidden))
        ways.push({ value: true });
      if (spec.type === "integer") ways.push({ down: "=value / 10", up: "=value * 10" });
      differs.push({ field, ...pick(ways) });
    }
  }
  for (const [name, resource] of Object.entries<any>(document.resources)) {
    differ(resource.fields, name);
    if (below(4) === 0)
      resource.shape = { "...": "=record", [pick(Object.keys(resource.fields))]: "=optional.none()" };
  }
  if (below(3) === 0) document.endpoints.time = { input: "rfc3339", output: "rfc3339-seconds" };
  return stringify({ ...document, versions: { current: "2", older: { 1: { differs } } } });
}

test.each(SEEDS)("a PUT of what GET gave changes nothing stored (seed %i)", async (seed) => {
  const { document, populate, readRows } = generateService(seed);
  const spec = withViews(seed, document);
  const { api, as, db } = await serve(spec);
  const staff = await as({ roles: ["staff"] });
  const made = await populate(staff);
  const before = await readRows(db);
  for (const { path } of made) {
    for (const caller of [staff, api, (seed % 2 ? staff : api).with({ "api-version": "1" })]) {
      const { text, body } = await caller.get(path);
      const expectSame = (reply) => expect(reply.text, `${spec}\n${reply.text}`).toBe(text);
      expectSame(await caller.send("PUT", path, text));
      // A patch replaces arrays too. A null inside an object would ask it for a change.
      const arrays = Object.entries(body).filter(([, value]) => Array.isArray(value));
      expectSame(await caller.patch(path, Object.fromEntries(arrays)));
    }
  }
  expect(await readRows(db), spec).toEqual(before);
});
