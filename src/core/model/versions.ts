import type { Route } from "./endpoints.js";
import type { ErrorCode } from "./errors.js";
import type { Expression, Fields, Template, TimeFormat, Value, ValueType } from "./value.js";

/** The path parameter that names a version. */
export const VERSION_PARAMETER = "version";

export interface Versions {
  /** Whether the spec declares versions at all. */
  readonly declared: boolean;
  /** Absent where no header names a version. */
  readonly header?: string;
  /** A request must name its version. */
  readonly required: boolean;
  /** What a request gets for a name that is not in `all`. */
  readonly unknown: "refuse" | "default" | "current" | "nearest";
  readonly current: Version;
  readonly default: Version;
  /** Newest first, the current one included. */
  readonly all: ReadonlyMap<string, Version>;
  /** From each name that an event type had, and that stored data may hold, to its current one. */
  readonly formerEvents: ReadonlyMap<string, string>;
}

/** One version, with the differences of all newer ones applied. */
export interface Version {
  /** Empty where the service has one version. */
  readonly name: string;
  /** Unix milliseconds. */
  readonly deprecated?: number;
  readonly sunset?: number;
  /** The records that differ from the current ones, by resource. */
  readonly records: ReadonlyMap<string, Shape>;
  /** The inputs that differ, by operation id. */
  readonly inputs: ReadonlyMap<string, Shape>;
  /** The results that differ, by operation id. Each is the one field of its shape, named `RESULT`. */
  readonly results: ReadonlyMap<string, Shape>;
  /** Absent where they are the current ones. */
  readonly routes?: readonly Route[];
  /** The event types that differ, by current name: this version's name, or null if it lacks the type. */
  readonly events: ReadonlyMap<string, string | null>;
  /** The errors that differ, by current name. */
  readonly errors: ReadonlyMap<string, ErrorCode>;
}

/** The name of the field that an action returns. */
export const RESULT = "returns";

export interface Shape {
  readonly fields: Fields;
  /** From the current shape to this one, in order. */
  readonly steps: readonly Step[];
}

/** In a step's `within`, every item of an array or value of a map. No field can have this name. */
export const EACH = "*";

/** Where a step works. Both paths are in the names of the shape just before it. */
export interface Spot {
  /** To the objects that it works on: empty for the record, else ending in `EACH`. */
  readonly within: readonly string[];
  /** From such an object to the field, through objects only. */
  readonly path: readonly string[];
  /** `within` passes through an array, whose items a merge patch sends whole. */
  readonly inArray: boolean;
}

/** One change from a newer shape to an older one. */
export type Step = Spot &
  (
    | {
        readonly kind: "move";
        readonly to: readonly string[];
        /** If it leaves an object: the members that stay. With none, the older shape lacks the object. */
        readonly stay?: readonly string[];
      }
    /** Only the newer shape has it. `emptied` is an object whose members have all moved out. */
    | { readonly kind: "drop"; readonly emptied: boolean }
    /** Only the older shape has it. */
    | { readonly kind: "extra"; readonly type: ValueType; readonly value?: Template }
    /** An older reply shows `value` while the field is unset. */
    | { readonly kind: "otherwise"; readonly type: ValueType; readonly value: Template }
    /** An older request may leave it out. */
    | { readonly kind: "fill"; readonly type: ValueType; readonly value: Template }
    | {
        readonly kind: "values";
        readonly down: ReadonlyMap<Value, Value>;
        readonly up: ReadonlyMap<Value, Value>;
        /** A value that neither shape lists passes unchanged. */
        readonly open: boolean;
        readonly readOnly: boolean;
      }
    | {
        readonly kind: "convert";
        readonly newer: ValueType;
        readonly older: ValueType;
        /** Where the field has a time format of its own. */
        readonly time: { readonly newer?: TimeFormat; readonly older?: TimeFormat };
        readonly down: Expression;
        /** Absent for a field that requests cannot write. */
        readonly up?: Expression;
        readonly readOnly: boolean;
        /** A valid newer value, to take the place of a refused one. */
        readonly standIn?: Value;
      }
  );

export type StepOf<Kind extends Step["kind"]> = Extract<Step, { kind: Kind }>;

/** What a version calls an event type, given any name that it has had. */
export function eventTypeIn(versions: Versions, version: Version, stored: string): string {
  const type = versions.formerEvents.get(stored) ?? stored;
  return version.events.get(type) ?? type;
}

/** Whether a subscription to `wanted`, made in the version named, is sent an event of the current `type`. */
export function wantsEvent(
  versions: Versions,
  wanted: readonly string[],
  type: string,
  version: string | undefined,
): boolean {
  if ((versions.all.get(version ?? "") ?? versions.default).events.get(type) === null) return false;
  return wanted.some((name) => name === "*" || (versions.formerEvents.get(name) ?? name) === type);
}

/** The numbers that order a name, and the text before them: `v2.10` is `v`, 2 and 10. */
export interface Rank {
  readonly prefix: string;
  readonly numbers: readonly number[];
}

export function rankOf(name: string): Rank | undefined {
  const [, prefix, digits] = /^(\D*)(\d+(?:[._-]\d+)*)/.exec(name) ?? [];
  // A date that ends in its year does not sort by its numbers.
  if (prefix === undefined || digits === undefined || /^\d\d?\D\d\d?\D\d{4}$/.test(digits)) return undefined;
  return { prefix, numbers: digits.split(/\D/).map(Number) };
}

/** Below zero if `a` is older. NaN if the two cannot be compared. */
export function compareRanks(a: Rank | undefined, b: Rank | undefined): number {
  if (a === undefined || b === undefined || a.prefix !== b.prefix) return Number.NaN;
  for (let index = 0; index < Math.max(a.numbers.length, b.numbers.length); index++) {
    const gap = (a.numbers[index] ?? 0) - (b.numbers[index] ?? 0);
    if (gap !== 0) return gap;
  }
  return 0;
}
