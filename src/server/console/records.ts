// Reads records, as the system.
import { readMember } from "../../core/expression/convert.js";
import { evaluateCondition } from "../../core/expression/evaluate.js";
import { SpecFault } from "../../core/model/errors.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import { listingOf, standardOperation, viewingOf } from "../../core/model/operations.js";
import { allOf } from "../../core/model/query.js";
import {
  membersOf,
  refTo,
  type Operation,
  type Resource,
  type State,
  type StoredRecord,
} from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import { isSecret, type Field, type Values } from "../../core/model/value.js";
import { readId, selectById, type PageCall, type PageResult, type Scene } from "../../runtime/engine/call.js";
import { streamTable } from "../http/export.js";
import type { WireReply } from "../http/message.js";
import { countWhere, findResource, pageOf, readOffset, type Call, type Desk } from "./call.js";
import { isBrowsable, isOffered } from "./fields.js";
import { readFilters, readOrder } from "./filters.js";
import { readSought, toSearch } from "./search.js";
import { listRecordTimers } from "./timers.js";
import { PAGE, type Counts, type Listed, type RecordView } from "./types.js";
import { showField, toColumn } from "./values.js";

/** In characters. A table shows far fewer. */
const LONGEST_CELL = 300;

/** An expression that fails must not keep an operator from the record that makes it fail. */
export function unlessFaulty<T>(evaluate: () => T): T | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

/** The id and the fields that are named, or else all. Never a secret. */
function listShown(resource: Resource, names: readonly string[] = []): Field[] {
  const all = [...membersOf(resource).values()].filter(
    (field) => field.role !== "children" && !isSecret(field),
  );
  return all.filter(({ name, role }) => names.length === 0 || role === "id" || names.includes(name));
}

function showValues(
  { records }: Scene,
  resource: Resource,
  fields: readonly Field[],
  values: Values,
): JsonObject {
  const read = ({ name, role }: Field): Json | undefined =>
    role === "computed"
      ? unlessFaulty(() => readMember(refTo(resource), values, name, records))
      : values[name];
  return Object.fromEntries(fields.map((field) => [field.name, showField(field, read(field))]));
}

/** The list that a query describes, by `resource`, `where`, `q`, `sort`, `page` and `trashed`. */
export async function readList(call: Call): Promise<PageCall> {
  const { query } = call;
  const resource = findResource(call.engine.model, query.get("resource"));
  const filters = readFilters(resource, query.getAll("where"));
  return pageOf(resource, {
    operation: query.has("trashed") ? standardOperation(resource, "trashed") : listingOf(resource),
    order: readOrder(resource, query.get("sort") ?? undefined),
    start: { offset: readOffset(query) },
    limit: PAGE,
    where: allOf([filters, await toSearch(call, resource, readSought(query))]),
  });
}

function showPage(
  resource: Resource,
  fields: readonly Field[],
  page: PageResult,
  scene: Scene,
): JsonObject[] {
  return scene.records.each(page.records, ({ values }) => showValues(scene, resource, fields, values));
}

function clip(value: Json | undefined): Json | undefined {
  const isLong = typeof value === "string" && value.length > LONGEST_CELL;
  return isLong ? `${value.slice(0, LONGEST_CELL).toWellFormed()}…` : value;
}

export async function listRecords(call: Call): Promise<Listed<JsonObject>> {
  const list = await readList(call);
  const { resource } = list.selection;
  const fields = listShown(resource, call.query.getAll("column"));
  return await call.engine.execute(call.actor, list, {
    render: (page, scene) => ({
      data: showPage(resource, fields, page, scene).map((record) =>
        Object.fromEntries(Object.entries(record).map(([name, value]) => [name, clip(value)])),
      ),
      hasMore: page.hasMore,
    }),
  });
}

export async function countRecords(call: Call): Promise<{ total: number }> {
  const { selection, where, operation } = await readList(call);
  return { total: await countWhere(call, selection.resource, where, operation) };
}

export async function exportRecords(call: Call): Promise<WireReply> {
  const list = await readList(call);
  const { resource } = list.selection;
  const fields = listShown(resource, call.query.getAll("column"));
  return await streamTable(call.engine, {
    actor: call.actor,
    call: list,
    name: resource.name,
    renderer: { render: (page, scene) => showPage(resource, fields, page, scene) },
    columns: { columns: fields.map(toColumn), open: false },
  });
}

export async function countAll(desk: Desk): Promise<Counts> {
  const counts: Record<string, Counts[string]> = {};
  for (const resource of [...desk.engine.model.resources.values()].filter(isBrowsable)) {
    const states: Counts[string]["states"] = {};
    for (const { field, values } of resource.states) {
      const entries: [string, number][] = [];
      for (const value of values)
        entries.push([String(value), await countWhere(desk, resource, { op: "eq", field, value })]);
      states[field] = Object.fromEntries(entries);
    }
    const [first] = Object.values(states);
    const total = first
      ? Object.values(first).reduce((a, b) => a + b, 0)
      : await countWhere(desk, resource, true);
    counts[resource.name] = { total, states };
  }
  return counts;
}

/** The first condition that the record fails, whatever the form may say. In the spec's words, if it has any. */
function findObstacle(scene: Scene, operation: Operation, self: Values): string | undefined {
  const { model, variables, records } = scene;
  const unmet = operation.require.find(
    ({ that }) =>
      !["input", "next", "caller"].some((name) => name in that.variables) &&
      unlessFaulty(() => evaluateCondition(that, { ...variables, self }, records)) === false,
  );
  const error = model.errors.codes.get(unmet?.else ?? "");
  const words = unmet?.message ?? (error?.builtIn === false ? error.message : undefined);
  if (words?.kind === "literal" && typeof words.value === "string") return words.value;
  return unmet && `It requires: ${unmet.that.source}`;
}

function showRecord(
  scene: Scene,
  resource: Resource,
  { values, revision }: StoredRecord,
): Omit<RecordView, "timers"> {
  const trashed = isTrashed(resource, values);
  const actions: RecordView["actions"][number][] = [];
  for (const operation of resource.operations.values()) {
    const { transition, finds } = operation;
    if (operation.target !== "one" || !isOffered(scene.model, operation)) continue;
    if (finds !== "any" && trashed !== (finds === "trashed")) continue;
    const blocked =
      transition?.from.includes(values[transition.field] as State) === false
        ? `Its ${transition.field} must be ${transition.from.join(" or ")}.`
        : findObstacle(scene, operation, values);
    actions.push({ operation: operation.id, blocked });
  }
  return { values: showValues(scene, resource, listShown(resource), values), revision, trashed, actions };
}

export async function readRecord(desk: Desk, resource: Resource, text: string): Promise<RecordView> {
  const id = readId(resource, text);
  const operation: Operation = { ...viewingOf(resource), finds: "any" };
  const shown = await desk.engine.execute(
    desk.actor,
    { output: "record", operation, selection: selectById(resource, id) },
    { render: ({ record }, scene) => showRecord(scene, resource, record) },
  );
  return { ...shown, timers: await listRecordTimers(desk.engine, desk.tenant, resource.name, String(id)) };
}
