// Values that the spec computes: defaults and `set`.
import type { Variables } from "../expression/evaluate.js";
import { computeValue } from "../expression/template.js";
import { refuseInput, type Violation } from "../model/errors.js";
import { mustGet } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Fields, Templates, Value, Values } from "../model/value.js";
import { checkConstraints } from "../values/constraints.js";
import { createId, generateText } from "../values/random.js";
import { checkRefs, listRefs } from "./refs.js";
import type { Work } from "./work.js";

/** Evaluates templates together, each as the value of the field it is named for, and holds them to its constraints. */
export async function computeFields(
  work: Work,
  fields: Fields,
  templates: Templates,
  variables: Variables,
): Promise<Values> {
  if (templates.size === 0) return {};
  const values = await work.records.resolve(() => {
    const computed: Record<string, Value | undefined> = {};
    for (const [name, template] of templates) {
      computed[name] = computeValue(template, mustGet(fields, name).type, variables, work.records);
    }
    return computed;
  });
  const violations: Violation[] = [];
  const refs = Object.entries(values).flatMap(([name, value]) => {
    const { type } = mustGet(fields, name);
    if (value !== undefined) checkConstraints(type, value, [name], violations);
    return listRefs(type, value, [name]);
  });
  if (refs.length > 0 && violations.length === 0) await checkRefs(work, refs, false, violations);
  if (violations.length > 0) throw refuseInput(violations);
  return values;
}

/** A new record: what was given, what the runtime keeps, and defaults in the order of the fields. */
export async function draftRecord(
  work: Work,
  resource: Resource,
  given: Values,
  variables: Variables,
): Promise<Values> {
  const draft: Record<string, Value | undefined> = {
    [resource.id.field]: createId(resource.id.prefix),
    [resource.createdField]: work.now,
    ...given,
  };
  if (resource.updatedField !== undefined) draft[resource.updatedField] = work.now;
  for (const machine of resource.states) draft[machine.field] = machine.initial;
  for (const { name, default: fallback, generate } of resource.fields.values()) {
    if (name in given) continue;
    if (generate !== undefined) draft[name] = generateText(generate);
    else if (fallback?.kind === "literal") draft[name] = fallback.value;
    else if (fallback !== undefined) {
      Object.assign(
        draft,
        await computeFields(work, resource.fields, new Map([[name, fallback]]), {
          ...variables,
          self: draft,
        }),
      );
    }
  }
  return draft;
}
