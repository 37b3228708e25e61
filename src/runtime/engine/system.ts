// Runs an operation as the system, for `ninefold run` and for handlers.
import { isNested } from "../../core/values/types/table.js";
import type { Engine } from "./engine.js";
import {
  readId,
  selectAll,
  selectById,
  type PageCall,
  type PageResult,
  type RecordCall,
  type ReportCall,
} from "./call.js";
import { DIRECTORY } from "../../core/model/accounts.js";
import { Refusal, refuseInput, SetupError, type Violation } from "../../core/model/errors.js";
import { isObject, type Json, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { BATCH } from "../../core/model/operations.js";
import { allOf, type Condition } from "../../core/model/query.js";
import {
  resourceOf,
  soleIdOf,
  type Operation,
  type Resource,
  type StoredRecord,
} from "../../core/model/resource.js";
import { suggest } from "../../core/model/suggest.js";
import type { Field, Id, Value, Values } from "../../core/model/value.js";
import { listReportColumns, renderRows } from "../../core/render/report.js";
import { readValue, unknownField } from "../../core/values/read.js";
import { writeValue } from "../../core/values/write.js";

export interface SystemRun {
  readonly tenant: string;
  /** Such as `order.ship`. */
  readonly operation: string;
  readonly id?: Id;
  /** What a request would send, in the current version. For `list`: the values that fields must have. */
  readonly input?: Json;
  /** Also show the fields that no reply shows. */
  readonly secrets?: boolean;
}

const MOST_LISTED = 10_000;

/** A record under its fields' own names, free of the spec's reply templates. */
export function showValues(
  model: Model,
  resource: Resource,
  values: Values,
  isShown = (field: Field): boolean => field.writeOnly !== true && field.shownOnce !== true,
): JsonObject {
  const writing = { time: model.endpoints.time.output, unset: "null" } as const;
  const entries = [...resource.fields.values()].filter(isShown).map(({ name, type }): [string, Json] => {
    const value = values[name] ?? null;
    return [name, value === null ? null : writeValue(type, value, writing)];
  });
  return Object.fromEntries(entries);
}

/** The same for what an action returns. A record in it is its id. */
export function showResult(model: Model, { returns }: Operation, value: Value | undefined): Json {
  if (returns === undefined || value === undefined) return null;
  return writeValue(returns.type, value, {
    time: returns.time ?? model.endpoints.time.output,
    unset: "null",
  });
}

/** Refuses what the spec has no place for. It needs no database. */
export function findRunnable(
  model: Model,
  { operation: name, id }: Pick<SystemRun, "operation" | "id">,
): Operation {
  const operation = model.operations.get(name);
  if (operation === undefined)
    throw new SetupError(
      `There is no operation "${name}". ${suggest(name, model.operations.keys()) ?? ""}`.trim(),
    );
  if (name === BATCH || operation.kind === "watch") throw new SetupError(`Only a request can run ${name}.`);
  const isNamed =
    id !== undefined ||
    (operation.target === "one" && soleIdOf(resourceOf(model.resources, operation)) !== undefined);
  if ((operation.target === "one") !== isNamed)
    throw new SetupError(`${name} ${id === undefined ? "needs the id of a record" : "takes no id"}.`);
  return operation;
}

function toCondition(model: Model, resource: Resource, input: Json): Condition {
  if (!isObject(input)) throw refuseInput([{ path: [], code: "type", detail: "must be an object" }]);
  const violations: Violation[] = [];
  const reading = { time: model.endpoints.time.input, patch: false, violations };
  const conditions = Object.entries(input).map(([field, sent = null]): Condition => {
    const type = resource.fields.get(field)?.type;
    if (type === undefined) violations.push(unknownField([field], resource.fields.keys()));
    else if (sent === null) return { op: "unset", field };
    else if (isNested(type)) violations.push({ path: [field], code: "type", detail: "cannot be compared" });
    else return { op: "eq", field, value: readValue(type, sent, [field], reading) ?? null };
    return false;
  });
  if (violations.length > 0) throw refuseInput(violations);
  return allOf(conditions);
}

/** The call that `SystemRun`'s `id` and `input` ask for. */
export function toCall(
  model: Model,
  operation: Operation,
  id: Id | undefined,
  body: Json,
): RecordCall | PageCall | ReportCall {
  const resource = resourceOf(model.resources, operation);
  const named = id ?? (operation.target === "one" ? soleIdOf(resource) : undefined);
  const selection =
    named === undefined ? selectAll(resource) : selectById(resource, readId(resource, String(named)));
  if (operation.target !== "many") return { output: "record", operation, selection, body };
  const order = { field: resource.createdField, descending: false };
  const where = toCondition(model, resource, body);
  if (operation.output === "report") return { output: "report", operation, selection, where };
  return { output: "page", operation, selection, where, order, limit: MOST_LISTED };
}

export function listWhole({ records, hasMore }: PageResult): readonly StoredRecord[] {
  if (hasMore) throw new SetupError(`More than ${MOST_LISTED} records match. Name more fields in the input.`);
  return records;
}

async function runCall(engine: Engine, operation: Operation, request: SystemRun): Promise<Json> {
  const { model } = engine;
  const { tenant, id, input = {}, secrets = false } = request;
  const actor = engine.system(operation.realm === undefined ? tenant : DIRECTORY);
  const call = toCall(model, operation, id, input);
  const isShown = ({ writeOnly, shownOnce }: Field): boolean =>
    secrets || (writeOnly !== true && (shownOnce !== true || operation.does === "makes"));
  const show = ({ values }: StoredRecord): Json =>
    showValues(model, call.selection.resource, values, isShown);
  if (call.output === "page") return listWhole(await engine.execute(actor, call)).map(show);
  if (call.output === "report") {
    const columns = listReportColumns(model, model.versions.current, operation);
    const { rows } = await engine.execute(actor, call);
    return renderRows(columns, rows, { time: model.endpoints.time.output, unset: "null" });
  }
  const { record, failure, value } = await engine.execute(actor, call);
  if (failure !== undefined) throw failure;
  return operation.output === "value" ? showResult(model, operation, value) : show(record);
}

/** There is no error template here to show the violations, so the message does. */
export function spellOut(error: unknown, operation: Pick<Operation, "id">): unknown {
  if (!(error instanceof Refusal)) return error;
  const details = error.facts.violations?.map(
    ({ path, detail }) => `${path.join(".") || "The input"} ${detail}.`,
  );
  const message = `${operation.id} was refused (${error.code}): ${details?.join(" ") ?? error.message}`;
  return new Refusal(error.code, message, error.facts);
}

/** `Service.run`, for where there is only an engine. */
export async function runAsSystem(engine: Engine, request: SystemRun): Promise<Json> {
  const operation = findRunnable(engine.model, request);
  return await runCall(engine, operation, request).catch((error: unknown) => {
    throw spellOut(error, operation);
  });
}
