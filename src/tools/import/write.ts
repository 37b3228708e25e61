// A plan as the text of a spec.
import type { Json, JsonObject } from "../../core/model/json.js";
import { makes, placeOf } from "./classify.js";
import { itemsOf, objectOf, textOf, type Document } from "./document.js";
import type { Draft } from "./fields.js";
import { flow, Lines } from "./lines.js";
import { LIST_DEFAULTS } from "./lists.js";
import { flat, snake } from "./names.js";
import type { Operation } from "./operations.js";
import type { Plan } from "./plan.js";
import type { Resource } from "./resource.js";
import { routePath } from "./routes.js";
import { draftAuth, draftErrors, findBase, type Part } from "./service.js";

/** What a line was written for. */
export type Owner = Resource | Operation | "errors" | "schemes" | `field ${string}`;

export interface Outcome {
  readonly document: Document;
  readonly operations: readonly Operation[];
  readonly plan: Plan;
  readonly reasons: ReadonlyMap<Operation, string>;
  /** What a spec cannot hold in any form. */
  readonly dropped: ReadonlySet<Owner>;
}

function inline({ keys, items, values }: Draft): JsonObject {
  return { type: keys.type, items: items && inline(items), values: values && inline(values), ...keys };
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
  if (fields !== undefined) lines.entry(depth + 1, "fields");
  for (const [inner, field] of fields ?? []) writeField(lines, depth + 2, inner, field);
}

function loosen({ keys: { required, readOnly, writeOnly, shownAs, default: given } }: Draft): Draft {
  const note = `its schema did not pass check, so any value will do${given === undefined ? "" : "; the default is a placeholder"}`;
  return { keys: { type: "json", required, readOnly, writeOnly, shownAs, default: given }, note };
}

function writeResource(lines: Lines<Owner>, resource: Resource, dropped: ReadonlySet<Owner>): void {
  const { name, id, timestamps, nulls, unique, fields, uses } = resource;
  const isMade = uses.some(makes);
  const settings: Record<string, Json | undefined> = {
    id: flow(id) === "{}" ? undefined : id,
    timestamps: Object.values(timestamps).some((one) => one !== false) ? timestamps : undefined,
    shape:
      nulls.length > 0
        ? { ...Object.fromEntries(nulls.map((one) => [one, null])), "...": "=record" }
        : undefined,
    invariants: unique.length > 0 ? { one_per_path: { unique } } : undefined,
  };
  lines.entry(1, name, undefined, isMade ? undefined : "no route creates these; a seed file can");
  for (const [key, value] of Object.entries(settings)) if (value !== undefined) lines.entry(2, key, value);
  lines.entry(2, "fields", fields.size === 0 ? {} : undefined);
  for (const [field, draft] of fields) {
    const owner = `field ${name}.${field}` as const;
    lines.owner = dropped.has(owner) || draft.keys.type === "ref" ? resource : owner;
    writeField(lines, 3, field, dropped.has(owner) ? loosen(draft) : draft);
  }
}

function suggestStates(lines: Lines<Owner>, { plan, reasons }: Outcome): void {
  const actions = [...reasons.keys()]
    .filter(({ method }) => method !== "GET")
    .map((one) => placeOf(one.path));
  const suggestions = plan.resources.flatMap(({ name, fields, uses }) => {
    const [field, draft] =
      [...fields].find(([one, { keys }]) => /^(status|state)$/.test(flat(one)) && keys.type === "string") ??
      [];
    const values = itemsOf(draft?.keys.enum);
    const own = actions.filter(({ key, pattern, scopes }) => {
      const above = scopes.at(-1)?.collection;
      return (
        key === undefined &&
        /\{\}\/[^/]+$/.test(pattern) &&
        uses.some(({ place }) => place.collection === above)
      );
    });
    const verbs = new Set(own.filter(({ word, noun }) => word === noun).map(({ word }) => word));
    if (field === undefined || values.length + verbs.size === 0) return [];
    const endOf = (verb: string): Json =>
      values.find((value) => flat(textOf(value) ?? "").startsWith(flat(verb).slice(0, 5))) ?? "?";
    return [
      `  ${name}:`,
      `    ${flow(field)}:`,
      `      values: ${flow(values.length > 0 ? values : ["?"])}`,
      `      initial: "?"`,
      `      transitions:${verbs.size === 0 ? " {}" : ""}`,
      ...[...verbs].map((verb) => `        ${verb}: ${flow({ from: "?", to: endOf(verb) })}`),
    ];
  });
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
  { document, operations, plan, reasons, dropped }: Outcome,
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
      lines.entry(2, key, route.keys);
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
  for (const warning of [...document.warnings].slice(0, 50)) lines.comment(0, warning);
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
  start();
  lines.entry(0, "resources");
  if (plan.resources.length === 0) lines.entry(1, "record", {}, "unused: a spec needs one resource");
  for (const resource of plan.resources) {
    lines.owner = resource;
    writeResource(lines, resource, dropped);
  }
  lines.owner = undefined;
  suggestStates(lines, outcome);
  start();
  writeEndpoints(lines, outcome);
  const bearer = {
    value: { schemes: { key: { type: "apiKey" } }, allow: { "*": true } },
    notes: ["The document's schemes could not be carried over. Bearer keys stand in for them."],
  };
  writePart("auth", "schemes", dropped.has("schemes") ? bearer : draftAuth(document, operations, plan));
  if (!dropped.has("errors")) writePart("errors", "errors", draftErrors(operations));
  return lines;
}
