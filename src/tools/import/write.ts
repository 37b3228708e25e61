// A plan as the text of a spec.
import type { Json, JsonObject } from "../../core/model/json.js";
import type { CheckedTypes } from "./checked.js";
import { objectOf, textOf, type Document } from "./document.js";
import type { Draft } from "./drafts.js";
import type { Errors } from "./errors.js";
import { flow, Lines } from "./lines.js";
import { LIST_DEFAULTS } from "./lists.js";
import { snake } from "./names.js";
import type { Operation } from "./operations.js";
import type { Plan } from "./plan.js";
import type { Resource } from "./resource.js";
import { routePath, unlessEmpty } from "./routes.js";
import { draftAuth, findBase, findOpenParents, type Part } from "./service.js";
import { suggestActions, suggestStates } from "./suggestions.js";

/** What a line was written for. A draft is a named type. */
export type Owner = Resource | Operation | Draft | "errors" | "schemes" | `field ${string}`;

export interface Outcome {
  readonly document: Document;
  readonly operations: readonly Operation[];
  readonly plan: Plan;
  readonly types: CheckedTypes;
  readonly errors: Errors;
  readonly reasons: ReadonlyMap<Operation, string>;
  /** What a spec cannot hold in any form. */
  readonly dropped: ReadonlySet<Owner>;
}

function inline({ keys, items, values, fields, oneOf }: Draft): JsonObject {
  const members = fields && Object.fromEntries([...fields].map(([name, field]) => [name, inline(field)]));
  return {
    type: keys.type,
    items: items && inline(items),
    values: values && inline(values),
    oneOf: oneOf?.map(inline),
    fields: members,
    ...keys,
  };
}

/** Adds the named types that a draft leads to. */
function gatherTypes(draft: Draft | undefined, found: Map<Draft, string>): void {
  if (draft === undefined) return;
  const { keys, named, items, values, fields, oneOf = [] } = draft;
  if (named !== undefined && !found.has(named)) gatherTypes(named, found.set(named, textOf(keys.type) ?? ""));
  for (const inner of [items, values, ...(fields?.values() ?? []), ...oneOf]) gatherTypes(inner, found);
}

const hasFields = (draft: Draft | undefined): boolean =>
  draft !== undefined && (draft.fields !== undefined || hasFields(draft.items ?? draft.values));

function writeField(lines: Lines<Owner>, depth: number, name: string, draft: Draft): void {
  const { keys, items, values, fields, note } = draft;
  if (!hasFields(draft)) return lines.entry(depth, name, inline(draft), note ?? (items ?? values)?.note);
  lines.entry(depth, name, undefined, note);
  for (const [key, value] of Object.entries(keys))
    if (value !== undefined) lines.entry(depth + 1, key, value);
  if (items !== undefined) writeField(lines, depth + 1, "items", items);
  if (values !== undefined) writeField(lines, depth + 1, "values", values);
  if (fields !== undefined) lines.entry(depth + 1, "fields", fields.size === 0 ? {} : undefined);
  for (const [inner, field] of fields ?? []) writeField(lines, depth + 2, inner, field);
}

function writeResource(lines: Lines<Owner>, resource: Resource, { dropped, reasons, types }: Outcome): void {
  const { name, id, timestamps, nulls, unique, fields, actions, isMade } = resource;
  const effects = [...resource.companions].map(([create, ref]) => ({ create, set: { [ref]: "=self" } }));
  const settings: Record<string, Json | undefined> = {
    id: flow(id) === "{}" ? undefined : id,
    timestamps: Object.values(timestamps).some((one) => one !== false) ? timestamps : undefined,
    shape:
      nulls.length > 0
        ? { ...Object.fromEntries(nulls.map((one) => [one, null])), "...": "=record" }
        : undefined,
    invariants: unique.length > 0 ? { one_per_path: { unique } } : undefined,
    operations: effects.length > 0 ? { create: { effects } } : undefined,
  };
  lines.entry(1, name, undefined, isMade ? undefined : "no route creates these; a seed file can");
  for (const [key, value] of Object.entries(settings)) if (value !== undefined) lines.entry(2, key, value);
  lines.entry(2, "fields", fields.size === 0 ? {} : undefined);
  for (const [field, draft] of fields) {
    const owner = `field ${name}.${field}` as const;
    lines.owner = dropped.has(owner) || draft.keys.type === "ref" ? resource : owner;
    writeField(lines, 3, field, draft);
  }
  lines.owner = resource;
  if (actions.size > 0) lines.entry(2, "actions");
  for (const [action, keys] of actions) lines.entry(3, action, keys, "a suggestion, guessed from names");
  const sketches = suggestActions(resource, [...reasons.keys()], types);
  if (sketches.length > 0)
    lines.comment(2, "Suggested actions. To use one, say what it sets, and give its route that operation.");
  for (const sketch of sketches) lines.comment(2, `  ${sketch}`);
}

function writeStates(lines: Lines<Owner>, { plan, reasons }: Outcome): void {
  const suggestions = plan.resources.flatMap((resource) => suggestStates(resource, [...reasons.keys()]));
  if (suggestions.length === 0) return;
  lines.add(0, "");
  lines.comment(
    0,
    "Suggestions, from names alone. To use one, fill in each ? and take its field out of the resource.",
  );
  for (const line of ["states:", ...suggestions]) lines.comment(0, line);
}

function writeEndpoints(
  lines: Lines<Owner>,
  { document, operations, plan, reasons, dropped, errors }: Outcome,
  /** The operations in `auth.public`. Nothing if there is no `auth`. */
  open: readonly string[] | undefined,
): void {
  const hasBareList = [...plan.routes.values()].some(
    ({ keys }) => textOf(keys.operation)?.endsWith(".list") === true && keys.body === undefined,
  );
  const settings = {
    base: findBase(document),
    unset: "omit",
    expand: false,
    request: { unknownFields: "ignore", unknownParameters: "ignore", readOnlyFields: "ignore" },
    list: LIST_DEFAULTS,
    replies: hasBareList ? { list: { body: "=items" } } : undefined,
  };
  lines.entry(0, "endpoints");
  for (const [key, value] of Object.entries(settings)) if (value !== undefined) lines.entry(1, key, value);
  lines.entry(1, "routes", operations.every((one) => dropped.has(one)) ? {} : undefined);
  for (const operation of operations) {
    lines.owner = operation;
    const [key, route] = [`${operation.method} ${routePath(operation)}`, plan.routes.get(operation)];
    if (dropped.has(operation)) lines.comment(2, `${key}: ${reasons.get(operation)}`);
    else if (route === undefined)
      lines.entry(
        2,
        key,
        { error: "not_implemented", public: operation.isPublic || undefined },
        reasons.get(operation),
      );
    else {
      for (const note of route.notes) lines.comment(2, note);
      const isListed = open?.includes(textOf(route.keys.operation) ?? "") === true;
      const cases = dropped.has("errors") ? undefined : errors.casesOf(route);
      lines.entry(2, key, {
        ...route.keys,
        public: open === undefined || operation.isPublic === isListed ? undefined : operation.isPublic,
        errors: cases,
      });
    }
  }
}

export function writeSpec(outcome: Outcome): Lines<Owner> {
  const { document, operations, plan, dropped } = outcome;
  const lines = new Lines<Owner>();
  const start = (owner?: Owner): void => {
    lines.owner = owner;
    lines.add(0, "");
  };
  const writePart = (name: string, owner: Owner, { value, notes }: Part): void => {
    if (value === undefined) return;
    start(owner);
    for (const note of notes) lines.comment(0, note);
    lines.entry(0, name, value);
  };
  const title = textOf(objectOf(document.root.info).title)?.trim();
  lines.comment(
    0,
    `Imported from OpenAPI: ${plan.routes.size} of ${operations.length} operations are bound to stored records.`,
  );
  lines.comment(
    0,
    'The others answer 501, and say why. "placeholder" marks a value that replies must have and',
  );
  lines.comment(0, "that the document does not say how to get.");
  lines.entry(0, "ninefold", 1);
  start();
  lines.entry(0, "service", {
    name:
      snake(title ?? "")
        .replaceAll("_", "-")
        .slice(0, 50) || undefined,
    summary: title || undefined,
    records: { timestamps: { created: false, updated: false } },
  });
  const named = new Map<Draft, string>();
  for (const { fields } of plan.resources) for (const draft of fields.values()) gatherTypes(draft, named);
  if (named.size > 0) lines.entry(1, "types");
  for (const [draft, name] of named) {
    lines.owner = draft;
    writeField(lines, 2, name, draft);
  }
  start();
  lines.entry(0, "resources");
  if (plan.resources.length === 0) lines.entry(1, "record", {}, "unused: a spec needs one resource");
  for (const resource of plan.resources) {
    lines.owner = resource;
    writeResource(lines, resource, outcome);
  }
  lines.owner = undefined;
  writeStates(lines, outcome);
  start();
  const open = findOpenParents(plan);
  const auth = draftAuth(document, operations, open);
  writeEndpoints(lines, outcome, auth.value === "none" ? undefined : open);
  const bearer = {
    value: { schemes: { key: { type: "apiKey" } }, allow: { "*": true } },
    notes: ["The document's schemes could not be carried over. Bearer keys stand in for them."],
  };
  writePart("auth", "schemes", dropped.has("schemes") ? bearer : auth);
  if (!dropped.has("errors"))
    writePart("errors", "errors", { value: unlessEmpty(outcome.errors.part), notes: [] });
  return lines;
}
