import type { Violation } from "../model/errors.js";
import { isObject, setOwn, type Json, type JsonObject, type Path } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import type { Version } from "../model/versions.js";
import { unknownField } from "../values/read.js";

/** One field as an older version has it. */
interface Shown {
  /** Absent if the version does not have the field. */
  name?: string;
  /** From each current value to the version's. */
  values?: Map<string, string>;
}

/** Translates one resource between the current shape and one version's. */
export class Lens {
  /** By current name; only the fields that differ. */
  readonly #shown: ReadonlyMap<string, Shown>;
  readonly #current = new Map<string, string>();

  constructor(shown: ReadonlyMap<string, Shown>) {
    this.#shown = shown;
    for (const [field, { name }] of shown) if (name !== undefined) this.#current.set(name, field);
  }

  /** The current name of a field that a client named, or nothing if their version has no such field. */
  fieldOf(name: string): string | undefined {
    return this.#current.get(name) ?? (this.#shown.has(name) ? undefined : name);
  }

  /** What the version calls a field, or nothing if it lacks it. */
  nameOf(field: string): string | undefined {
    return this.#shown.has(field) ? this.#shown.get(field)?.name : field;
  }

  /** The current value for one that a client sent, or nothing if their version has no such value. */
  currentValue(field: string, value: Json): Json | undefined {
    const values = this.#shown.get(field)?.values;
    if (values === undefined || typeof value !== "string") return value;
    return [...values].find(([, older]) => older === value)?.[0];
  }

  pathOf([field, ...rest]: Path): Path {
    return field === undefined ? [] : [this.nameOf(String(field)) ?? field, ...rest];
  }

  /** From a current record to the version's. */
  down(record: JsonObject): JsonObject {
    if (this.#shown.size === 0) return record;
    const older: Record<string, Json | undefined> = {};
    for (const field in record) {
      const shown = this.#shown.get(field);
      const value = record[field];
      if (shown === undefined) older[field] = value;
      else if (shown.name !== undefined) older[shown.name] = shown.values?.get(value as string) ?? value;
    }
    return older;
  }

  /** From a body in the version's shape to the current one. What the version does not know goes to `violations`. */
  up(body: Json, violations: Violation[]): Json {
    if (this.#shown.size === 0 || !isObject(body)) return body;
    const current: Record<string, Json> = {};
    for (const [name, sent = null] of Object.entries(body)) {
      const field = this.fieldOf(name);
      const value = field === undefined ? undefined : this.currentValue(field, sent);
      if (field === undefined) {
        violations.push({ ...unknownField([name], []), asSent: true });
      } else if (value === undefined) {
        const known = [...(this.#shown.get(field)?.values?.values() ?? [])].join(", ");
        violations.push({ path: [name], code: "enum", detail: `must be one of: ${known}`, asSent: true });
      } else {
        setOwn(current, field, value);
      }
    }
    return current;
  }
}

function buildLens(model: Model, version: Version, name: string): Lens {
  const shown = new Map<string, Shown>();
  for (const step of model.versions.all.values()) {
    for (const { field: newer, named, absent, values } of step.differs.filter(
      ({ resource }) => resource === name,
    )) {
      const field = [...shown].find(([, entry]) => entry.name === newer)?.[0] ?? newer;
      const { type } = mustGet(mustGet(model.resources, name).fields, field);
      const own = new Map((type.kind === "string" ? type.enum : undefined)?.map((value) => [value, value]));
      const before = shown.get(field)?.values;
      const chained =
        values &&
        new Map([...(before ?? own)].map(([value, between]) => [value, values.get(between) ?? between]));
      shown.set(field, { name: absent === true ? undefined : (named ?? newer), values: chained ?? before });
    }
    if (step === version) break;
  }
  return new Lens(shown);
}

const lenses = new WeakMap<Version, Map<string, Lens>>();

export function lensOf(model: Model, version: Version, resource: string): Lens {
  let known = lenses.get(version);
  if (known === undefined) lenses.set(version, (known = new Map()));
  let lens = known.get(resource);
  if (lens === undefined) known.set(resource, (lens = buildLens(model, version, resource)));
  return lens;
}
