import { memberType } from "../expression/template.js";
import type { Violation } from "../model/errors.js";
import { listFacets } from "../model/facets.js";
import { isObject, setOwn, type Json, type JsonObject, type Path } from "../model/json.js";
import type { Model } from "../model/model.js";
import { allOf, type Condition } from "../model/query.js";
import { membersOf, resourceOf, type Operation } from "../model/resource.js";
import { ANY_JSON, objectOf, type Fields, type Value, type ValueType } from "../model/value.js";
import { EACH, RESULT, type Shape, type Step, type Version } from "../model/versions.js";
import { elementOf, isOther } from "../model/walk.js";
import { MOST_VIOLATIONS, unknownField } from "../values/read.js";
import { bodyOf, currentBodyOf } from "./body.js";
import { compileDown } from "./down.js";
import { follow, forEachObject, mapMembers, readAt, startsWith, type Draft } from "./paths.js";
import { convertUp, stepUp } from "./up.js";

/** One current field as the version has it. */
interface Shown {
  /** With dots, if it lies in an object. */
  readonly name: string;
  readonly type?: ValueType;
  /** The steps that change its value, newest first. */
  readonly chain: readonly Step[];
}

function findShown(field: string, { fields, steps }: Shape): Shown | undefined {
  const start = field.split(".");
  const { path, exact } = follow(steps, start);
  if (!exact) return undefined;
  const chain = steps.filter((step, index) => {
    if (step.kind !== "values" && step.kind !== "convert") return false;
    const [here, place] = [follow(steps.slice(0, index), start).path, [...step.within, ...step.path]];
    return here.length === place.length && startsWith(here, place);
  });
  const type = path.reduce<ValueType | undefined>((outer, name) => outer && memberType(outer, String(name)), {
    kind: "object",
    fields,
  });
  return { name: path.join("."), type, chain };
}

/** The paths of the current fields that a shape lacks, as far as objects and maps lead. */
function findUnseen(type: ValueType, steps: readonly Step[], parent: readonly string[]): string[][] {
  if (type.kind === "map") return findUnseen(type.values, steps, [...parent, EACH]);
  return [...(type.kind === "object" ? type.fields.values() : [])].flatMap((field) => {
    const path = [...parent, field.name];
    const dropped = steps.some((step, index) => {
      if (step.kind !== "drop" || step.emptied) return false;
      const [here, place] = [follow(steps.slice(0, index), path), [...step.within, ...step.path]];
      return here.exact && here.path.length === place.length && startsWith(here.path, place);
    });
    return dropped ? [path] : findUnseen(field.type, steps, path);
  });
}

function withoutHoles(value: Json): Json {
  return mapMembers(value, withoutHoles);
}

/** Translates one resource, or one operation's body, between the current shape and one version's. */
export class Lens {
  /** As the version sees them. */
  readonly fields: Fields;
  /** The paths of the current fields that the version lacks. Its writes must leave them alone. */
  readonly unseen: readonly (readonly string[])[];
  readonly #model: Model;
  /** The read-only fields that the version has moved into an object, with the way to that. */
  readonly #enclosed: (readonly [name: string, parent: readonly string[]])[] = [];
  readonly #steps: readonly Step[];
  readonly #always: Condition;
  readonly #shown = new Map<string, Shown>();
  readonly #current = new Map<string, string>();
  /** The types that no step has reached into. */
  readonly #untouched: ReadonlySet<ValueType>;
  /** From a current record to the version's. */
  readonly down: (record: JsonObject) => JsonObject;

  constructor(model: Model, current: Fields, shape: Shape, always: Condition = true) {
    const { fields, steps } = shape;
    const writing = { time: model.endpoints.time.output, unset: model.endpoints.unset, exact: model.exact };
    this.fields = fields;
    this.unseen = findUnseen({ kind: "object", fields: current }, steps, []);
    this.#model = model;
    this.#steps = steps;
    this.#always = always;
    this.#untouched = new Set([...current.values()].map(({ type }) => type));
    for (const { name: field } of [...current.values()].flatMap(listFacets)) {
      const shown = findShown(field, shape);
      if (shown !== undefined) this.#shown.set(field, shown);
      if (shown === undefined || !current.has(field)) continue;
      this.#current.set(shown.name, field);
      const parent = shown.name.split(".").slice(0, -1);
      if (parent.length > 0 && current.get(field)?.readOnly === true) this.#enclosed.push([field, parent]);
    }
    this.down = steps.length === 0 ? (record): JsonObject => record : compileDown(shape, writing);
  }

  /** The current name of a field that a client named, or nothing if their version has no such field. */
  fieldOf(name: string): string | undefined {
    return this.#steps.length === 0 ? name : this.#current.get(name);
  }

  /** What the version calls a field, or nothing if it lacks it. */
  nameOf(field: string): string | undefined {
    return this.#steps.length === 0 ? field : this.#shown.get(field)?.name;
  }

  /** The type that the version gives a current field. */
  typeOf(field: string): ValueType | undefined {
    return this.#shown.get(field)?.type;
  }

  /** The current value for one that a client filters by, or nothing if their version has no such value. */
  currentValue(field: string, value: Json): Json | undefined {
    return (this.#shown.get(field)?.chain ?? []).reduceRight<Json | undefined>((older, step) => {
      if (older === undefined) return undefined;
      if (step.kind === "values")
        return step.up.get(older) ?? (step.open && !step.down.has(older) ? older : undefined);
      const single = step.kind === "convert" && step.older.kind !== "array" && step.newer.kind !== "array";
      return single ? step.up && convertUp(step.up, step.newer, older)?.result : undefined;
    }, value);
  }

  /** What the version calls one of a field's listed values. */
  shownValue(field: string, stored: Value): Value {
    return this.#renamings(field).reduce((newer, down) => down.get(newer) ?? newer, stored);
  }

  /** Gives what turns a field's value on the wire into the version's, if they differ. */
  converterOf(field: string): ((value: Json) => Json) | undefined {
    const steps = (this.#shown.get(field)?.chain ?? []).map((step) => ({
      ...step,
      within: [],
      path: [RESULT],
    }));
    if (steps.length === 0) return undefined;
    const { fields } = objectOf({ [RESULT]: this.typeOf(field) ?? ANY_JSON });
    const down = compileDown({ fields, steps }, { time: this.#model.endpoints.time.output, unset: "null" });
    return (value) => down({ [RESULT]: value })[RESULT] ?? null;
  }

  #renamings(field: string): ReadonlyMap<Value, Value>[] {
    const chain = this.#shown.get(field)?.chain ?? [];
    const converted = chain.findIndex(({ kind }) => kind === "convert");
    return chain
      .slice(0, converted < 0 ? undefined : converted)
      .flatMap((step) => (step.kind === "values" ? [step.down] : []));
  }

  /** Every stored value that the version shows as it shows this one. */
  #twins(field: string, value: Value): Value[] {
    const shown = this.shownValue(field, value);
    const stored = new Set([value, ...(this.#renamings(field)[0]?.keys() ?? [])]);
    return [...stored].filter((other) => this.shownValue(field, other) === shown);
  }

  #widen(condition: Condition): Condition {
    if (typeof condition === "boolean") return condition;
    if ("of" in condition) return { ...condition, of: condition.of.map((part) => this.#widen(part)) };
    if (condition.op === "in")
      return { ...condition, values: condition.values.flatMap((one) => this.#twins(condition.field, one)) };
    if (condition.op !== "eq" && condition.op !== "ne" && condition.op !== "has") return condition;
    const each = this.#twins(condition.field, condition.value).map((value) => ({ ...condition, value }));
    return each.length === 1 ? condition : { op: condition.op === "ne" ? "and" : "or", of: each };
  }

  /** Makes a list's condition match what the version sees, where it shows several stored values as one. */
  widen(condition: Condition): Condition {
    return this.#steps.length === 0 ? condition : allOf([this.#widen(condition), this.#always]);
  }

  pathOf(path: Path): Path {
    return follow(this.#steps, path).path;
  }

  /** Takes out what the version does not know, so that no newer name gets in by the back door. */
  #screen(type: ValueType, sent: Json, at: Path, violations: Violation[]): Json {
    if (sent === null || this.#untouched.has(type)) return sent;
    const inner = elementOf(type);
    if (inner !== undefined)
      return mapMembers(sent, (item, key) => this.#screen(inner, item, [...at, key], violations));
    if (type.kind !== "object") return sent;
    const known: Draft = {};
    if (!isObject(sent))
      violations.push({ path: at, code: "type", detail: "must be an object", asSent: true });
    for (const [name, member] of isObject(sent) ? Object.entries(sent) : []) {
      const field = type.fields.get(name);
      if (member === undefined) continue;
      if (field !== undefined || isOther(type, name)) {
        const kept =
          field === undefined ? member : this.#screen(field.type, member, [...at, name], violations);
        setOwn<Json | undefined>(known, name, kept);
      } else if (violations.length < MOST_VIOLATIONS) {
        const writable = [...type.fields.values()].filter(({ readOnly }) => readOnly !== true);
        const names = writable.map((other) => other.name);
        violations.push({ ...unknownField([...at, name], names), asSent: true });
      }
    }
    return known;
  }

  /**
   * From a body in the version's shape to the current one. What the version does not know goes to
   * `violations`. In a `patch`, a field that is left out stays as it is.
   */
  up(body: Json, violations: Violation[], patch = false): Json {
    const steps = this.#steps;
    if (steps.length === 0 || !isObject(body)) return body;
    const draft = this.#screen({ kind: "object", fields: this.fields }, body, [], violations) as Draft;
    for (let index = steps.length - 1; index >= 0; index--) {
      const step = steps[index] as Step;
      const request = { time: this.#model.endpoints.time.input, patch, violations: [] as Violation[] };
      forEachObject(draft, step, (object, at) => stepUp(step, object, at, request));
      for (const found of request.violations.slice(0, MOST_VIOLATIONS))
        violations.push({ ...found, path: follow(steps.slice(index + 1), found.path).path, asSent: true });
    }
    // Unsetting an object asks nothing of its read-only members.
    for (const [name, parent] of this.#enclosed) if (readAt(body, parent) === null) delete draft[name];
    return withoutHoles(draft);
  }
}

const lenses = new WeakMap<Version, Map<string, Lens>>();

function remember(version: Version, key: string, build: () => Lens): Lens {
  let known = lenses.get(version);
  if (known === undefined) lenses.set(version, (known = new Map()));
  let lens = known.get(key);
  if (lens === undefined) known.set(key, (lens = build()));
  return lens;
}

/** The event log as a version sees it holds none of the types that the version lacks. */
function onlyKnownEvents({ versions }: Model, { events }: Version): Condition {
  const names = [...events.keys(), ...versions.formerEvents.keys()];
  const lacked = names.filter((name) => events.get(versions.formerEvents.get(name) ?? name) === null);
  return allOf(lacked.map((value) => ({ op: "ne", field: "type", value })));
}

/** The lens for a resource's records. */
export function lensOf(model: Model, version: Version, resource: string): Lens {
  return remember(version, resource, () => {
    const declared = resourceOf(model.resources, { resource });
    const fields = membersOf(declared);
    const always = declared.holds === "events" ? onlyKnownEvents(model, version) : true;
    return new Lens(model, fields, version.records.get(resource) ?? { fields, steps: [] }, always);
  });
}

/** The lens for an object that holds an action's result, if that differs in the version. */
export function resultLensOf(model: Model, version: Version, { id, returns }: Operation): Lens | undefined {
  const shape = version.results.get(id);
  return (
    shape &&
    returns &&
    remember(version, `${id}()=`, () => new Lens(model, new Map([[RESULT, returns]]), shape))
  );
}

/** The lens for an operation's body: its input, and for `create` and `update` the record's fields. */
export function inputLensOf(model: Model, version: Version, operation: Operation): Lens {
  const build = (): Lens =>
    new Lens(model, currentBodyOf(model, operation), bodyOf(model, version, operation));
  // An action of the service may have the name of a resource.
  return remember(version, `${operation.id}()`, build);
}
