// What the console's API sends. The browser's code imports these too, so nothing here may need Node.
import type { Json, JsonObject } from "../../core/model/json.js";
import type { Operator } from "../../core/model/lists.js";
import type { OperationFacts } from "../../core/model/operation-kinds.js";
import type { ResourceFacts } from "../../core/model/resource.js";
import type { Control, ValueType } from "../../core/model/value.js";

export interface TypeView {
  readonly kind: ValueType["kind"];
  readonly enum?: readonly (string | number)[];
  /** The resource that a ref points to. */
  readonly to?: string;
  readonly control?: Control;
  /** An update replaces it, and merges nothing. */
  readonly whole?: boolean;
  /** The media types that a file may have. */
  readonly accept?: readonly string[];
  /** Whether it is sent as a number. */
  readonly numeric?: boolean;
  /** The filters that it has. One that has none cannot be sorted by either. */
  readonly operators: readonly Operator[];
  /** An array's items, or a map's values. */
  readonly of?: TypeView;
  /** The parts of an object that is edited as JSON, as a row for each declared member would lose the others. */
  readonly open?: Pick<TypeView, "fields" | "of">;
  readonly fields?: readonly FieldView[];
  /** Its constraints, in words. */
  readonly rules: readonly string[];
}

export interface FieldView {
  readonly name: string;
  readonly type: TypeView;
  readonly role: string;
  readonly description?: string;
  /** A request must send it. */
  readonly required: boolean;
  readonly secret: boolean;
  /** In words: a value, or an expression. */
  readonly default?: string;
}

export interface OperationView extends Pick<OperationFacts, "takes" | "does" | "finds" | "erases"> {
  readonly id: string;
  readonly name: string;
  readonly description?: string;
  /** Whether clients can run it too. */
  readonly routed: boolean;
  /** Whether its outcome depends on `caller`. */
  readonly readsCaller: boolean;
  /** Whether it has a result to show. */
  readonly answers: boolean;
  readonly inputs: readonly FieldView[];
}

export interface TransitionView {
  readonly name: string;
  readonly from: readonly string[];
  readonly to: readonly string[];
  /** Such as `after 30m`. */
  readonly timer?: string;
}

export interface MachineView {
  readonly field: string;
  readonly values: readonly string[];
  readonly initial: readonly string[];
  readonly transitions: readonly TransitionView[];
}

export interface ResourceView extends Pick<ResourceFacts, "builtIn"> {
  readonly name: string;
  readonly description?: string;
  readonly idField: string;
  readonly createdField: string;
  /** How long a deleted record is kept, such as `30d`. */
  readonly trash?: string;
  readonly fields: readonly FieldView[];
  readonly machines: readonly MachineView[];
  /** Those that the console offers. */
  readonly operations: readonly OperationView[];
}

export interface RouteView {
  readonly method: string;
  readonly path: string;
  readonly group: string;
  readonly operation?: string;
  readonly description?: string;
  readonly status: number;
  readonly allow: string;
  /** Its place, from 1, among the entries for its method and path. */
  readonly entry?: number;
  readonly when?: string;
  /** Who may come in, where the route has a say in that. */
  readonly credentials?: string;
  readonly inputs: readonly (FieldView & { readonly in: "path" | "query" | "body" })[];
  /** A body to start from. */
  readonly example?: { readonly mediaType: string; readonly body: string };
}

export interface PartView {
  readonly key: string;
  readonly title: string;
  readonly declared: boolean;
  readonly facts: readonly string[];
}

export interface SpecView {
  readonly name: string;
  readonly summary?: string;
  readonly parts: readonly PartView[];
  readonly resources: readonly ResourceView[];
  /** Those of the service. */
  readonly actions: readonly OperationView[];
  /** `times` is in words. */
  readonly schedules: readonly {
    readonly operation: string;
    readonly each: string;
    readonly times: string;
  }[];
  readonly routes: readonly RouteView[];
  readonly eventTypes: readonly string[];
  /** The resource that webhooks are registered in, and its field for the address. */
  readonly subscriptions?: { readonly resource: string; readonly url: string };
  readonly roles: readonly string[];
  readonly keySchemes: readonly string[];
  /** Headers that every request needs, besides credentials. */
  readonly headers: Readonly<Record<string, string>>;
  readonly errors: readonly { readonly name: string; readonly status: number; readonly code: Json }[];
}

/** A key, as a request carries it. */
export interface Presented {
  readonly headers: Readonly<Record<string, string>>;
  readonly query: string;
}

export interface SpecProblem {
  readonly message: string;
  readonly diagnostics: readonly {
    readonly message: string;
    readonly hint?: string;
    readonly file: string;
    readonly line: number;
    readonly column: number;
    readonly frame: string;
  }[];
}

export interface Status {
  readonly now: string;
  readonly aheadMs: number;
  readonly sandbox?: {
    /** Changes at each save of the spec. */
    readonly revision: number;
    readonly problem?: SpecProblem;
    /** Whether the sandbox's routes serve this tenant. */
    readonly ownsTenant: boolean;
    readonly key?: Presented;
  };
}

export interface Listed<T> {
  readonly data: readonly T[];
  readonly hasMore: boolean;
}

/** By resource: how many records, and by state field how many in each state. */
export type Counts = Readonly<
  Record<string, { readonly total: number; readonly states: Record<string, Record<string, number>> }>
>;

export interface TimerView {
  readonly operation: string;
  readonly resource: string;
  readonly record: string;
  readonly transition: string;
  /** For the runtime's own work on the record: its name in the store, and what it does, in words. */
  readonly chore?: { readonly name: string; readonly words: string };
  readonly due: string;
  readonly parked: boolean;
  readonly attempts: number;
  readonly error?: string;
}

export interface RecordView {
  readonly values: JsonObject;
  readonly revision: number;
  readonly trashed: boolean;
  readonly timers: readonly TimerView[];
  /** The operations that its states allow. `blocked` is a condition that it does not meet. */
  readonly actions: readonly { readonly operation: string; readonly blocked?: string }[];
}

export interface HistoryEntry {
  readonly id: string;
  readonly at: string;
  readonly operation: string;
  readonly actor: string;
  readonly changes: readonly { readonly field: string; readonly from?: Json; readonly to?: Json }[];
}

export interface History {
  readonly source: "history" | "events";
  readonly data: readonly HistoryEntry[];
}

export interface EventView {
  readonly id: string;
  readonly type: string;
  readonly at: string;
  readonly actor: string;
  readonly resource: string;
  readonly record?: string;
  readonly payload: Json;
}

export interface KeyView {
  readonly id: string;
  readonly subject: string;
  readonly roles: readonly string[];
  readonly hint: string;
  readonly createdAt: string;
  readonly endsAt?: string;
  readonly status: "active" | "expired" | "revoked";
}

export interface Problem {
  readonly code: string;
  readonly detail: string;
  readonly errors?: readonly { readonly pointer: string; readonly detail: string }[];
}
