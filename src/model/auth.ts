import type { JsonObject } from "./json.js";
import type { Expression } from "./value.js";

export interface Auth {
  /** `open` is a part that the spec left out, which only a sandbox will run. */
  readonly mode: "open" | "none" | "schemes";
  readonly schemes: readonly Scheme[];
  readonly roles: readonly string[];
  /** The deciding entry of `allow` for each operation id. One that is missing is refused. */
  readonly allow: ReadonlyMap<string, Rule>;
}

export type Rule = boolean | Expression;

export interface ApiKeyScheme {
  readonly type: "apiKey";
  readonly name: string;
  readonly header: string;
  /** The word before the key, such as `Bearer`. */
  readonly scheme?: string;
  readonly prefix: string;
}

export type Scheme = ApiKeyScheme;

export type Caller = {
  readonly id: string;
  readonly tenant: string;
  readonly roles: readonly string[];
  readonly claims: JsonObject;
};

/** The subject that timers run as. It skips `allow`, so no credential may carry it. */
export const SYSTEM = "$system";

/** The tenant of callers who need no credentials. */
export const DEFAULT_TENANT = "default";

export function systemCaller(tenant: string): Caller {
  return { id: SYSTEM, tenant, roles: [], claims: {} };
}
