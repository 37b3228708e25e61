// Reads and writes records as the system.
import { isNested } from "../../core/values/types/table.js";
import {
  readId,
  selectAll,
  selectById,
  type PageCall,
  type RecordCall,
  type Scene,
  type Selection,
} from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { evaluateCondition } from "../../core/expression/evaluate.js";
import { malformed } from "../http/message.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import type { Uploads } from "../../core/model/files.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { listingOf, standardOperation, viewingOf } from "../../core/model/operations.js";
import {
  idOf,
  resourceOf,
  type Operation,
  type Resource,
  type State,
  type StoredRecord,
} from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import { isSecret, type Field, type Values } from "../../core/model/value.js";
import { renderFields, viewOf } from "../../core/render/record.js";
import { createId } from "../../core/values/random.js";
import { readText } from "../../core/values/read.js";
import { isUnstorable, quote } from "../../core/values/text.js";
import { parseTimeOrDate } from "../../core/values/time.js";
import { isBrowsable, isOffered } from "./fields.js";
import { listRecordTimers } from "./timers.js";
import type { Counts, Listed, RecordView } from "./types.js";
import { showField, showFields } from "./values.js";
import { toInput } from "../../core/values/write.js";

export const PAGE = 25;
const COMPARISONS = ["eq", "ne", "gt", "gte", "lt", "lte"] as const;

export function findResource(model: Model, name: string): Resource {
  const resource = model.resources.get(name);
  if (resource !== undefined && isBrowsable(resource)) return resource;
  throw new Refusal("not_found", `The spec has no resource ${quote(name)}.`);
}

/** Asks for records of any resource, also one whose spec has no list. Newest first, unless `query` has an order. */
export function pageOf(
  resource: Resource,
  query: Pick<PageCall, "where" | "limit"> & Partial<PageCall>,
): PageCall {
  const order = { field: resource.createdField, descending: true };
  return {
    output: "page",
    operation: listingOf(resource),
    selection: selectAll(resource),
    order,
    ...query,
  };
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
  /** Asks for the records in the trash, in place of the others. */
  readonly trashed: boolean;
}

export async function searchRecords(
  engine: Engine,
  tenant: string,
  resource: Resource,
  search: Search,
): Promise<Listed<JsonObject>> {
  const { sort = `-${resource.createdField}` } = search;
  const call = pageOf(resource, {
    operation: search.trashed ? standardOperation(resource, "trashed") : listingOf(resource),
    where: allOf(search.filters.map((filter) => readFilter(resource, filter))),
    order: { field: findComparable(resource, sort.replace(/^-/, "")).name, descending: sort.startsWith("-") },
    start: { offset: (search.page - 1) * PAGE },
    limit: PAGE,
  });
  const { records, hasMore } = await engine.execute(engine.system(tenant), call);
  return { data: records.map(({ values }) => showFields(resource.fields, values)), hasMore };
}

export async function countAll(engine: Engine, tenant: string): Promise<Counts> {
  const counts: Record<string, Counts[string]> = {};
  for (const resource of [...engine.model.resources.values()].filter(isBrowsable)) {
    const count = (where: Condition): Promise<number> =>
      engine.execute(engine.system(tenant), pageOf(resource, { where, limit: 0, counted: true }), {
        render: ({ total = 0 }) => total,
      });
    const states: Counts[string]["states"] = {};
    for (const { field, values } of resource.states) {
      const entries: [string, number][] = [];
      for (const value of values) entries.push([String(value), await count({ op: "eq", field, value })]);
      states[field] = Object.fromEntries(entries);
    }
    const [first] = Object.values(states);
    const total = first ? Object.values(first).reduce((a, b) => a + b, 0) : await count(true);
    counts[resource.name] = { total, states };
  }
  return counts;
}

/** An expression that fails must not keep an operator from the record that makes it fail. */
export function unlessFaulty<T>(evaluate: () => T): T | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

/** The first condition that the record fails, whatever the form may say. */
function findObstacle({ variables, records }: Scene, operation: Operation, self: Values): string | undefined {
  return operation.require.find(
    ({ that }) =>
      !["input", "next", "caller"].some((name) => name in that.variables) &&
      unlessFaulty(() => evaluateCondition(that, { ...variables, self }, records)) === false,
  )?.that.source;
}

function showRecord(
  scene: Scene,
  resource: Resource,
  { values, revision }: StoredRecord,
): Omit<RecordView, "timers"> {
  const { model } = scene;
  const trashed = isTrashed(resource, values);
  const actions: RecordView["actions"][number][] = [];
  for (const operation of resource.operations.values()) {
    const { transition, finds } = operation;
    if (operation.target !== "one" || !isOffered(model, operation)) continue;
    if (finds !== "any" && trashed !== (finds === "trashed")) continue;
    if (transition?.from.includes(values[transition.field] as State) === false) continue;
    actions.push({ operation: operation.id, blocked: findObstacle(scene, operation, values) });
  }
  const wire = unlessFaulty(() => renderFields(viewOf(scene, model.versions.current), resource, values));
  const computed = [...resource.computed.values()].map(
    ({ name, wireName }) => [name, wire?.[wireName ?? name]] as const,
  );
  return {
    values: { ...showFields(resource.fields, values), ...Object.fromEntries(computed) },
    revision,
    trashed,
    actions,
  };
}

export async function readRecord(
  engine: Engine,
  tenant: string,
  resource: Resource,
  text: string,
): Promise<RecordView> {
  const id = readId(resource, text);
  const operation: Operation = { ...viewingOf(resource), finds: "any" };
  const shown = await engine.execute(
    engine.system(tenant),
    { output: "record", operation, selection: selectById(resource, id) },
    { render: ({ record }, scene) => showRecord(scene, resource, record) },
  );
  return { ...shown, timers: await listRecordTimers(engine, tenant, resource.name, String(id)) };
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

export function findOffered(model: Model, id: string): Operation {
  const operation = model.operations.get(id);
  if (operation !== undefined && isOffered(model, operation)) return operation;
  throw new Refusal("not_found", `The console offers no operation ${quote(id)}.`);
}

export function selectTarget(model: Model, operation: Operation, id = ""): Selection {
  const resource = resourceOf(model.resources, operation);
  return operation.target === "one" ? selectById(resource, readId(resource, id)) : selectAll(resource);
}

/** Gives the record's id, an action's result, and what a client would see only in the reply to `create`. */
export async function runOperation(
  engine: Engine,
  tenant: string,
  run: Run,
  uploads?: Uploads,
): Promise<JsonObject> {
  const { model } = engine;
  const operation = findOffered(model, run.operation);
  const resource = resourceOf(model.resources, operation);
  const { time } = model.endpoints;
  const call: RecordCall = {
    output: "record",
    operation,
    selection: selectTarget(model, operation, run.id),
    uploads,
    body: toInput(new Map([...resource.fields, ...operation.input]), run.input ?? {}, time.input),
    revisions: run.revision === undefined ? undefined : [run.revision],
    subject: run.subject,
  };
  const actor = { ...engine.system(tenant), requestId: createId("console_") };
  const {
    record: { values },
    failure,
    value,
  } = await engine.execute(actor, call, {
    render: (result) => result,
    // An operator sees more than a client does, so what looks unchanged on the wire may be an edit.
    echo: (_, record) => toInput(resource.fields, showFields(resource.fields, record), time.input),
  });
  const once = [...resource.fields.values()].filter(
    ({ shownOnce, writeOnly }) =>
      shownOnce === true &&
      writeOnly !== true &&
      (operation.does === "makes" || operation.id === model.events.webhooks.subscriptions?.rotate),
  );
  return {
    id: operation.does === "nothing" && operation.target === "none" ? "" : String(idOf(resource, values)),
    result:
      operation.returns && failure === undefined ? (showField(operation.returns, value) ?? null) : undefined,
    shownOnce: Object.fromEntries(once.map(({ name }) => [name, values[name]])),
    // It has committed, so this is no refusal: sending the form again would do it twice.
    failure: failure?.message,
  };
}
