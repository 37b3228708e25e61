// What an event's templates see, and what they read.
import type { EventShape, Related } from "../model/events.js";
import type { Json, Path } from "../model/json.js";
import { refTo, type Resource } from "../model/resource.js";
import {
  ANY_JSON,
  arrayOf,
  INTEGER,
  isSecret,
  objectOf,
  STRING,
  TIMESTAMP,
  type Expression,
  type Scope,
  type Template,
  type ValueType,
} from "../model/value.js";
import type { Context } from "./context.js";
import type { EventsSpec, EventTypeSpec } from "./event-schema.js";
import { callerScope } from "./scopes.js";
import { compileExpression, compileHeaders, compileTemplate } from "./templates.js";
import { given } from "./words.js";

const EVENT = objectOf({
  id: STRING,
  type: STRING,
  timestamp: TIMESTAMP,
  resource: STRING,
  operation: STRING,
  actor: STRING,
  "request_id?": STRING,
});

const REQUEST_SCOPE: Scope = {
  body: STRING,
  form: arrayOf(objectOf({ name: STRING, value: STRING })),
  url: STRING,
  sent_at: TIMESTAMP,
  delivery: objectOf({ id: STRING, destination: STRING, attempt: INTEGER }),
};

const SIGNATURE_SCOPE: Scope = { signature: STRING, signatures: arrayOf(STRING), secret: STRING };

const DEEPEST_RELATION = 3;

/** `vars` for one type: its own are set, and those of the other types are not. */
export function varsType(own: readonly string[], all: readonly string[]): ValueType {
  return objectOf(Object.fromEntries(all.map((name) => [own.includes(name) ? name : `${name}?`, ANY_JSON])));
}

/** What expressions see in the commit that emits the event. */
export function commitScope(context: Context, resource: Resource): Scope {
  const self = refTo(resource);
  return { ...callerScope(context), event: EVENT, self, before: self, changed: arrayOf(STRING) };
}

function listExpressions(template: Template): Expression[] {
  if (template.kind === "literal") return [];
  if (template.kind === "expression") return [template.expression];
  return [...(template.kind === "list" ? template.items : template.entries.values())].flatMap(
    listExpressions,
  );
}

function expressionsOf({ body, headers, signed }: Omit<EventShape, "reads">): Expression[] {
  return [...[body, ...headers.values()].flatMap(listExpressions), ...(signed ? [signed] : [])];
}

/** Compiles the templates of each type and resource. One that reads neither `self` nor `vars` is compiled once. */
export class Shapes {
  readonly #context: Context;
  readonly #spec: EventsSpec;
  readonly #shared = new Map<string, unknown>();

  constructor(context: Context, spec: EventsSpec) {
    this.#context = context;
    this.#spec = spec;
  }

  compile(own: Partial<EventTypeSpec>, at: Path, self: ValueType, vars: ValueType): EventShape {
    const context = this.#context;
    const { headers, signature } = given(this.#spec.webhooks);
    const { caller = ANY_JSON } = callerScope(context);
    const shown = { event: EVENT, record: ANY_JSON, previous: { kind: "map", values: ANY_JSON } as const };
    const scope: Scope = { ...shown, self, caller, vars, version: STRING };
    const site = { scope, public: true };
    const sending = { scope: { ...scope, ...REQUEST_SCOPE }, public: true };
    const signing = { scope: { ...sending.scope, ...SIGNATURE_SCOPE } };
    const common = given(this.#spec.body);
    const body =
      own.body === undefined
        ? this.#once("body", common, () => compileTemplate(context, common, ["events", "body"], site))
        : compileTemplate(context, own.body, [...at, "body"], site);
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
    const shape = { body, headers: new Map([...base, ...added]), signed };
    return {
      ...shape,
      reads: new Set(expressionsOf(shape).flatMap(({ variables }) => Object.keys(variables))),
    };
  }

  #once<T>(key: string, written: Json | undefined, compile: () => T): T {
    if (/\b(self|vars)\b/.test(JSON.stringify(written ?? null))) return compile();
    if (!this.#shared.has(key)) this.#shared.set(key, compile());
    return this.#shared.get(key) as T;
  }
}

/** The records that a shape may reach from `self`. It goes by the names in the source, so it can only err towards more. */
export function findRelated(context: Context, resource: Resource, shape: EventShape): Related {
  const reading = expressionsOf(shape).filter(({ variables }) => "self" in variables);
  const source = reading.map((expression) => expression.source).join(" ");
  const words = new Set(source.match(/[\p{L}\p{N}_]+/gu));
  const from = (owner: Resource, depth: number): Related =>
    new Map(
      [...owner.fields.values()].flatMap((field) => {
        const ref = field.type.kind === "array" ? field.type.items : field.type;
        const target = ref.kind === "ref" ? context.resources.get(ref.to) : undefined;
        if (target === undefined || depth === 0 || isSecret(field) || !words.has(field.name)) return [];
        const kept = [...target.fields.values()].filter(
          (member) => member.role === "id" || (words.has(member.name) && !isSecret(member)),
        );
        const fields = kept.map(({ name }) => name);
        return fields.length > 1 ? [[field.name, { fields, related: from(target, depth - 1) }] as const] : [];
      }),
    );
  return from(resource, DEEPEST_RELATION);
}
