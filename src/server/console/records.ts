// Reads and writes records as the system.
import type { Engine } from "../../runtime/engine/engine.js";
import { countRecords, locate, notFound, readPage } from "../../runtime/engine/read.js";
import { runCommand } from "../../runtime/engine/run.js";
import type { Work } from "../../runtime/engine/work.js";
import { evaluateCondition } from "../../core/expression/evaluate.js";
import { malformed } from "../http/message.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { idOf, type Operation, type Resource, type State } from "../../core/model/resource.js";
import { isNested, isSecret, type Field, type Values } from "../../core/model/value.js";
import { renderFields, viewOf } from "../../core/render/record.js";
import { listTimersOf } from "../../store/timers.js";
import { createId } from "../../core/values/random.js";
import { readText } from "../../core/values/read.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import { parseTimeOrDate } from "../../core/values/time.js";
import { isBrowsable, isOffered } from "./fields.js";
import { showTimer } from "./timers.js";
import type { Counts, Listed, RecordView } from "./types.js";
import { showFields, toInput } from "./values.js";

export const PAGE = 25;
const COMPARISONS = ["eq", "ne", "gt", "gte", "lt", "lte"] as const;

export function findResource(model: Model, name: string): Resource {
  const resource = model.resources.get(name);
  if (resource !== undefined && isBrowsable(resource)) return resource;
  throw new Refusal("not_found", `The spec has no resource ${quote(name)}.`);
}

export function readKey(resource: Resource, id: string): Values {
  const value = readText(mustGet(resource.fields, resource.id.field).type, id, "rfc3339");
  if (value === undefined) throw notFound(resource);
  return { [resource.id.field]: value };
}

/** A filter or an order would give a secret away, a guess at a time. */
function findComparable(resource: Resource, name: string): Field {
  const field = resource.fields.get(name);
  if (field !== undefined && !isSecret(field) && !isNested(field.type)) return field;
  throw malformed(`Records of ${resource.name} cannot be filtered or sorted by ${quote(name)}.`);
}

/** Reads `FIELD:TEST:VALUE`. */
function readFilter(resource: Resource, filter: string): Condition {
  const [, name = filter, test = "", text = ""] = /^([^:]*):([^:]*):?(.*)$/s.exec(filter) ?? [];
  const { name: field, type } = findComparable(resource, name);
  if (test === "set" || test === "unset") return { op: test, field };
  if (test === "contains" && type.kind === "string" && !isUnstorable(text)) return { op: test, field, text };
  const op = COMPARISONS.find((known) => known === test);
  if (op === undefined) throw malformed(`${field} has no test ${quote(test)}.`);
  const value = type.kind === "timestamp" ? parseTimeOrDate(text) : readText(type, text, "rfc3339");
  if (value === undefined)
    throw malformed(`${quote(text)} is not a value that ${field} (${type.kind}) can have.`);
  return { op, field, value };
}

export interface Search {
  readonly filters: readonly string[];
  /** A field, with `-` before it for descending. */
  readonly sort?: string;
  readonly page: number;
}

export async function searchRecords(
  work: Work,
  resource: Resource,
  search: Search,
): Promise<Listed<JsonObject>> {
  const { sort = `-${resource.createdField}` } = search;
  const { records, hasMore } = await readPage(work, resource, {
    where: allOf(search.filters.map((filter) => readFilter(resource, filter))),
    order: { field: findComparable(resource, sort.replace(/^-/, "")).name, descending: sort.startsWith("-") },
    offset: (search.page - 1) * PAGE,
    limit: PAGE,
  });
  return { data: records.map(({ values }) => showFields(resource.fields, values)), hasMore };
}

export async function countAll(work: Work): Promise<Counts> {
  const counts: Record<string, Counts[string]> = {};
  for (const resource of [...work.model.resources.values()].filter(isBrowsable)) {
    const states: Counts[string]["states"] = {};
    for (const { field, values } of resource.states) {
      const entries: [string, number][] = [];
      for (const value of values)
        entries.push([String(value), await countRecords(work, resource, { op: "eq", field, value })]);
      states[field] = Object.fromEntries(entries);
    }
    const [first] = Object.values(states);
    const total = first
      ? Object.values(first).reduce((a, b) => a + b, 0)
      : await countRecords(work, resource, true);
    counts[resource.name] = { total, states };
  }
  return counts;
}

/** An expression that fails must not keep an operator from the record that makes it fail. */
export async function unlessFaulty<T>(work: Work, evaluate: () => T): Promise<T | undefined> {
  try {
    return await work.records.resolve(evaluate);
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

/** The first condition that the record fails, whatever the form may say. */
async function findObstacle(work: Work, operation: Operation, self: Values): Promise<string | undefined> {
  for (const { that } of operation.require) {
    if (["input", "next", "caller"].some((name) => name in that.variables)) continue;
    const holds = await unlessFaulty(work, () =>
      evaluateCondition(that, { ...work.variables, self }, work.records),
    );
    if (holds === false) return that.source;
  }
  return undefined;
}

export async function readRecord(work: Work, resource: Resource, id: string): Promise<RecordView> {
  const { model } = work;
  const { values, revision } = await locate(work, resource, readKey(resource, id));
  const actions: RecordView["actions"][number][] = [];
  for (const operation of resource.operations.values()) {
    const { transition } = operation;
    if (operation.target !== "one" || !isOffered(model, operation)) continue;
    if (transition?.from.includes(values[transition.field] as State) === false) continue;
    actions.push({ operation: operation.id, blocked: await findObstacle(work, operation, values) });
  }
  const view = viewOf(work, model.versions.current);
  const wire = await unlessFaulty(work, () => renderFields(view, resource, values));
  const computed = [...resource.computed.values()].map(
    ({ name, wireName }) => [name, wire?.[wireName ?? name]] as const,
  );
  const timers = await listTimersOf(work.sql, work.tenant, resource.name, String(idOf(resource, values)));
  return {
    values: { ...showFields(resource.fields, values), ...Object.fromEntries(computed) },
    revision,
    actions,
    timers: timers.map(showTimer),
  };
}

export interface Run {
  readonly operation: string;
  readonly id?: string;
  /** The revision that the operator was looking at. */
  readonly revision?: number;
  readonly input?: JsonObject;
  /** What expressions see as `caller.id`. The system is still the actor, in events and history too. */
  readonly subject?: string;
}

/** Gives the record's id, and what a client would see only in the reply to `create`. */
export async function runOperation(engine: Engine, tenant: string, run: Run): Promise<JsonObject> {
  const { model } = engine;
  const operation = model.operations.get(run.operation);
  if (operation === undefined || !isOffered(model, operation))
    throw new Refusal("not_found", `The console offers no operation ${quote(run.operation)}.`);
  const resource = mustGet(model.resources, operation.resource);
  const command = {
    operation,
    key: operation.target === "one" ? readKey(resource, run.id ?? "") : {},
    body: toInput(
      new Map([...resource.fields, ...operation.input]),
      run.input ?? {},
      model.endpoints.time.input,
    ),
    // An operator sees more than a client does, so what looks unchanged on the wire may be an edit.
    echoOf: (_: JsonObject, record: Values): JsonObject =>
      toInput(resource.fields, showFields(resource.fields, record), model.endpoints.time.input),
    revisions: run.revision === undefined ? undefined : [run.revision],
  };
  const actor = { ...engine.system(tenant), requestId: createId("console_") };
  const caller = { ...actor.caller, id: run.subject ?? actor.caller.id };
  const { values, failure } = await engine.write(actor, async (own) => {
    const work = { ...own, variables: { ...own.variables, caller } };
    return { ...(await runCommand(work, command)), failure: work.failure };
  });
  const once = [...resource.fields.values()].filter(
    ({ shownOnce, writeOnly }) =>
      shownOnce === true &&
      writeOnly !== true &&
      (operation.kind === "create" || operation.id === model.events.webhooks.subscriptions?.rotate),
  );
  return {
    id: String(idOf(resource, values)),
    shownOnce: Object.fromEntries(once.map(({ name }) => [name, values[name]])),
    // It has committed, so this is no refusal: sending the form again would do it twice.
    failure: failure?.message,
  };
}
