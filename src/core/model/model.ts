import type { Auth } from "./auth.js";
import type { Code } from "./code.js";
import type { Endpoints } from "./endpoints.js";
import type { Errors } from "./errors.js";
import type { Events } from "./events.js";
import type { Limits } from "./limits.js";
import type { Operation, Resource } from "./resource.js";
import type { Settings } from "./settings.js";
import type { NamedType } from "./value.js";
import type { Versions } from "./versions.js";

/** The nine parts, by their key in a spec. */
export const PARTS = {
  service: "What the service does",
  resources: "Resources and their fields",
  states: "States and transitions",
  endpoints: "Endpoints",
  auth: "Authentication",
  events: "Events",
  errors: "Errors",
  limits: "Limits",
  versions: "Versioning",
} as const;

export type Part = keyof typeof PARTS;

/** A checked spec, with the defaults merged in. */
export interface Model {
  readonly file: string;
  /** The parts that the spec wrote; the others are open. */
  readonly declared: ReadonlySet<Part>;
  readonly service: { readonly name: string; readonly summary?: string; readonly description?: string };
  /** The user's own file, where the spec names one. */
  readonly code?: Code;
  /** Absent if the spec declares none. */
  readonly settings?: Settings<Model>;
  readonly types: ReadonlyMap<string, NamedType>;
  /** It has an int64, so its bodies are read and written with all the digits of their integers. */
  readonly exact: boolean;
  readonly resources: ReadonlyMap<string, Resource>;
  /** Every resource's operations and the service's actions, by id. */
  readonly operations: ReadonlyMap<string, Operation>;
  readonly endpoints: Endpoints;
  readonly auth: Auth;
  readonly events: Events;
  readonly errors: Errors;
  readonly limits: Limits;
  readonly versions: Versions;
}

/** Looks up a name that the compiler has checked. */
export function mustGet<T>(map: ReadonlyMap<string, T>, name: string): T {
  const found = map.get(name);
  if (found === undefined) throw new Error(`The model has no "${name}".`);
  return found;
}
