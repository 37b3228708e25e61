import type { Endpoints, Route } from "../../../core/model/endpoints.js";
import type { ErrorCode, Errors } from "../../../core/model/errors.js";
import type { Events } from "../../../core/model/events.js";
import type { Path } from "../../../core/model/json.js";
import { mustGet } from "../../../core/model/model.js";
import { takesFields } from "../../../core/model/operation-kinds.js";
import { creatorOf } from "../../../core/model/operations.js";
import { EVENT_RESOURCE, membersOf, type Operation } from "../../../core/model/resource.js";
import type { Field } from "../../../core/model/value.js";
import { RESULT, type Shape, type Version } from "../../../core/model/versions.js";
import { innermost, withInnermost } from "../../../core/model/walk.js";
import { follow } from "../../../core/versions/paths.js";
import { findOperation, findResource, type Context } from "../../language/context.js";
import { applyToShape } from "./fields.js";
import { findSubject, type DifferenceSpec } from "./schema.js";
import { locate, replace } from "./shape.js";

/** The parts that a version can differ in, besides the resources. */
export interface Parts {
  readonly endpoints: Endpoints;
  readonly events: Events;
  readonly errors: Errors;
}

export type Seen = Pick<Version, "records" | "inputs" | "results" | "routes" | "events" | "errors">;

const PARAMETER = /\{([^}]*)\}/g;

function patternOf({ method, path }: Pick<Route, "method" | "path">): string {
  return `${method} ${path.replace(PARAMETER, "{}")}`;
}

function parametersOf(path: string): string[] {
  return [...path.matchAll(PARAMETER)].map(([parameter]) => parameter);
}

/** Walks back from the current version, one difference at a time. */
export class History {
  /** From each name that an event type had to its current one. */
  readonly formerEvents = new Map<string, string>();
  readonly #context: Context;
  readonly #parts: Parts;
  readonly #records = new Map<string, Shape>();
  readonly #inputs = new Map<string, Shape>();
  readonly #results = new Map<string, Shape>();
  readonly #events = new Map<string, string | null>();
  readonly #errors = new Map<string, ErrorCode>();
  #routes: readonly Route[];
  /** The routes of all versions so far, by pattern. */
  readonly #everRouted: Map<string, readonly Route[]>;

  constructor(context: Context, parts: Parts) {
    this.#context = context;
    this.#parts = parts;
    this.#routes = parts.endpoints.routes;
    this.#everRouted = new Map();
    for (const route of this.#routes)
      this.#everRouted.set(patternOf(route), [...(this.#everRouted.get(patternOf(route)) ?? []), route]);
  }

  get routesDiffer(): boolean {
    return (
      this.#routes !== this.#parts.endpoints.routes || !this.#routes.every((route) => this.#hasFileOf(route))
    );
  }

  /** A version that lacks a file lacks the routes to its bytes too. */
  #hasFileOf({ file, operation }: Route): boolean {
    if (file === undefined) return true;
    const shape = operation.input.has(file.name)
      ? this.#inputs.get(operation.id)
      : this.#records.get(operation.resource);
    return follow(shape?.steps ?? [], [file.name]).exact;
  }

  /** What the version reached so far sees. */
  snapshot(): Seen {
    return {
      records: new Map(this.#records),
      inputs: new Map(this.#inputs),
      results: new Map(this.#results),
      routes: this.#routes.filter((route) => this.#hasFileOf(route)),
      events: new Map(this.#events),
      errors: new Map(this.#errors),
    };
  }

  apply(spec: DifferenceSpec, at: Path): void {
    const subject = findSubject(this.#context, spec, at);
    const name = (subject && spec[subject]) ?? "";
    if (subject === "field") this.#changeField(name, spec, at);
    else if (subject === "input") this.#changeInput(name, spec, at);
    else if (subject === "result") this.#changeResult(name, spec, at);
    else if (subject === "route") this.#changeRoute(name, spec, at);
    else if (subject === "event") this.#changeEvent(name, spec, at);
    else if (subject === "error") this.#changeError(name, spec, at);
  }

  #changeField(written: string, spec: DifferenceSpec, at: Path): void {
    const { reporter } = this.#context;
    const where = [...at, "field"];
    const [owner = "", ...names] = written.split(".");
    if (names.length === 0) return reporter.report(where, "invalid_value", "Write RESOURCE.FIELD.");
    if (this.#context.builtIn.get(owner)?.facts.holds === "events")
      return reporter.report(where, "misplaced_key", "An event has the shape of events.body.");
    const resource = findResource(this.#context, owner, where);
    if (resource === undefined) return undefined;
    const newer = this.#records.get(owner) ?? { fields: membersOf(resource), steps: [] };
    // A field keeps its type through renames, which finds it again among the current ones.
    const isSupplied = (field: Field): boolean => {
      const current = [...resource.fields.values()].find(({ type }) => type === field.type) ?? field;
      return creatorOf(resource)?.set.has(current.name) !== false;
    };
    this.#records.set(
      owner,
      applyToShape(this.#context, spec, at, newer, { owner, names, at: where, isSupplied }),
    );
    for (const operation of resource.operations.values()) this.#checkBody(operation, at);
    return undefined;
  }

  /** An operation's id, and the names that follow it. */
  #split(written: string): [id: string, names: string[]] {
    const steps = written.split(".");
    // An action of the service may have the name of a resource.
    const { operations } = this.#context;
    const length = operations.has(steps[0] ?? "") && !operations.has(steps.slice(0, 2).join(".")) ? 1 : 2;
    return [steps.slice(0, length).join("."), steps.slice(length)];
  }

  #changeResult(written: string, spec: DifferenceSpec, at: Path): void {
    const { reporter } = this.#context;
    const where = [...at, "result"];
    const [owner, members] = this.#split(written);
    const operation = findOperation(this.#context, owner, where);
    if (operation === undefined) return undefined;
    const { returns } = operation;
    if (returns === undefined) return reporter.report(where, "unsuitable", `${owner} has no "returns".`);
    if (returns.embed === true)
      return reporter.report(where, "unsuitable", `${owner} returns records, which differ by "field".`);
    const ofMember = (["named", "at", "absent", "removed", "value"] as const).find((key) => key in spec);
    if (members.length === 0 && ofMember !== undefined)
      return reporter.report(
        [...at, ofMember],
        "misplaced_key",
        `"${ofMember}" needs a member of the result.`,
        { onKey: true },
      );
    const newer = this.#results.get(owner) ?? { fields: new Map([[RESULT, returns]]), steps: [] };
    const target = { owner, names: [RESULT, ...members], at: where, isSupplied: (): boolean => true };
    const within = { ...spec, at: spec.at && `${RESULT}.${spec.at}` };
    return void this.#results.set(owner, applyToShape(this.#context, within, at, newer, target));
  }

  #changeInput(written: string, spec: DifferenceSpec, at: Path): void {
    const where = [...at, "input"];
    const [id, names] = this.#split(written);
    if (names.length === 0)
      return this.#context.reporter.report(where, "invalid_value", "Write RESOURCE.OPERATION.FIELD.");
    const operation = findOperation(this.#context, id, where);
    if (operation === undefined) return undefined;
    const newer = this.#inputs.get(operation.id) ?? { fields: operation.input, steps: [] };
    const target = { owner: operation.id, names, at: where, isSupplied: (): boolean => false };
    this.#inputs.set(operation.id, applyToShape(this.#context, spec, at, newer, target));
    return this.#checkBody(operation, at);
  }

  /** The record's fields and the operation's input share one body, so they may never share a name. */
  #checkBody(operation: Operation, at: Path): void {
    if (!takesFields(operation)) return;
    const namesOf = (shape: Shape | undefined, current: Iterable<string>): string[] => [
      ...current,
      ...(shape?.fields.keys() ?? []),
      ...(shape?.steps.map(({ within, path }) => within[0] ?? path[0] ?? "") ?? []),
    ];
    const fields = membersOf(mustGet(this.#context.resources, operation.resource));
    const own = namesOf(this.#records.get(operation.resource), fields.keys());
    const shared = namesOf(this.#inputs.get(operation.id), operation.input.keys()).find(
      (name) => own.includes(name) && !(fields.has(name) && operation.input.has(name)),
    );
    if (shared === undefined || this.#context.reporter.failed) return;
    this.#context.reporter.report(
      at,
      "conflict",
      `"${shared}" would be both a field and an input of ${operation.id}.`,
    );
  }

  #changeRoute(written: string, spec: DifferenceSpec, at: Path): void {
    const { reporter } = this.#context;
    const { base } = this.#parts.endpoints;
    const read = (text: string): Pick<Route, "method" | "path"> | undefined => {
      const [, method, path] = /^([A-Z]+) +(\/(?:[^\s?#{}]|\{[^\s{}/]+\})*)$/.exec(text) ?? [];
      return method === undefined ? undefined : { method, path: (base + path).replace(/(?<=.)\/$/, "") };
    };
    const wanted = read(written);
    const entries = this.#routes.filter((other) => wanted && patternOf(other) === patternOf(wanted));
    const [route] = entries;
    if (route === undefined) {
      const known = this.#routes.map(({ method, path }) => `${method} ${path.slice(base.length) || "/"}`);
      return reporter.reportUnknown([...at, "route"], "route", written, known);
    }
    if (spec.named === undefined)
      return void (this.#routes = this.#routes.filter((other) => !entries.includes(other)));
    const where = [...at, "named"];
    const older = read(spec.named);
    if (older === undefined)
      return reporter.report(where, "invalid_value", "A route is a method and a path, such as GET /things.");
    const [needed, given] = [parametersOf(route.path), parametersOf(older.path)];
    if (needed.length !== given.length)
      return reporter.report(
        where,
        "conflict",
        `This route needs the path parameters: ${needed.join(", ") || "none"}.`,
      );
    // Parameters go by their names where those are the same, else by their places.
    const byName = needed.every((parameter) => given.includes(parameter));
    const path = byName ? older.path : older.path.replace(PARAMETER, () => needed.shift() ?? "");
    // Credentials are checked against the route before the version is known.
    const twins = this.#everRouted.get(patternOf(older));
    const twin = twins?.[0];
    if (twin !== undefined && (twin.place !== route.place || twin.operation !== route.operation)) {
      return reporter.report(where, "duplicate", `${spec.named} leads to ${twin.operation.id} already.`, {
        hint: "A method and path stand for the same route in every version.",
      });
    }
    const renamed = twins ?? entries.map((entry) => ({ ...entry, method: older.method, path }));
    this.#everRouted.set(patternOf(older), renamed);
    return void (this.#routes = this.#routes.map((other) => renamed[entries.indexOf(other)] ?? other));
  }

  #changeEvent(name: string, { named }: DifferenceSpec, at: Path): void {
    const { reporter } = this.#context;
    const { types } = this.#parts.events;
    const known = [...types.keys()].filter((type) => this.#events.get(type) !== null);
    const shown = known.map((type) => this.#events.get(type) ?? type);
    const type = known[shown.indexOf(name)];
    if (type === undefined) return reporter.reportUnknown([...at, "event"], "event type", name, shown);
    if (named !== undefined && named !== type) {
      if (!/^[\w.:/-]{1,100}$/.test(named))
        return reporter.report(
          [...at, "named"],
          "invalid_value",
          "An event type is letters, digits and the signs _ . : / -.",
        );
      if (types.has(named) || (this.formerEvents.get(named) ?? type) !== type) {
        return reporter.report(
          [...at, "named"],
          "duplicate",
          `"${named}" is, or was, the name of another event type.`,
          {
            hint: "Stored events and subscriptions could not tell the two apart.",
          },
        );
      }
      this.formerEvents.set(named, type);
    }
    return void this.#events.set(type, named ?? null);
  }

  #changeError(name: string, { named, shownAs, status }: DifferenceSpec, at: Path): void {
    const { reporter } = this.#context;
    const all = [...this.#parts.errors.codes].map(
      ([key, error]) => [key, this.#errors.get(key) ?? error] as const,
    );
    const names = new Set(all.map(([, error]) => error.name));
    const find = (wanted: string, key: string): ErrorCode | undefined =>
      all.find(([, error]) => error.name === wanted)?.[1] ??
      reporter.reportUnknown([...at, key], "error", wanted, names);
    const error = find(name, "error");
    const other = typeof shownAs === "string" ? find(shownAs, "shownAs") : error;
    if (error === undefined || other === undefined) return;
    if (other !== error && (named ?? status) !== undefined)
      reporter.report([...at, "shownAs"], "conflict", '"shownAs" cannot go with "named" or "status".', {
        onKey: true,
      });
    if (named !== undefined && named !== name && names.has(named))
      reporter.report([...at, "named"], "duplicate", `There is an error "${named}" already.`, {
        hint: 'Use "shownAs".',
      });
    const renamed = named && { name: named, code: { kind: "literal", value: named } as const };
    const older = { ...other, status: status ?? other.status, ...renamed };
    for (const [key, each] of all) if (each.name === name) this.#errors.set(key, older);
  }

  /** Adds the steps for the fields that hold event types. Call it once the whole history is known. */
  withEventFields(seen: Seen): Seen {
    if (this.formerEvents.size === 0 && seen.events.size === 0) return seen;
    const { types, webhooks } = this.#parts.events;
    const kept = [...types.keys()].filter((type) => seen.events.get(type) !== null);
    const up = new Map(kept.map((type) => [seen.events.get(type) ?? type, type]));
    const stored = [...[...types.keys()].map((type) => [type, type] as const), ...this.formerEvents];
    const down = new Map(stored.map(([name, type]) => [name, seen.events.get(type) ?? type]));
    const records = new Map(seen.records);
    const subscriptions: { readonly resource?: string; readonly types?: string } = {
      ...webhooks.subscriptions,
    };
    const holders = [
      [EVENT_RESOURCE, "type"],
      [subscriptions.resource, subscriptions.types],
    ];
    for (const [owner = "", written = ""] of holders) {
      const resource = this.#context.resources.get(owner);
      const current = resource === undefined ? new Map<string, Field>() : membersOf(resource);
      const names = written.split(".");
      const found = locate(current, names);
      if (typeof found === "number" || found.field === undefined) continue;
      const inner = innermost(found.field.type);
      const listed = inner.kind === "string" ? inner.enum : undefined;
      const others = listed?.filter((value) => !types.has(value)).map((value) => [value, value] as const);
      const accepted = new Map([...(others ?? []), ...up]);
      const { fields, steps } = records.get(owner) ?? { fields: current, steps: [] };
      const path =
        names.length > 1
          ? names
          : [...fields.values()].flatMap(({ name, type }) => (type === found.field?.type ? [name] : []));
      const shown = locate(fields, path);
      const field = typeof shown === "number" || listed === undefined ? undefined : shown.field;
      const type = withInnermost(found.field.type, { kind: "string", enum: [...accepted.keys()] });
      records.set(owner, {
        fields: field === undefined ? fields : replace(fields, path, [{ ...field, type }]),
        steps: [
          { ...found.spot, kind: "values", down, up: accepted, open: !listed, readOnly: false },
          ...steps,
        ],
      });
    }
    return { ...seen, records };
  }

  /** Lets stored subscriptions keep the names that they were made with. Requests still cannot use them. */
  allowFormerEvents(): void {
    const { resource = "", types = "" } = { ...this.#parts.events.webhooks.subscriptions };
    const fields = this.#context.resources.get(resource)?.fields;
    const found = fields && locate(fields, types.split("."));
    const field = typeof found === "object" ? found.field : undefined;
    const inner = field && innermost(field.type);
    if (!fields || !field || inner?.kind !== "string" || !inner.enum || this.formerEvents.size === 0) return;
    const type = withInnermost(field.type, { ...inner, enum: [...inner.enum, ...this.formerEvents.keys()] });
    for (const [name, wider] of replace(fields, types.split("."), [{ ...field, type }]))
      fields.set(name, wider);
  }
}
