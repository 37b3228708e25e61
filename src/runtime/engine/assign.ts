// Values that the spec computes: defaults and `set`.
import { evaluateValue, type Variables } from "../../core/expression/evaluate.js";
import { listAwaited, listFieldUses } from "../../core/expression/awaited.js";
import { computeValue } from "../../core/expression/template.js";
import { refuseInput, SpecFault, type Violation } from "../../core/model/errors.js";
import { merge } from "../../core/model/merge.js";
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { creationOf } from "../../core/model/operations.js";
import { SOLE_ID, type Choice, type Resource, type State } from "../../core/model/resource.js";
import {
  ANY_JSON,
  type Field,
  type Fields,
  type Template,
  type Templates,
  type Value,
  type Values,
} from "../../core/model/value.js";
import { drawNumber } from "../../store/counters.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { generateText } from "../../core/values/random.js";
import { checkId, drawId } from "./ids.js";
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

/** What each entry of create's `set` waits for. */
const awaitedBySet = once((resource: Resource): ReadonlyMap<string, readonly string[]> => {
  const { set } = creationOf(resource);
  return new Map([...set.keys()].map((name) => [name, listAwaited(resource, set, name)]));
});

/** A new record after `set`. An entry that needs a field which the draft lacks comes after the entry that gives it. */
export async function completeDraft(
  work: Work,
  resource: Resource,
  set: Templates,
  draft: Values,
  variables: Variables,
): Promise<Values> {
  const awaited = awaitedBySet(resource);
  const values: Record<string, Value | undefined> = merge(draft, undefined);
  const needs = (name: string): string[] =>
    awaited.get(name)?.filter((other) => draft[other] === undefined) ?? [];
  const free = new Map([...set].filter(([name]) => needs(name).length === 0));
  Object.assign(values, await computeFields(work, resource.fields, free, variables));
  const begun = new Set(free.keys());
  const fill = async (name: string): Promise<void> => {
    if (begun.has(name)) return;
    begun.add(name);
    for (const other of needs(name)) await fill(other);
    const self = merge(draft, Object.fromEntries(needs(name).map((other) => [other, values[other]])));
    const entry = new Map([[name, mustGet(set, name)]]);
    Object.assign(values, await computeFields(work, resource.fields, entry, merge(variables, { self })));
  };
  for (const name of set.keys()) await fill(name);
  return values;
}

/** The fields that each default reads without asking whether they are set. */
const awaitedByDefault = once((resource: Resource): ReadonlyMap<string, readonly string[]> => {
  const needs = (template: Template): string[] =>
    [...listFieldUses(resource, template)].flatMap(([name, { tested, followed }]) =>
      tested && !followed ? [] : [name],
    );
  return new Map(
    [...resource.fields.values()].map(({ name, default: fallback }) => [
      name,
      fallback ? needs(fallback) : [],
    ]),
  );
});

export async function chooseState(work: Work, target: State | Choice, variables: Variables): Promise<State> {
  if (typeof target !== "object") return target;
  const { expression, among } = target;
  const state = await work.records.resolve(() =>
    evaluateValue(expression, ANY_JSON, variables, work.records),
  );
  if (among.includes(state as State)) return state as State;
  throw new SpecFault(
    expression.place,
    `=${expression.source} gave ${JSON.stringify(state)}, which is not a state`,
  );
}

/** A new record: what was given, what the runtime keeps, and defaults, each after those that it needs. */
export async function draftRecord(
  work: Work,
  resource: Resource,
  given: Values,
  variables: Variables,
): Promise<Values> {
  const draft: Record<string, Value | undefined> = merge(given, undefined);
  if (!(resource.createdField in given)) draft[resource.createdField] = work.now;
  const own = (): Variables => merge(variables, { self: draft });
  if (resource.id.kind !== "client") draft[resource.id.field] ??= await drawId(work, resource);
  if (resource.updatedField !== undefined) draft[resource.updatedField] = work.now;
  for (const { field, initial } of resource.states) if (typeof initial !== "object") draft[field] ??= initial;
  const fill = async (field: Field): Promise<void> => {
    const { name, default: fallback, counter } = field;
    if (name in draft) return;
    if (counter !== undefined) {
      for (const scope of counter.per) await fill(mustGet(resource.fields, scope));
      draft[name] = await drawNumber(work.sql, work.tenant, resource, field, counter, draft);
    } else if (fallback !== undefined) {
      // Marked first, so that defaults which need each other come to an end.
      draft[name] = undefined;
      for (const other of awaitedByDefault(resource).get(name) ?? [])
        await fill(mustGet(resource.fields, other));
      draft[name] = (await computeFields(work, resource.fields, new Map([[name, fallback]]), own()))[name];
    }
  };
  for (const { name, type, default: fallback, generate } of resource.fields.values()) {
    if (name in draft) continue;
    if (generate !== undefined) draft[name] = generateText(generate);
    else if (fallback?.kind === "literal") draft[name] = fallback.value;
    // Asking for a tenant's one record is what makes it.
    if (type.kind === "ref" && draft[name] === SOLE_ID)
      await work.records.get(mustGet(work.model.resources, type.to), SOLE_ID);
  }
  for (const field of resource.fields.values()) {
    if (field.counter !== undefined || (field.default?.kind !== "literal" && field.default !== undefined))
      await fill(field);
  }
  for (const { field, initial } of resource.states) draft[field] ??= await chooseState(work, initial, own());
  checkId(resource, draft[resource.id.field]);
  return draft;
}
