// The TypeScript types that a spec's actions in code are written against.
import { isFilledBySet } from "../../core/model/filled.js";
import { FILE_MEMBERS } from "../../core/model/files.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import { BATCH } from "../../core/model/operations.js";
import { isAlwaysSet } from "../../core/model/personal.js";
import { listReportColumns } from "../../core/render/report.js";
import { withoutInternals } from "../../core/model/reach.js";
import { resourceOf, soleIdOf, type Operation, type Resource } from "../../core/model/resource.js";
import { isChecked, isNeeded, isSecret, type Field, type ValueType } from "../../core/model/value.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { someType } from "../../core/model/walk.js";
import { isNested, wireTypeOf } from "../../core/values/types/table.js";

export const TYPES_MARK = "// Written by `ninefold types`.";

/** Whether the code gets a value, sends one, or sends a part of one. */
type Way = "shown" | "sent" | "patched";

const SCALARS: Readonly<Record<string, string>> = {
  string: "string",
  integer: "number",
  number: "number",
  boolean: "boolean",
};

/** Only an alias can contain itself in an array. Nothing else that is generated has a name like this. */
export function aliasOf(type: string): string {
  return `Named${type}`;
}

function quote(text: string | number): string {
  return JSON.stringify(text);
}

function writeObject(members: readonly string[]): string {
  return members.length === 0 ? "Record<string, never>" : `{ ${members.join("; ")} }`;
}

function writeMember({ name, type, required }: Field, way: Way, needed: boolean): string {
  const unsets = way !== "shown" && !required ? " | null" : "";
  return `${quote(name)}${needed ? "" : "?"}: ${writeType(type, way)}${unsets}`;
}

function writeMembers(fields: Iterable<Field>, way: Way): string[] {
  return [...fields].flatMap((field) => {
    if (way === "shown")
      return writeMember(
        field,
        way,
        (field.required || field.default?.kind === "literal") && !isSecret(field),
      );
    return field.readOnly === true ? [] : writeMember(field, way, way === "sent" && isNeeded(field));
  });
}

function writeType(type: ValueType, way: Way): string {
  if (type.kind === "array" && type.items.kind === "file" && way === "patched")
    return `ReadonlyArray<${writeType(type.items, way)}>`;
  if (type.kind === "array")
    return `${way === "shown" ? "" : "Readonly"}Array<${writeType(type.items, way === "shown" ? way : "sent")}>`;
  // Unlike a Record, this may contain the alias that it is part of.
  if (type.kind === "map" && someType(type, isChecked))
    return `{ [key: string]: ${writeType(type.values, way)}${way === "patched" ? " | null" : ""} }`;
  if (type.kind === "map")
    return `Record<string, ${writeType(type.values, way)}${way === "patched" ? " | null" : ""}>`;
  if (type.kind === "object") {
    const others = type.values === undefined ? [] : ["[other: string]: unknown"];
    return writeObject([...writeMembers(type.fields.values(), way), ...others]);
  }
  if (isChecked(type))
    return type.named
      ? aliasOf(type.named.name)
      : (type.oneOf ?? []).map((one) => writeType(one, "sent")).join(" | ");
  // Code has no bytes to send. It can only keep a file that a record has.
  if (type.kind === "file") return way === "sent" ? "never" : writeType(FILE_MEMBERS, "shown");
  if (type.kind === "int64") return way === "shown" ? "string" : "string | number";
  if ("enum" in type && type.enum !== undefined) return type.enum.map(quote).join(" | ");
  const scalar = SCALARS[String(wireTypeOf(type, "rfc3339"))] ?? "unknown";
  return type.kind === "timestamp" && way !== "shown" ? `${scalar} | Date` : scalar;
}

/** What a rule or a secret may keep from a caller is optional. */
function writeRecord(resource: Resource): string {
  const fields = [...withoutInternals(resource).values()].filter(({ children }) => children === undefined);
  return writeObject(
    fields.map((field) =>
      writeMember(field, "shown", isAlwaysSet(field) && !isSecret(field) && field.read === undefined),
    ),
  );
}

function writeInput(resource: Resource, operation: Operation): string {
  const { takes, input } = operation;
  const fields = [...withoutInternals(resource, resource.fields).values()].filter(
    ({ name }) => !input.has(name),
  );
  if (takes === "filters")
    return writeObject(
      fields.filter(({ type }) => !isNested(type)).map((field) => writeMember(field, "sent", false)),
    );
  const own = (takesFields(operation) ? fields : [])
    .filter(({ readOnly }) => readOnly !== true)
    .map((field) =>
      takes === "patch"
        ? writeMember(field, "patched", false)
        : writeMember(field, "sent", isNeeded(field) && !isFilledBySet(operation, field.name)),
    );
  return writeObject([...own, ...writeMembers(input.values(), "sent")]);
}

function writeResult({ type, required }: Field, way: Way): string {
  return `${writeType(type, way)}${required ? "" : way === "shown" ? " | null" : " | null | undefined"}`;
}

function recordOf({ resource }: Operation): string {
  return `Records[${quote(resource)}]`;
}

function writeRow(model: Model, operation: Operation): string {
  const columns = listReportColumns(model, model.versions.current, operation);
  return writeObject(columns.map((column) => writeMember(column, "shown", column.required)));
}

function writeOperation(model: Model, operation: Operation): string {
  const { id, target, output, returns, report } = operation;
  const resource = resourceOf(model.resources, operation);
  const record = `${report ? writeRow(model, operation) : recordOf(operation)}${target === "many" ? "[]" : ""}`;
  const members = [
    ...(target === "one"
      ? [
          `id${soleIdOf(resource) === undefined ? "" : "?"}: ${writeType(mustGet(resource.fields, resource.id.field).type, "shown")}`,
        ]
      : []),
    `input: ${writeInput(resource, operation)}`,
    `result: ${returns ? writeResult(returns, "shown") : output === "value" ? "null" : record}`,
  ];
  return `  ${quote(id)}: ${writeObject(members)};`;
}

function writeAction(operation: Operation): string {
  const { id, input, target, returns } = operation;
  const parts = [
    writeObject(writeMembers(input.values(), "shown")),
    target === "one" ? recordOf(operation) : "undefined",
    returns === undefined ? "void" : writeResult(returns, "sent"),
  ];
  return `  ${quote(id)}: Action<${parts.join(", ")}, Service>;`;
}

function writeSettings({ settings }: Model): string {
  const members = [...(settings?.declared.values() ?? [])].map(
    ({ name, type, required, default: fallback }) =>
      `${quote(name)}${required || fallback !== undefined ? "" : "?"}: ${writeType(type, "shown")}`,
  );
  return writeObject(members);
}

function writeNamed({ types }: Model): string[] {
  return [...types.values()].map(
    ({ name, define }) => `export type ${aliasOf(name)} = ${writeType(define(), "sent")};\n`,
  );
}

export function generateCodeTypes(model: Model): string {
  // Code runs in a tenant, and cannot run a flow.
  const operations = [...model.operations.values()].filter(
    ({ id, output, flow, realm }) =>
      id !== BATCH && output !== "stream" && flow !== true && realm === undefined,
  );
  const resources = [...model.resources.values()].filter(({ inDirectory }) => inDirectory !== true);
  return [
    `${TYPES_MARK} Run it again after a change to the spec.`,
    'import type { Action } from "ninefold";',
    "",
    ...writeNamed(model),
    "export type Records = {",
    ...resources.map((resource) => `  ${quote(resource.name)}: ${writeRecord(resource)};`),
    "};",
    "",
    "export type Operations = {",
    ...operations.map((operation) => writeOperation(model, operation)),
    "};",
    "",
    `export type Settings = ${writeSettings(model)};`,
    "",
    "export type Service = {",
    "  settings: Settings;",
    "  operations: Operations;",
    `  errors: ${[...model.errors.codes.keys()].map(quote).join(" | ")};`,
    "};",
    "",
    "export type Actions = {",
    ...operations.filter(({ code }) => code !== undefined).map(writeAction),
    "};",
    "",
  ].join("\n");
}
