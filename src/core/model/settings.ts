import { isList, isObject, type Json, type JsonObject } from "./json.js";
import type { Value, Values, ValueType } from "./value.js";

/** A value that each deployment gives in its environment. */
export interface Setting {
  readonly name: string;
  /** The environment variable. */
  readonly env: string;
  readonly type: ValueType;
  /** It has no default, and the service does not start without it. */
  readonly required: boolean;
  readonly default?: Value;
  readonly secret: boolean;
}

/** What one deployment's environment makes of a spec's settings. */
export interface Deployment {
  readonly values: Values;
  /** The same as the user's code gets them. */
  readonly plain: JsonObject;
  /** The texts in the secret ones, longest first, in each form that a message may have them in. */
  readonly secrets: readonly (readonly [text: string, setting: string])[];
}

/** `Whole` is the model. */
export interface Settings<Whole> {
  readonly declared: ReadonlyMap<string, Setting>;
  /** Absent from a model that has been given no environment, and so can be described but not run. */
  readonly deployment?: Deployment;
  /** What the keys that take `{ env: NAME }` find, where the spec gave them settings instead. */
  readonly variables: Readonly<Record<string, string>>;
  /** Compiles the spec again, so that one model can serve several deployments. */
  readonly compileFor: (deployment: Deployment) => Whole;
}

function listTexts(value: Json | undefined): string[] {
  if (isList(value) || isObject(value)) return Object.values(value).flatMap(listTexts);
  return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
}

export function listSecrets(declared: Iterable<Setting>, plain: JsonObject): Deployment["secrets"] {
  return [...declared]
    .filter(({ secret }) => secret)
    .flatMap(({ name }) =>
      listTexts(plain[name])
        // Headers and URLs drop the white space around one.
        .flatMap((text) => [text, text.trim()])
        .flatMap((text) => [text, JSON.stringify(text).slice(1, -1), encodeURIComponent(text.toWellFormed())])
        .filter((text, index, all) => text !== "" && all.indexOf(text) === index)
        .map((text) => [text, name] as const),
    )
    .toSorted(([a], [b]) => b.length - a.length);
}

/** Puts its setting's name in place of each secret. */
export function conceal(deployment: Deployment | undefined, text: string): string {
  // What is put in is not searched again, as a short secret may be part of a name.
  const hide = (part: string, secrets: Deployment["secrets"]): string => {
    const at = secrets.findIndex(([secret]) => part.includes(secret));
    const [secret, name] = secrets[at] ?? [];
    if (secret === undefined) return part;
    const rest = secrets.slice(at + 1);
    return part
      .split(secret)
      .map((piece) => hide(piece, rest))
      .join(`[settings.${name}]`);
  };
  return hide(text, deployment?.secrets ?? []);
}

/** A shorter text may well be in data by chance. */
const SHORTEST_SOUGHT = 8;

/** Throws if what the user's code hands to the service holds a secret, as it could then be stored or shown. */
export function refuseSecrets(deployment: Deployment | undefined, json: string): void {
  const found = deployment?.secrets.find(([text]) => text.length >= SHORTEST_SOUGHT && json.includes(text));
  if (found !== undefined) throw new Error(`what it gave holds settings.${found[1]}, which is secret`);
}
