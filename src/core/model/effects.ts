// Every kind of effect, and what can be told of one without running it.
import { expressionsOf, type Expression, type Templates } from "./value.js";

interface AnyEffect {
  readonly when?: Expression;
  readonly place: string;
  /** What later expressions call its record, among `effects`. */
  readonly as?: string;
}

/** What an effect hands to the operation that it runs. */
export interface EffectCall {
  /** The operation's id. */
  readonly operation: string;
  readonly set: Templates;
  readonly input: Templates;
}

export interface CreateEffect extends AnyEffect, EffectCall {
  readonly kind: "create";
  /** A list, with one record to make for each item. */
  readonly each?: Expression;
  /** Entries of `set` that identify a record. If there is one with these values, none is made. */
  readonly key?: readonly string[];
}

export interface ChangeEffect extends AnyEffect, EffectCall {
  readonly kind: "update" | "transition" | "action" | "delete";
  /** The record, or list of records, to change. An action of the service has none. */
  readonly target?: Expression;
}

export type Effect = CreateEffect | ChangeEffect;

export type EffectKind = Effect["kind"];

/** The effects that may have this kind. */
export type EffectOf<Kind extends EffectKind, One = Effect> = One extends { kind: infer Own }
  ? Kind extends Own
    ? One
    : never
  : never;

/** How a document writes a name and an expression. */
interface Wording {
  readonly code: (name: string) => string;
  readonly rule: (expression: Expression) => string;
}

export interface EffectOutline {
  /** The ids of the operations that it may run. */
  readonly runs: readonly string[];
  /** The errors that it may give, besides those of the operations. */
  readonly errors: readonly string[];
  /** All that it evaluates, but for `when`. */
  readonly expressions: readonly Expression[];
  /** What it does, in words that follow "Also". */
  readonly say: (wording: Wording) => string;
}

function expressionsIn({ set, input }: EffectCall): Expression[] {
  return [...set.values(), ...input.values()].flatMap(expressionsOf);
}

function outlineCreate(effect: CreateEffect): EffectOutline {
  const { operation, each, key } = effect;
  return {
    runs: [operation],
    errors: [],
    expressions: [...(each ? [each] : []), ...expressionsIn(effect)],
    say: ({ code, rule }) =>
      `runs ${code(operation)}${each ? ` for each of ${rule(each)}` : ""}${key ? `, unless there is one with that ${key.map(code).join(" and ")}` : ""}`,
  };
}

function outlineChange(effect: ChangeEffect): EffectOutline {
  const { operation, target } = effect;
  return {
    runs: [operation],
    errors: target ? ["not_found"] : [],
    expressions: [...(target ? [target] : []), ...expressionsIn(effect)],
    say: ({ code, rule }) => `runs ${code(operation)}${target ? ` on ${rule(target)}` : ""}`,
  };
}

const OUTLINES: { readonly [Kind in EffectKind]: (effect: EffectOf<Kind>) => EffectOutline } = {
  create: outlineCreate,
  update: outlineChange,
  transition: outlineChange,
  action: outlineChange,
  delete: outlineChange,
};

export function outlineEffect<Kind extends EffectKind>(
  effect: EffectOf<Kind> & { kind: Kind },
): EffectOutline {
  return OUTLINES[effect.kind](effect);
}
