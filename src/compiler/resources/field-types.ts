import type { Path } from "../../core/model/json.js";
import { refTo } from "../../core/model/resource.js";
import { ANY_JSON, type Fields, type Kind, type ValueType } from "../../core/model/value.js";
import type { Compiling } from "../../core/values/types/keys.js";
import { entryOf, keysOf, kindsThat, TYPE_KEYS } from "../../core/values/types/table.js";
import { findResource, type Context } from "../language/context.js";
import type { FieldSpec } from "./field-schema.js";

type Settings = ReadonlyMap<string, unknown>;

function checkKeys({ reporter }: Context, kind: Kind, settings: Settings, at: Path): void {
  for (const [name, { atMost }] of TYPE_KEYS) {
    if (settings.get(name) === undefined) continue;
    if (!(name in entryOf({ kind }).keys)) {
      const hint = `It is for: ${kindsThat(({ keys }) => name in keys)}.`;
      reporter.report([...at, name], "misplaced_key", `"${name}" does not apply to the type ${kind}.`, {
        hint,
        onKey: true,
      });
    }
    if (atMost !== undefined && Number(settings.get(name)) > Number(settings.get(atMost)))
      reporter.report([...at, name], "conflict", `"${name}" is above "${atMost}", so no value could pass.`);
  }
}

function checkElement({ reporter }: Context, spec: FieldSpec, at: Path, key: string): void {
  for (const flag of Object.keys(spec)) {
    if (flag !== "type" && flag !== "description" && (flag === "generate" || !TYPE_KEYS.has(flag)))
      reporter.report(
        [...at, key, flag],
        "misplaced_key",
        `"${flag}" belongs on the field, not on its ${key}.`,
        {
          onKey: true,
        },
      );
  }
}

export type CompileMembers = (specs: Record<string, FieldSpec>, at: Path) => Fields;

/** The type that a field's keys describe. One that is wrong becomes `json`, which causes no further complaints. */
export function compileType(
  context: Context,
  spec: FieldSpec,
  at: Path,
  compileMembers: CompileMembers,
): ValueType {
  const { reporter } = context;
  const kind = spec.type;
  const settings: Settings = new Map(Object.entries(spec));
  checkKeys(context, kind, settings, at);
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
    typeAt(key) {
      const element = settings.get(key) as FieldSpec;
      checkElement(context, element, at, key);
      return compileType(context, element, [...at, key], compileMembers);
    },
    fieldsAt: (key) => compileMembers(settings.get(key) as Record<string, FieldSpec>, [...at, key]),
    refAt(key) {
      const target = findResource(context, settings.get(key) as string, [...at, key]);
      return target && refTo(target);
    },
  };
  return entryOf({ kind }).compile(spec, compiling) ?? ANY_JSON;
}
