// An operation as a use of stored records.
import type { Json } from "../../core/model/json.js";
import type { Located } from "./envelopes.js";
import type { Content, Operation, Parameter } from "./operations.js";
import type { Place } from "./places.js";
import { isRecord, type Shape } from "./shape.js";

/** `put` makes the record that its path names, or replaces it. */
export type Verb = "create" | "get" | "list" | "update" | "put" | "delete" | "action";

export interface Use {
  readonly operation: Operation;
  readonly place: Place;
  readonly verb: Verb;
  /** Whether its path names one record by its scopes alone. */
  readonly single: boolean;
  /** The key, where it is not in the path. */
  readonly lookup?: { readonly name: string; readonly in: "query" | "body"; readonly shape: Shape };
  readonly status: number;
  readonly content?: Content;
  readonly reply?: Located;
  readonly request?: Content;
  readonly body?: Located;
  readonly formats: readonly string[];
  /** The word that its path adds to that of the record. */
  readonly part?: string;
  /** The member that an action is taken to set, and the value. */
  readonly effect?: readonly [string, Json];
  /** Whether its reply is the bytes of a file. */
  readonly downloads?: boolean;
}

export const upserts = ({ verb }: Use): boolean => verb === "put";
export const makes = (use: Use): boolean => use.verb === "create" || upserts(use);
export const sendsFields = (use: Use): boolean => use.verb === "update" || makes(use);

export function isOnlyListed(uses: readonly Use[]): boolean {
  return (
    uses.every(
      ({ verb, body }) => verb === "list" || verb === "delete" || (verb === "put" && body === undefined),
    ) && uses.some(({ verb }) => verb === "list")
  );
}

const BEST_WITNESS = ["get", "list", "create", "put", "update"];

/** The schema that says best what the records are. */
export function recordOf(uses: readonly Use[]): Shape | undefined {
  return BEST_WITNESS.flatMap((verb) => uses.filter((use) => use.verb === verb && use.part === undefined))
    .map(({ reply }) => reply?.record)
    .find((record) => record !== undefined && isRecord(record));
}

/** Parameters that say how to answer, or who asks, and not what about. */
export const MANNER =
  /version|key($|[^w])|token|auth($|[^o])|login|format|fields|expand|include|embed|lang|locale|pretty|callback/i;

export const queryOf = ({ parameters }: Operation): Parameter[] =>
  parameters.filter((one) => one.in === "query");

/** The query parameters of a write that may be its inputs. */
export const queryInputs = (use: Use): Parameter[] => (sendsFields(use) ? queryOf(use.operation) : []);
