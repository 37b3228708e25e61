import type { Guard } from "../../core/expression/lookup.js";
import type { Letter } from "../../core/model/accounts.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Sql } from "../../store/database.js";
import type { Actor, Scene } from "./call.js";
import type { Change } from "./change.js";
import type { Erased } from "./erased.js";
import type { WorkMeter } from "./meter.js";
import type { Tries } from "./overdue.js";
import type { Records } from "./records.js";
import type { Totals } from "./totals.js";

export type { Change };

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
  readonly totals: Totals;
  readonly guard: Guard & {
    readonly grants: Grant[];
    /** The resources whose records it has let through in bulk, and whether as a list. */
    readonly broods: (readonly [resource: Resource, listed: boolean])[];
    /** Takes over another's notes. */
    adopt(other: Work["guard"]): void;
  };
  /** Absent where the networks that webhooks may reach are not known, as in a command. */
  readonly addresses?: AddressGuard;
  /** In order. They become events when the transaction ends. */
  readonly changes: Change[];
  /** The records that it has deleted without their families. */
  readonly postponed: {
    readonly resource: Resource;
    readonly record: StoredRecord;
    readonly trashing: boolean;
  }[];
  /** They enter the outbox with the events. */
  readonly letters: Letter[];
  /** By their mentions, the records whose personal values are to leave all copies. The parts of a batch share it. */
  readonly erased: Map<string, Erased>;
  /** The records that an erasure has been through, by `RESOURCE ID`. */
  readonly descended: Set<string>;
  readonly tries: Tries;
}
