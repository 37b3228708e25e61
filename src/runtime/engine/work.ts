import type { Guard } from "../../core/expression/lookup.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Sql } from "../../store/database.js";
import type { Actor, Scene } from "./call.js";
import type { WorkMeter } from "./meter.js";
import type { Records } from "./records.js";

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
export interface Work extends Scene {
  readonly sql: Sql;
  readonly actor: Actor;
  readonly tenant: string;
  /** One moment for the whole of it, on the tenant's clock. */
  readonly now: number;
  readonly records: Records;
  readonly meter: WorkMeter;
  readonly guard: Guard & {
    readonly grants: Grant[];
    /** The resources whose records it has let through in bulk, and whether as a list. */
    readonly broods: (readonly [resource: Resource, listed: boolean])[];
  };
  /** Absent where the networks that webhooks may reach are not known, as in a command. */
  readonly addresses?: AddressGuard;
  /** In order. They become events when the transaction ends. */
  readonly changes: Change[];
}
