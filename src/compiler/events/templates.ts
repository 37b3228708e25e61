// What an event's templates see, and what they read.
import { namesRead } from "../../core/expression/reads.js";
import type { EventShape, Related } from "../../core/model/events.js";
import type { Json, Path } from "../../core/model/json.js";
import { refTo, type Operation, type Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  arrayOf,
  expressionsOf,
  expressionsOfMessage,
  INTEGER,
  isSecret,
  objectOf,
  STRING,
  TIMESTAMP,
  type Expression,
  type Field,
  type Scope,
  type ValueType,
} from "../../core/model/value.js";
import { elementOf, itemOf } from "../../core/model/walk.js";
import type { Context } from "../language/context.js";
import type { EventsSpec, EventTypeSpec } from "./schema.js";
import { MESSAGE_SCOPE } from "../language/recipes.js";
import { callerScope, operationScope } from "../language/scopes.js";
import { compileExpression, compileHeaders, compileTemplate, mentionsAny } from "../language/templates.js";
import { given } from "../language/words.js";

const EVENT = objectOf({
  id: STRING,
  type: STRING,
  timestamp: TIMESTAMP,
  resource: STRING,
  operation: STRING,
  actor: STRING,
  "request_id?": STRING,
});

const DELIVERY = objectOf({ id: STRING, destination: STRING, attempt: INTEGER });

const REQUEST_SCOPE: Scope = { ...MESSAGE_SCOPE, sent_at: TIMESTAMP, delivery: DELIVERY };

const SIGNATURE_SCOPE: Scope = { signature: STRING, signatures: arrayOf(STRING), secret: STRING };

const DEEPEST_RELATION = 3;

/** `vars` for one type: its own are set, and those of the other types are not. */
export function varsType(own: readonly string[], all: readonly string[]): ValueType {
  return objectOf(Object.fromEntries(all.map((name) => [own.includes(name) ? name : `${name}?`, ANY_JSON])));
}

/** Whether one's values can be read as the other's. An object's members must be the very same. */
function isAlike(one: ValueType, other: ValueType): boolean {
  const [first, second] = [elementOf(one), elementOf(other)];
  if (one.kind !== other.kind) return false;
  return first && second ? isAlike(first, second) : one.kind !== "object" || one === other;
}

/** What any of the operations takes, but for secrets. A member is sure to be set only if it is so in all. */
function inputType(context: Context, resource: Resource, operations: readonly Operation[]): ValueType {
  const each = operations.map((operation) => {
    const { input } = operationScope(context, resource, operation);
    // What the flows of accounts are sent does not reach their changes.
    const fields = input?.kind === "object" && operation.flow !== true ? [...input.fields.values()] : [];
    return fields.filter(
      (field) => !isSecret(operation.input.get(field.name) ?? resource.fields.get(field.name) ?? field),
    );
  });
  const all = each.flat();
  const merged = all.map((field): [string, Field] => {
    const twins = all.filter(({ name }) => name === field.name);
    const required = twins.length === each.length && twins.every((twin) => twin.required);
    const type = twins.every((twin) => isAlike(twin.type, field.type)) ? field.type : ANY_JSON;
    return [field.name, { name: field.name, role: "data", type, required }];
  });
  return { kind: "object", fields: new Map(merged) };
}

/** What expressions see in the commit in which one of `operations` emits the event. */
export function commitScope(context: Context, resource: Resource, operations: readonly Operation[]): Scope {
  const self = refTo(resource);
  const circumstances = { input: inputType(context, resource, operations), cause: STRING };
  return {
    ...callerScope(context),
    ...circumstances,
    event: EVENT,
    self,
    before: self,
    changed: arrayOf(STRING),
  };
}

export function expressionsOfShape(shape: Omit<EventShape, "reads">): Expression[] {
  return [
    ...expressionsOfMessage(shape),
    ...expressionsOf(shape.sent),
    ...(shape.signed ? [shape.signed] : []),
  ];
}

/** Whether a template reads what each type and resource has its own of. */
export function isSpecific(written: Json | undefined): boolean {
  return mentionsAny(written, ["self", "vars", "records"]);
}

function compileRecords(
  context: Context,
  written: Readonly<Record<string, string>>,
  at: Path,
  self: ValueType,
): Map<string, Expression> {
  const records = new Map<string, Expression>();
  for (const [name, text] of Object.entries(written)) {
    const expression = compileExpression(context, text, [...at, name], { scope: { self }, public: true });
    if (expression === undefined) continue;
    const { type } = expression;
    if (itemOf(type).kind === "ref") records.set(name, expression);
    else context.reporter.report([...at, name], "wrong_type", "This must give a ref or a list of refs.");
  }
  return records;
}

/** Compiles the templates of each type and resource. One that reads none of `self`, `vars` and `records` is compiled once. */
export class Shapes {
  readonly #context: Context;
  readonly #spec: EventsSpec;
  /** Whether any record's wire form depends on the address that it is served at. */
  readonly #needsOrigin: boolean;
  readonly #shared = new Map<string, unknown>();

  constructor(context: Context, spec: EventsSpec) {
    this.#context = context;
    this.#spec = spec;
    this.#needsOrigin = [...context.resources.values()]
      .flatMap(listWireExpressions)
      .some(({ variables }) => "request" in variables);
  }

  compile(own: Partial<EventTypeSpec>, at: Path, self: ValueType, vars: ValueType): EventShape {
    const context = this.#context;
    const { headers, signature, body: envelope } = given(this.#spec.webhooks);
    const { caller = ANY_JSON } = callerScope(context);
    const shown = { event: EVENT, record: ANY_JSON, previous: { kind: "map", values: ANY_JSON } as const };
    const records = objectOf(
      Object.fromEntries(Object.keys(own.records ?? {}).map((name) => [name, ANY_JSON])),
    );
    const scope: Scope = { ...shown, self, caller, vars, records, version: STRING };
    const site = { scope, public: true };
    const sending = { scope: { ...scope, ...REQUEST_SCOPE }, public: true };
    const signing = { scope: { ...sending.scope, ...SIGNATURE_SCOPE } };
    const common = given(this.#spec.body);
    const body =
      own.body === undefined
        ? this.#once("body", common, () => compileTemplate(context, common, ["events", "body"], site))
        : compileTemplate(context, own.body, [...at, "body"], site);
    const wrapping = { scope: { ...scope, delivery: DELIVERY, events: arrayOf(ANY_JSON) }, public: true };
    const sent = this.#once("sent", envelope, () =>
      envelope === undefined
        ? undefined
        : compileTemplate(context, envelope, ["events", "webhooks", "body"], wrapping),
    );
    const base = this.#once("headers", headers, () =>
      compileHeaders(context, headers, ["events", "webhooks", "headers"], signing),
    );
    const text = typeof signature === "object" ? signature.text : undefined;
    const signed = this.#once("text", text, () =>
      text === undefined
        ? undefined
        : compileExpression(context, text, ["events", "webhooks", "signature", "text"], sending, STRING),
    );
    const added = compileHeaders(context, own.headers, [...at, "headers"], signing);
    const shape = {
      body,
      sent,
      headers: new Map([...base, ...added]),
      signed,
      records: own.records && compileRecords(context, own.records, [...at, "records"], self),
    };
    const reads = new Set(expressionsOfShape(shape).flatMap(({ variables }) => Object.keys(variables)));
    return { ...shape, reads: this.#needsOrigin ? reads.add("request") : reads };
  }

  #once<T>(key: string, written: Json | undefined, compile: () => T): T {
    if (isSpecific(written)) return compile();
    if (!this.#shared.has(key)) this.#shared.set(key, compile());
    return this.#shared.get(key) as T;
  }
}

/** The expressions that put a record in wire form. */
function listWireExpressions({ computed, shape }: Resource): Expression[] {
  return [...[...computed.values()].map((field) => field.computed), shape].flatMap(expressionsOf);
}

/** The records that a shape may reach from `self`. It goes by the members' names alone, so it errs towards more. */
export function findRelated(context: Context, resource: Resource, shape: EventShape): Related {
  // A ref in `records` is followed although it ends its path.
  const whole = namesRead([...(shape.records?.values() ?? [])]);
  const from = (owner: Resource, outer: readonly Expression[], depth: number): Related => {
    const expressions = [...outer, ...listWireExpressions(owner)].filter(
      ({ variables }) => "self" in variables,
    );
    const names = namesRead(expressions);
    const related = new Map<string, Related>();
    for (const field of depth > 0 ? owner.fields.values() : []) {
      const { name, type, embed } = field;
      const ref = itemOf(type);
      const target = ref.kind === "ref" ? context.resources.get(ref.to) : undefined;
      if (target === undefined || isSecret(field)) continue;
      // A ref that ends its path gives only the id, which the record holds. The items of a list go by other names.
      const followed = ref === type ? names.get(name)?.entered === true : names.has(name);
      if (followed || whole.has(name) || embed === true)
        related.set(name, from(target, expressions, depth - 1));
    }
    return related;
  };
  return from(resource, expressionsOfShape(shape), DEEPEST_RELATION);
}
