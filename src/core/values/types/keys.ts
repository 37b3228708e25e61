// The keys that a field type takes in a spec, and those that several types share.
import { z } from "zod";
import type { DiagnosticCode } from "../../model/diagnostic-codes.js";
import type { Json, Path } from "../../model/json.js";
import type { Fields, RefType, ValueType } from "../../model/value.js";

/** The compiler's schemas, for keys that nest. */
export interface Nesting {
  readonly mapping: (shape: z.ZodRawShape) => z.ZodType;
  readonly field: z.ZodType;
  readonly fields: z.ZodType;
}

/** Types that have a key of one name share one definition of it. */
export interface Key {
  readonly schema: z.ZodType | ((nesting: Nesting) => z.ZodType);
  /** What an editor says of it. */
  readonly about: string;
  /** Present if the type cannot do without it: an example. */
  readonly needed?: string;
  /** It limits values by a number from below or above, or just by being there. `diff` and migrations go by this. */
  readonly limit?: "floor" | "ceiling" | "test";
  /** The floor that holds where it is left out. */
  readonly implied?: number;
  /** The ceiling that this floor must not pass. */
  readonly atMost?: string;
  /** Whether a test takes all that an earlier one did. By default, only the same test does. */
  admits?(earlier: Json, later: Json): boolean;
  /** Present if it changes how values are written and stored: what a change means to clients. */
  reform?(earlier: Json, later: Json): Reform;
  /** In a few words, with `%` for its value. */
  readonly brief?: string;
}

export type Keys<Spec> = { readonly [Name in keyof Spec]-?: Key };

export interface Reform {
  /** Present if some requests that passed no longer do: which. */
  readonly refused?: string;
  readonly shown: string;
  /** Expressions that keep the earlier form for an older API version. */
  readonly down: string;
  readonly up: string;
}

/** The compiler, at one field. Paths start at that field. */
export interface Compiling {
  readonly report: (at: Path, code: DiagnosticCode, message: string, hint?: string) => undefined;
  readonly reportIdle: (key: string, why: string) => undefined;
  /** A value exactly as it was typed, such as `1.10`. */
  readonly textOf: (key: string) => string | undefined;
  /** The type that is written under `key`. */
  readonly typeAt: (key: string) => ValueType;
  /** The same for a type whose values are kept as they were sent, perhaps one of a list. */
  readonly plainAt: (key: string, index?: number) => ValueType;
  readonly fieldsAt: (key: string) => Fields;
  /** A ref to the resource that is named under `key`. */
  readonly refAt: (key: string) => RefType | undefined;
}

/** Keys as the members of a mapping. */
export function toShape(keys: Iterable<readonly [string, Key]>, nesting: Nesting): z.ZodRawShape {
  return Object.fromEntries(
    Array.from(keys, ([name, { schema, about }]) => [
      name,
      (typeof schema === "function" ? schema(nesting) : schema).optional().describe(about),
    ]),
  );
}

const size = z.int().min(0);

export function fewest(atMost: string, about: string, brief?: string): Key {
  return { schema: size, about, brief, limit: "floor", implied: 0, atMost };
}

export function most(about: string, brief?: string): Key {
  return { schema: size, about, brief, limit: "ceiling" };
}

export interface ChoiceSpec {
  readonly enum?: readonly Json[];
  readonly const?: Json;
}

export const CHOICE_KEYS: Keys<ChoiceSpec> = {
  enum: { schema: z.array(z.unknown()).min(1), about: "The only values allowed." },
  const: { schema: z.unknown(), about: "The only value allowed." },
};

/** `hint` is for a choice that does not fit. */
export function compileChoices<V extends Json>(
  spec: ChoiceSpec,
  compiling: Compiling,
  kind: string,
  fits: (value: Json) => value is V,
  hint?: string,
): V[] | undefined {
  if (spec.const !== undefined && spec.enum !== undefined) compiling.reportIdle("enum", 'beside "const"');
  return (spec.const === undefined ? spec.enum : [spec.const])?.filter((value, index): value is V => {
    if (fits(value)) return true;
    compiling.report(
      spec.const === undefined ? ["enum", index] : ["const"],
      "wrong_type",
      `This value is not of the type ${kind}.`,
      value === null ? "A field that is not required may be unset already." : hint,
    );
    return false;
  });
}

export const VALUES_KEY: Key = {
  schema: ({ field }) => field,
  about: "The type of a map's values, or of the members that an object keeps without declaring them.",
};
