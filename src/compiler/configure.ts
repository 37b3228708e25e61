// Gives a model the values of its settings.
import { SetupError, type Violation } from "../core/model/errors.js";
import { getOwn, type Json, type JsonObject } from "../core/model/json.js";
import type { Model } from "../core/model/model.js";
import { listSecrets, type Setting } from "../core/model/settings.js";
import type { Value, ValueType } from "../core/model/value.js";
import { coerce, readValue } from "../core/values/read.js";
import { isNested } from "../core/values/types/table.js";
import { writeValue } from "../core/values/write.js";

type Environment = Readonly<Record<string, string | undefined>>;

const PLAIN = { time: "rfc3339", unset: "omit" } as const;

/** Nothing, if it should be JSON and is not. */
function parse(type: ValueType, text: string): Json | undefined {
  // Files of variables, and commands that print one, often leave a line ending behind.
  if (type.kind === "string") return text.replace(/(?<![\r\n])[\r\n]+$/, "");
  const trimmed = text.trim();
  if (!isNested(type))
    return coerce(type, type.kind === "boolean" ? trimmed.toLowerCase() : trimmed, PLAIN.time);
  if (type.kind === "array" && !isNested(type.items) && !trimmed.startsWith("["))
    return trimmed
      .split(",")
      .flatMap((item) => (item.trim() === "" ? [] : (parse(type.items, item.trim()) ?? [])));
  try {
    return JSON.parse(trimmed) as Json;
  } catch {
    return undefined;
  }
}

/** No problem quotes the value, or the keys in a secret one. */
function read({ name, env, type, secret }: Setting, text: string, problems: string[]): Value | undefined {
  const violations: Violation[] = [];
  const sent = parse(type, text);
  const value =
    sent === undefined ? undefined : readValue(type, sent, [], { ...PLAIN, patch: false, violations });
  const [wrong] = sent === undefined ? [{ path: [], detail: "must be JSON" }] : violations;
  if (wrong === undefined) return value;
  const steps = wrong.path.map((step) => (typeof step === "number" ? `item ${step + 1}` : `"${step}"`));
  const part = steps.length === 0 ? "it" : secret ? "a part of it" : steps.toReversed().join(" of ");
  problems.push(
    `The setting ${name} has a wrong value in the environment variable ${env}: ${part} ${wrong.detail}.`,
  );
  return undefined;
}

/**
 * The model as it runs in this environment. Throws a `SetupError` that names every setting which is wrong or
 * missing, other than the missing ones that `excuse` accepts. What then reads those fails.
 */
export function configure(
  model: Model,
  env: Environment = {},
  excuse: (setting: Setting, problem: string) => boolean = () => false,
): Model {
  if (model.settings === undefined) return model;
  const { declared, compileFor } = model.settings;
  const [values, shown, problems]: [Record<string, Value>, Record<string, Json>, string[]] = [{}, {}, []];
  for (const setting of declared.values()) {
    const { name, type, required } = setting;
    const text = getOwn(env, setting.env) ?? "";
    const unset = /^[\r\n]*$/.test(text);
    const value = unset ? setting.default : read(setting, text, problems);
    if (value !== undefined) [values[name], shown[name]] = [value, writeValue(type, value, PLAIN)];
    const problem = `The setting ${name} needs the environment variable ${setting.env}, which is not set.`;
    if (unset && required && !excuse(setting, problem)) problems.push(problem);
  }
  if (problems.length > 0) throw new SetupError(problems.join("\n"));
  // Frozen, as every call of a function gets the same one.
  const plain = JSON.parse(JSON.stringify(shown), (_, part: unknown) => Object.freeze(part)) as JsonObject;
  return compileFor({ values, plain, secrets: listSecrets(declared.values(), plain) });
}

/** The environment that a configured model's keys are looked up in. */
export function environmentOf({ settings }: Model, env: Environment = {}): Environment {
  return settings === undefined ? env : { ...env, ...settings.variables };
}
