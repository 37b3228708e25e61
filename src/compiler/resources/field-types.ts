import type { Path } from "../../core/model/json.js";
import { refTo } from "../../core/model/resource.js";
import { ANY_JSON, type Fields, type Kind, type ValueType } from "../../core/model/value.js";
import { WEBHOOK_URL } from "../../core/values/formats.js";
import type { Compiling } from "../../core/values/types/keys.js";
import { entryOf, keysOf, KINDS, kindsThat, TYPE_KEYS } from "../../core/values/types/table.js";
import { findResource, type Context } from "../language/context.js";
import type { FieldSpec } from "./field-schema.js";

type Settings = ReadonlyMap<string, unknown>;

function checkKeys({ reporter }: Context, type: string, own: object, settings: Settings, at: Path): void {
  for (const [name, { atMost }] of TYPE_KEYS) {
    if (settings.get(name) === undefined) continue;
    if (!(name in own)) {
      const hint = `It is for: ${kindsThat(({ keys }) => name in keys)}.`;
      reporter.report([...at, name], "misplaced_key", `"${name}" does not apply to the type ${type}.`, {
        hint,
        onKey: true,
      });
    }
    if (atMost !== undefined && Number(settings.get(name)) > Number(settings.get(atMost)))
      reporter.report([...at, name], "conflict", `"${name}" is above "${atMost}", so no value could pass.`);
  }
}

/** With `plain`, they are in checked JSON. */
export type CompileMembers = (specs: Record<string, FieldSpec>, at: Path, plain: boolean) => Fields;

/** A type that is no field's own, and so takes no flags. `holder` says what it is to its field. */
export function compileElement(
  context: Context,
  spec: FieldSpec,
  at: Path,
  holder: string,
  plain: boolean,
  compileMembers: CompileMembers,
): ValueType {
  for (const flag of Object.keys(spec)) {
    if (flag !== "type" && flag !== "description" && (flag === "generate" || !TYPE_KEYS.has(flag)))
      context.reporter.report(
        [...at, flag],
        "misplaced_key",
        `"${flag}" belongs on the field, not on its ${holder}.`,
        {
          onKey: true,
        },
      );
  }
  return compileType(context, spec, at, compileMembers, plain);
}

/** What needs more than a look at the value: the runtime converts it, or looks for what it names. */
function refuseUnplain({ reporter }: Context, spec: FieldSpec, kind: Kind, at: Path): boolean {
  const key = kind === "ref" || entryOf({ kind }).held !== undefined || kind === "file" ? "type" : "format";
  const value = (spec as { format?: string } & FieldSpec)[key];
  if (key === "format" && value !== WEBHOOK_URL) return false;
  reporter.report(
    [...at, key],
    "unsuitable",
    `A value that is kept as it was sent cannot have the ${key} ${value}.`,
    {
      hint:
        kind === "timestamp"
          ? "Use a string with format: date-time, or an integer."
          : "Give it a field of its own.",
    },
  );
  return true;
}

/** The type that a field's keys describe. One that is wrong becomes `json`, which causes no further complaints. */
export function compileType(
  context: Context,
  spec: FieldSpec,
  at: Path,
  compileMembers: CompileMembers,
  plain = false,
): ValueType {
  const { reporter, types } = context;
  const kind = KINDS.find((one) => one === spec.type);
  const settings: Settings = new Map(Object.entries(spec));
  if (kind === undefined) {
    const named =
      types.get(spec.type) ??
      reporter.reportUnknown([...at, "type"], "type", spec.type, [...types.keys(), ...KINDS]);
    if (named !== undefined) checkKeys(context, spec.type, {}, settings, at);
    return named === undefined ? ANY_JSON : { kind: "json", named };
  }
  context.kinds.add(kind);
  checkKeys(context, kind, entryOf({ kind }).keys, settings, at);
  if (plain && refuseUnplain(context, spec, kind, at)) return ANY_JSON;
  for (const [name, { needed }] of keysOf({ kind })) {
    if (needed === undefined || settings.get(name) !== undefined) continue;
    reporter.report(at, "missing_key", `The type ${kind} needs "${name}".`, {
      hint: `For example, ${name}: ${needed}`,
    });
    return ANY_JSON;
  }
  const compiling: Compiling = {
    report: (within, code, message, hint) => reporter.report([...at, ...within], code, message, { hint }),
    reportIdle: (key, why) => reporter.reportIdle([...at, key], why),
    textOf: (key) => reporter.textOf([...at, key]),
    typeAt: (key) =>
      compileElement(context, settings.get(key) as FieldSpec, [...at, key], key, plain, compileMembers),
    plainAt(key, index) {
      const written = settings.get(key) as FieldSpec & FieldSpec[];
      if (index === undefined)
        return compileElement(context, written, [...at, key], key, true, compileMembers);
      return compileElement(
        context,
        written[index] as FieldSpec,
        [...at, key, index],
        "alternatives",
        true,
        compileMembers,
      );
    },
    fieldsAt: (key) => compileMembers(settings.get(key) as Record<string, FieldSpec>, [...at, key], plain),
    refAt(key) {
      const target = findResource(context, settings.get(key) as string, [...at, key]);
      return target && refTo(target);
    },
  };
  return entryOf({ kind }).compile(spec, compiling) ?? ANY_JSON;
}
