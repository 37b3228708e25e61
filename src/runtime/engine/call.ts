// What goes into `Engine.execute` and what comes out. It is data, free of any wire format and of the database.
import type { Variables } from "../../core/expression/evaluate.js";
import type { Guard } from "../../core/expression/lookup.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal, type Violation } from "../../core/model/errors.js";
import type { Uploads } from "../../core/model/files.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import type { Condition, Order, Position, Query } from "../../core/model/query.js";
import { wordOf, type Operation, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Pass, Receipt } from "../../core/model/scheme.js";
import type { Finds } from "../../core/model/operation-kinds.js";
import type { Expression, Id, Value, Values } from "../../core/model/value.js";
import type { ShownRecords } from "../../core/render/record.js";
import { readText } from "../../core/values/read.js";
import type { Cursor, Listing } from "../../core/wire/cursor.js";
import type { StoredTimer } from "../../store/timers.js";
import type { Met } from "./met.js";

/** Who acts, and in which API version. */
export interface Actor {
  readonly caller: Caller;
  readonly version: string;
  readonly requestId?: string;
  /** Scheme and host that the request came to. */
  readonly origin?: string;
  /** When its work stops, on `performance.now()`. */
  readonly deadline?: number;
  readonly pass?: Pass;
  /** For the system: the operator at the console, whom history and events name, and whose bounds it keeps. */
  readonly operator?: Caller;
}

/** Who answers for what an actor does. */
export function authorOf({ operator, caller }: Actor): Caller {
  return operator ?? caller;
}

/** Where a request came from. */
export interface Visit {
  readonly address: string;
  readonly agent?: string;
  /** As they were sent. */
  readonly cookies?: string;
  readonly url: string;
}

/** One that has no time left is removed. */
export interface Cookie {
  readonly name: string;
  readonly value: string;
  readonly sameSite: "lax" | "strict" | "none";
  /** Milliseconds. */
  readonly lasts: number;
}

/** Picks records of one resource by their fields. */
export interface Selection {
  readonly resource: Resource;
  readonly matches: readonly FieldMatch[];
  /** Whether at most one record can match. If not, a call for one record gets the oldest. */
  readonly unique: boolean;
  /** Its operation's. `execute` sets it. */
  readonly finds?: Finds;
  /** A condition on `self`, with the other variables that it reads. */
  readonly condition?: { readonly expression: Expression; readonly variables: Variables };
}

export type FieldMatch =
  /** Without a value, as where the one sent could not be read, nothing matches. */
  | { readonly field: string; readonly value: Value | undefined; readonly parent?: undefined }
  /** The field is a ref to a record that matches, and that the caller can see. */
  | { readonly field: string; readonly parent: Selection; readonly value?: undefined };

/** An id from its text. Nothing if no record of the resource could have it. */
export function readId({ fields, id }: Resource, text: string): Id | undefined {
  return readText(mustGet(fields, id.field).type, text, "rfc3339") as Id | undefined;
}

/** An id that was stored as text. */
export function parseId(resource: Resource, text: string): Id {
  return mustGet(resource.fields, resource.id.field).type.kind === "integer" ? Number(text) : text;
}

export function notFound(resource: Resource, finds?: Finds): Refusal {
  const where = finds === "trashed" ? " in the trash" : "";
  return new Refusal("not_found", `There is no such ${wordOf(resource.name)}${where}.`, {
    resource: resource.name,
  });
}

export function selectById(resource: Resource, id: Value | undefined): Selection {
  return { resource, matches: [{ field: resource.id.field, value: id }], unique: true };
}

export function selectAll(resource: Resource): Selection {
  return { resource, matches: [], unique: false };
}

/** Some revisions, or any at all. The hash of a file stands for those in which the call's `file` has it. */
export type Revisions = readonly (number | string)[] | "*";

/** An idempotency key, with what makes its request this one and no other. */
export interface Repeatable {
  readonly key: string;
  /** `ADDRESS.CONTENT`. */
  readonly fingerprint: string;
  /** For a caller without credentials, what stands in for their name. */
  readonly visitor?: string;
}

/** Where the journals of an action in code and of those that it runs are stored, and for how many milliseconds. */
export interface Shelf {
  /** In place of a caller, among the idempotency records. */
  readonly name: string;
  readonly keep: number;
}

export interface RecordCall {
  readonly output: "record";
  readonly operation: Operation;
  /** Its target. For an operation without one, values that the new record gets, such as its parent. */
  readonly selection: Selection;
  /** In the current version's shape. */
  readonly body?: Json;
  readonly uploads?: Uploads;
  /** The field whose bytes the call is about. An array keeps its files, before those that the body has. */
  readonly file?: string;
  /** What was found wrong with the body on its way here; reported with the rest. */
  readonly violations?: readonly Violation[];
  /**
   * The body is the whole record: a field that it leaves out goes back to its default. Where clients supply
   * ids, a record that is missing is created.
   */
  readonly replace?: boolean;
  /** A `json` value that is sent takes the place of the stored one, with its nulls, and is not merged into it. */
  readonly verbatim?: boolean;
  /** Paths that a replacement leaves as they are stored, such as fields that its version lacks. */
  readonly keep?: readonly (readonly string[])[];
  /** The record must exist, at one of these revisions. */
  readonly revisions?: Revisions;
  /** It must not. */
  readonly excluded?: Revisions;
  /** Needs a renderer with `repeats`. */
  readonly repeatable?: Repeatable;
  /** In its place, for a signed message. Needs a renderer with `acknowledge`. */
  readonly receipt?: Receipt;
  /** For a flow that a request runs. */
  readonly visit?: Visit;
  /** What the operation's expressions see as `caller.id`. Events and history still name the actor. */
  readonly subject?: string;
  /**
   * Names a run of an action in code that no request asked for, as when it has fallen due. It and its operations
   * run at the moment `due`. While it goes on, a call with the same `key` gets `idempotency_in_progress`. If it fails,
   * the next goes on past its commits. Once it has succeeded, the next gets what it was rendered as, which must be JSON.
   */
  readonly occasion?: { readonly key: string; readonly due?: number; readonly shelf: Shelf };
  /** For a batch: runs further calls in its commit, and gives its value. It may run again, and waits on nothing else. */
  readonly parts?: (execute: Execute, input: Values) => Promise<Value>;
}

export interface RecordResult {
  readonly record: StoredRecord;
  readonly created: boolean;
  /** The operation commits, and yet is to be answered with this error. */
  readonly failure?: Refusal;
  /** What an action `returns`. */
  readonly value?: Value;
  /** The operation's declared input, as it was read. */
  readonly input?: Values;
  /** What a flow gives the caller's browser to keep. */
  readonly cookie?: Cookie;
}

/** Where a page starts. */
export type Start =
  | { readonly offset: number }
  | { readonly after: Position }
  | { readonly cursor: Cursor }
  /** Beside a record. `unknown` is the refusal if the caller can see none with this id. */
  | {
      readonly id: Id | undefined;
      readonly backwards: boolean;
      readonly unknown: Pick<Refusal, "code" | "message" | "facts">;
    };

/** The records that a list or a report is about. */
export interface Matching {
  readonly operation: Operation;
  readonly selection: Selection;
  readonly where: Condition;
  /** A further test that may differ from one page to the next, so that a cursor is not held to it. */
  readonly drifting?: Condition;
}

export interface ReportCall extends Matching {
  readonly output: "report";
}

export interface ReportResult {
  /** By the names of its groups and values. */
  readonly rows: readonly Values[];
}

export interface PageCall extends Matching {
  readonly output: "page";
  readonly order: Order;
  readonly limit: number;
  readonly start?: Start;
  /** Whether to count all that match. */
  readonly counted?: boolean;
  /** Its reader goes on from its last record, so it may end early rather than be too large. */
  readonly elastic?: boolean;
}

export interface PageResult {
  readonly records: readonly StoredRecord[];
  /** In the direction of travel: with `query.before`, whether there are earlier records. */
  readonly hasMore: boolean;
  /** The stored size of the records. */
  readonly bytes: number;
  readonly total?: number;
  /** What was asked of the store. */
  readonly query: Query;
  /** What its cursors are held to. */
  readonly listing: Listing;
}

/** For the next stretch of a tenant's events, in the order of their commits. */
export interface StreamCall {
  readonly output: "stream";
  readonly operation: Operation;
  /** For the events of one record: the way to it, or once the stream is open its id. */
  readonly of?: Selection | Id;
  /** A position that a result gave, or an event's id. Without it, the end of the log, or a record's first event. */
  readonly after?: number | string;
  /** As the log has them. Events of other types are passed over, at no cost for their rules. */
  readonly types?: ReadonlySet<string>;
  /** How many to look at. Zero only finds the position. */
  readonly limit: number;
}

export interface StreamResult {
  /** Those that the caller may see. */
  readonly events: readonly Values[];
  /** Where to go on from, and the id of the event there, if it was read. */
  readonly position: number;
  readonly id?: string;
  readonly hasMore: boolean;
  /** For the events of one record: its id, and whether none will follow these. */
  readonly of?: Id;
  readonly isOver?: boolean;
}

/** For a transition that has fallen due. It runs at the moment that it was due. */
export interface TimerCall {
  readonly output: "firing";
  readonly operation: Operation;
  readonly timer: StoredTimer;
  /** The tenant's time. The call itself runs at the timer's. */
  readonly present: number;
}

/** Nothing, where the timer had changed or its record was gone. */
export type Firing =
  | { readonly outcome: "fired" | "skipped" | "lapsed"; readonly reason?: string }
  | undefined;

export interface Calls {
  readonly record: RecordCall;
  readonly page: PageCall;
  readonly report: ReportCall;
  readonly stream: StreamCall;
  readonly firing: TimerCall;
}

export interface Results {
  readonly record: RecordResult;
  readonly page: PageResult;
  readonly report: ReportResult;
  readonly stream: StreamResult;
  readonly firing: Firing;
}

export type Output = keyof Calls;

export type Call<O extends Output = Output> = Calls[O] & { readonly output: O };

/** The tenant's data as a renderer sees it. */
export interface Scene {
  readonly model: Model;
  readonly observe: Observer;
  /** `caller`, `now` and `version`, which every expression sees. */
  readonly variables: Variables;
  /** What the caller may see. */
  readonly guard: Guard;
  /** `hold` makes sure of the memory for a reply of so many bytes. It may throw, and the call is then run again. */
  readonly meter: { hold(bytes: number): void };
  readonly records: ShownRecords & {
    readonly met: Met;
    /** Maps `items` so that the records which they all need are loaded together. */
    each<Item, T>(items: readonly Item[], compute: (item: Item) => T): T[];
  };
}

/** For a sender who sees a record otherwise than as its `wire` fields: the body that would send back what they see. */
export type Echo = (wire: JsonObject, record: Values, scene: Scene) => JsonObject;

/** How replies that are kept under an idempotency key are given again. They must be JSON objects. */
export interface Repeats<T> {
  /** Whether two callers who may see the same data might yet be shown different replies. */
  isPersonal(first: T): boolean;
  showsRecord(reply: T): boolean;
  showSame(first: T, fresh: T): boolean;
  /** The reply to the repeat. `failed` says that the first reported a `failure`, and `id` is its record's. */
  repeat(first: T, failed: boolean, scene: Scene, id?: Id): T;
}

/**
 * How one caller is shown things. The engine runs these inside the transaction, so a template that fails
 * takes the write with it. They never wait: one that meets a record which is not loaded is run again once it is.
 */
export interface Renderer<Result, T> {
  render(result: Result, scene: Scene): T;
  readonly echo?: Echo;
  readonly repeats?: Repeats<T>;
  /** The reply to a signed message that has had its effect already. */
  readonly acknowledge?: () => T;
}

/** The actor is in the batch's tenant. */
export type Execute = <O extends Output, T>(
  actor: Actor,
  call: Call<O>,
  renderer: Renderer<Results[O], T>,
) => Promise<T>;
