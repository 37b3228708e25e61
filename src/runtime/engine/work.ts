import type { Variables } from "../../core/expression/evaluate.js";
import type { Guard } from "../../core/expression/lookup.js";
import type { Caller } from "../../core/model/auth.js";
import type { Refusal } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Sql } from "../../store/database.js";
import type { Records } from "./records.js";

/** Who acts, and in which API version. */
export interface Actor {
  readonly caller: Caller;
  readonly version: string;
  readonly requestId?: string;
  /** Scheme and host that the request came to. */
  readonly origin?: string;
}

/** What one operation did to one record. */
export interface Change {
  readonly operation: Operation;
  readonly resource: Resource;
  /** Absent for a new record. */
  readonly before?: Values;
  /** Absent for a deleted one. */
  readonly after?: Values;
  /** The fields whose values differ, but for the time of the update. */
  readonly changed: readonly string[];
}

/** A record, or one field of it, that a rule let the caller see. */
export type Grant = readonly [resource: string, id: Id, field?: string];

/** One read, or one transaction. */
export interface Work {
  readonly model: Model;
  readonly sql: Sql;
  readonly observe: Observer;
  readonly actor: Actor;
  readonly tenant: string;
  /** One moment for the whole of it, on the tenant's clock. */
  readonly now: number;
  readonly records: Records;
  /** `caller`, `now` and `version`, which every expression sees. */
  readonly variables: Variables;
  /** What the caller may see. */
  readonly guard: Guard & {
    readonly grants: Grant[];
    /** The resources whose records it has let through in bulk, and whether as a list. */
    readonly broods: (readonly [resource: Resource, listed: boolean])[];
  };
  /** Absent where the networks that webhooks may reach are not known, as in a command. */
  readonly addresses?: AddressGuard;
  /** In order. They become events when the transaction ends. */
  readonly changes: Change[];
  /** Set by an operation that is to commit, and yet be answered with this error. */
  failure?: Refusal;
  /** Set where a replacement found no record, and made one. */
  created?: boolean;
}
