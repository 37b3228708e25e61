import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import { listFacets } from "../../core/model/facets.js";
import type { Path } from "../../core/model/json.js";
import { isChecked, type Field, type Scope, type ValueType } from "../../core/model/value.js";
import { innermost, itemOf } from "../../core/model/walk.js";
import { entryOf, isNested, isSearchable, kindsThat } from "../../core/values/types/table.js";
import type { Context } from "../language/context.js";
import type { FieldSpec } from "./field-schema.js";
import { compileType } from "./field-types.js";
import { compileTemplate } from "../language/templates.js";

type Flag = keyof FieldSpec;
/**
 * A `member` is in an object that a record holds directly, or through other objects. An `object` is any other.
 * An `input` may be a file, and one that is `plain` may not. One that is `checked` is in a value that is kept as it
 * was sent.
 */
type Position = "record" | "member" | "object" | "input" | "plain" | "checked";

const STORED_ONLY: readonly Flag[] = [
  "generate",
  "unique",
  "immutable",
  "personal",
  "shownOnce",
  "filter",
  "sort",
  "search",
  "compare",
  "was",
  "backfill",
  "computed",
  "counter",
  "embed",
  "onDelete",
  "onErase",
  "read",
  "write",
];

const NOT_FOR_INPUT: readonly Flag[] = [...STORED_ONLY, "readOnly", "writeOnly", "hidden", "shownAs"];

const REFUSED: Readonly<Record<Position, readonly Flag[]>> = {
  record: [],
  member: STORED_ONLY.filter((flag) => flag !== "was" && flag !== "filter" && flag !== "compare"),
  object: STORED_ONLY.filter((flag) => flag !== "was"),
  input: NOT_FOR_INPUT,
  plain: NOT_FOR_INPUT,
  checked: [...NOT_FOR_INPUT, "default", "time"],
};

const CONFLICTS: readonly (readonly [Flag, Flag, string])[] = [
  ["writeOnly", "filter", "a filter would give the value away"],
  ["writeOnly", "sort", "an order would give the value away"],
  ["shownOnce", "filter", "a filter would give the value away"],
  ["shownOnce", "sort", "an order would give the value away"],
  ...(["writeOnly", "shownOnce"] as const).flatMap((secret) => [
    [secret, "search", "a search would give the value away"] as const,
    [secret, "compare", "a secret is compared exactly"] as const,
  ]),
  ["writeOnly", "shownOnce", "it is either never shown or shown once"],
  ["default", "generate", "only one can fill the field"],
  ["default", "counter", "only one can fill the field"],
  ["readOnly", "write", "no request writes the field"],
  ["counter", "write", "no request writes the field"],
  ...(["read", "embed", "shownAs"] as const).map(
    (flag) => ["writeOnly", flag, "the field is never shown"] as const,
  ),
  ...(
    [
      "default",
      "generate",
      "counter",
      "unique",
      "immutable",
      "personal",
      "writeOnly",
      "shownOnce",
      "filter",
      "sort",
      "search",
      "compare",
      "was",
      "backfill",
      "onDelete",
      "onErase",
      "write",
    ] as const
  ).map((flag) => ["computed", flag, "a computed field is not stored"] as const),
];

export function refuseFiles({ reporter }: Context, type: ValueType, at: Path): void {
  if (innermost(type).kind !== "file") return;
  reporter.report([...at, "type"], "unsuitable", "A file cannot be here.", {
    hint: "Alone or in an array, it can be a resource's own field, or the input of an operation without code.",
  });
}

function checkFlags(context: Context, spec: FieldSpec, field: Field, at: Path, position: Position): void {
  const isOn = (flag: Flag): boolean =>
    spec[flag] !== undefined && (flag === "default" || flag === "computed" || spec[flag] !== false);
  const refuse = (flag: Flag, reason: string, code: DiagnosticCode = "misplaced_key"): void => {
    if (isOn(flag)) context.reporter.report([...at, flag], code, `"${flag}" ${reason}.`, { onKey: true });
  };
  for (const flag of REFUSED[position]) {
    const also = position === "object" && !REFUSED.member.includes(flag);
    const members = also ? ", and to members of their objects that are in no array, map or secret" : "";
    if (position === "checked") refuse(flag, "does not apply inside a value that is kept as it was sent");
    else refuse(flag, `applies only to a resource's own fields${members}`);
  }
  for (const [one, other, why] of CONFLICTS)
    if (isOn(one)) refuse(other, `cannot go with "${one}": ${why}`, "conflict");
  for (const flag of ["shownAs", "embed"] as const)
    if (isOn("hidden") && isOn(flag)) context.reporter.reportIdle([...at, flag], "on a hidden field");
  const { type } = field;
  if (type.kind !== spec.type && !isChecked(type)) return;
  const { kind } = itemOf(type);
  if (type.kind !== "integer") refuse("counter", "needs the type integer");
  if ((kind !== "timestamp" && kind !== "json") || isChecked(itemOf(type)))
    refuse("time", "needs the type timestamp");
  if (kind !== "ref")
    for (const flag of kind === "file" ? (["onDelete"] as const) : (["embed", "onDelete"] as const))
      refuse(flag, "needs a ref, or an array of refs");
  if (kind === "file" && (position === "record" || position === "input"))
    for (const flag of ["computed", "writeOnly", "shownOnce"] as const)
      refuse(flag, "does not apply to a file");
  else refuseFiles(context, type, at);
  if (type.kind !== "ref") refuse("onErase", "needs a single ref");
  if (spec.onDelete === "cascade" && type.kind === "array")
    refuse("onDelete", "can cascade only along a single ref");
  if (spec.onDelete === "unset" && (type.kind === "array" ? (type.minItems ?? 0) > 0 : field.required))
    refuse("onDelete", "cannot unset a field that must have a value", "conflict");
  if (type.kind !== "string")
    for (const flag of ["search", "compare"] as const) refuse(flag, "needs the type string");
  else if (type.enum !== undefined)
    refuse("compare", "does not apply to listed values, which have one spelling");
  else if (position === "member" && !isOn("filter")) refuse("compare", 'needs "filter" on a member');
  if (!isNested(type)) return;
  for (const flag of ["unique", "sort"] as const) refuse(flag, `does not apply to the type ${type.kind}`);
  if (type.kind === "object") refuse("filter", "belongs on the members of an object");
  else if (type.kind === "map" && entryOf(type.values).discrete !== true)
    refuse("filter", `needs a map of one of these types: ${kindsThat(({ discrete }) => discrete)}`);
  else if (type.kind !== "map" && !isSearchable(type))
    refuse("filter", "needs a single value, or an array of strings, integers or refs");
}

/** Compiles a field's `default`. Only a resource's own fields have a scope for expressions. */
export function withDefault(context: Context, field: Field, spec: FieldSpec, at: Path, scope: Scope): Field {
  if (spec.default === undefined || spec.default === null) return field;
  return {
    ...field,
    default: compileTemplate(context, spec.default, [...at, "default"], { scope }, field.type),
  };
}

/** Compiles fields. The defaults of a resource's own fields come later, as they may read any resource. */
export function compileFields(
  context: Context,
  specs: Record<string, FieldSpec> | undefined,
  parent: Path,
  position: Position,
): Map<string, Field> {
  const fields = new Map<string, Field>();
  for (const [name, spec] of Object.entries(specs ?? {})) {
    const at = [...parent, name];
    const { description, unique, immutable, readOnly, writeOnly, shownOnce, filter, sort, was } = spec;
    const { per = [], start = 1 } = typeof spec.counter === "object" ? spec.counter : {};
    const counter = spec.counter && { per: [per].flat(), start };
    const isOpen = spec.type === "object" && spec.computed === undefined && !writeOnly && !shownOnce;
    const inside = isOpen && (position === "record" || position === "member") ? "member" : "object";
    let field: Field = {
      name,
      type: compileType(
        context,
        spec,
        at,
        (members, where, plain) => compileFields(context, members, where, plain ? "checked" : inside),
        position === "checked",
      ),
      role: spec.computed === undefined ? "data" : "computed",
      required: spec.required ?? counter !== undefined,
      counter,
      hidden: spec.hidden,
      wireName: spec.shownAs,
      time: spec.time,
      embed: spec.embed,
      onDelete: spec.onDelete,
      onErase: spec.onErase,
      generate: spec.generate && { prefix: "", bytes: 32, encoding: "hex", ...spec.generate },
      description,
      unique,
      immutable,
      personal: spec.personal,
      readOnly: counter !== undefined || spec.computed !== undefined || readOnly,
      writeOnly,
      shownOnce,
      filter,
      sort,
      search: spec.search,
      compare: spec.compare,
      was,
    };
    checkFlags(context, spec, field, at, position);
    const twin = [...fields.keys()].find((other) => other.toLowerCase() === name.toLowerCase());
    // Each would have a column, and databases ignore the case of names.
    if (position === "member" && twin !== undefined && listFacets(field).some((facet) => facet.filter))
      context.reporter.report(
        at,
        "duplicate",
        `"${name}" differs from "${twin}" only by case, so it takes no "filter".`,
        { onKey: true },
      );
    if (position !== "record" && position !== "checked") {
      field = withDefault(context, field, spec, at, {});
      if (field.default !== undefined && field.default.kind !== "literal") {
        context.reporter.report([...at, "default"], "invalid_value", "This default must be a plain value.", {
          hint: 'Compute it in "set".',
        });
      }
    }
    fields.set(name, field);
  }
  return fields;
}
