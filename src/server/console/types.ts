// What the console's API sends. The browser's code imports these too, so nothing here may need Node.
import type { EmailMessage } from "../../core/model/events.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import type { Comparison } from "../../core/model/query.js";
import type { OperationFacts } from "../../core/model/operation-kinds.js";
import type { ResourceFacts } from "../../core/model/resource.js";
import type { Control, ValueType } from "../../core/model/value.js";

/** Stands for a resource where a label is asked for someone who has acted. */
export const ACTORS = "$actor";

/** The rows of a list's page. */
export const PAGE = 25;

/** In one request. */
export const MOST_LABELS = 200;

/** The deliveries of one recovery. */
export const MOST_FOLLOWED = 10_000;

/** Ids of one age differ at their ends. */
export function shortenId(id: string): string {
  return id.length > 16 ? `…${id.slice(-6)}` : id;
}

export interface Label {
  readonly text: string;
  readonly detail?: string;
}

export type Test = Comparison | "contains" | "has" | "set" | "unset";

export interface TypeView {
  readonly kind: ValueType["kind"];
  readonly enum?: readonly (string | number)[];
  /** The resource that a ref points to. */
  readonly to?: string;
  readonly control?: Control;
  /** It is text of any form, which may have several lines. */
  readonly prose?: boolean;
  /** Text with room for paragraphs. */
  readonly long?: boolean;
  readonly format?: string;
  /** The media types that a file may have. */
  readonly accept?: readonly string[];
  /** Whether it is sent as a number. */
  readonly numeric?: boolean;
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
  readonly readOnly?: boolean;
  readonly hidden?: boolean;
  /** The filters that it has. One that has none cannot be sorted by either. */
  readonly tests: readonly Test[];
  /** In words: a value, or an expression. */
  readonly default?: string;
}

export interface OperationView extends Pick<OperationFacts, "takes" | "does" | "finds" | "erases"> {
  readonly id: string;
  readonly name: string;
  readonly description?: string;
  /** Whether clients can run it too. */
  readonly routed: boolean;
  /** Set where its outcome depends on `caller`. `to` is the resource that their id must be of. */
  readonly subject?: { readonly required: boolean; readonly to?: string };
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

export interface ReportView {
  readonly name: string;
  readonly description?: string;
  readonly groups: readonly FieldView[];
  readonly values: readonly FieldView[];
}

export interface ResourceView extends Pick<ResourceFacts, "builtIn"> {
  readonly name: string;
  readonly plural: string;
  readonly description?: string;
  readonly idField: string;
  readonly createdField: string;
  /** How long a deleted record is kept, such as `30d`. */
  readonly trash?: string;
  readonly fields: readonly FieldView[];
  /** The field that its labels show. */
  readonly naming?: string;
  readonly hasHistory: boolean;
  readonly emits: boolean;
  readonly reports: readonly ReportView[];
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
  readonly hasAccounts: boolean;
  /** Whether it has the operations that suspend and resume a tenant. */
  readonly suspends: boolean;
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

/** What signs in besides the token. */
export interface Ways {
  readonly keys: boolean;
  readonly accounts: boolean;
  /** Codes that are mailed. */
  readonly codes: boolean;
}

export interface Visitor {
  /** Their address or subject. The token's bearer has none. */
  readonly operator?: string;
  readonly readOnly: boolean;
}

export interface TenantView {
  readonly id: string;
  readonly name: string;
  readonly status: string;
  readonly createdAt: string;
}

export interface Person {
  readonly id: string;
  readonly email: string;
  readonly isVerified: boolean;
  readonly hasFactor: boolean;
  readonly createdAt: string;
  readonly memberships: Listed<{ readonly tenant: TenantView; readonly roles: readonly string[] }>;
}

export const NOT_ALLOWED = "Your roles do not allow this.";

export interface Status {
  readonly now: string;
  readonly aheadMs: number;
  readonly visitor: Visitor;
  /** The operations that the visitor cannot run, each with the reason. */
  readonly refused: Readonly<Record<string, string>>;
  /** For an operator: the operators' own tenant, which they cannot suspend. */
  readonly home?: string;
  /** Absent until it has a key or a record. */
  readonly tenant?: TenantView;
  readonly sandbox?: {
    /** Changes at each save of the spec. */
    readonly revision: number;
    readonly problem?: SpecProblem;
    /** The revision that last dropped the data. */
    readonly droppedAt?: number;
    /** The address at which webhooks are caught. */
    readonly inbox: string;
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
  /** The operations that find it. `blocked` says why one cannot run now. */
  readonly actions: readonly { readonly operation: string; readonly blocked?: string }[];
}

export interface HistoryEntry {
  readonly id: string;
  readonly at: string;
  readonly operation: string;
  readonly actor: string;
  readonly request?: string;
  readonly changes: readonly { readonly field: string; readonly from?: Json; readonly to?: Json }[];
}

/** What an operation gives: its record's id, an action's result, and what a client would see only once. */
export interface Outcome {
  readonly id: string;
  readonly result?: Json;
  readonly shownOnce: JsonObject;
  readonly failure?: string;
}

/** Something that has the id which was looked for, or that the request with this id has changed. */
export interface Trace {
  readonly resource: string;
  readonly id: string;
  readonly what: string;
  readonly at: string;
}

export interface EventView extends HistoryEntry {
  readonly type: string;
  readonly resource: string;
  readonly record?: string;
  readonly deliveries: readonly DeliveryView[];
}

export interface EventDetails extends EventView {
  /** As text, which keeps large numbers exact. */
  readonly body: string;
}

export interface DeliveryView {
  readonly id: string;
  readonly revision: number;
  readonly type: string;
  readonly kind: string;
  readonly status: "pending" | "delivered" | "failed" | "canceled";
  readonly reason?: string;
  /** Absent where it has none, or that has left the log. */
  readonly event?: string;
  readonly about?: { readonly resource: string; readonly id: string };
  /** An email's recipients, or else the destination's name or id. */
  readonly to: string;
  readonly subscription?: string;
  readonly isDisabled: boolean;
  readonly attempts: number;
  /** The status that the last attempt got. */
  readonly answer?: number;
  readonly createdAt: string;
  readonly nextAt?: string;
}

export interface Attempt {
  readonly at: string;
  readonly milliseconds: number;
  readonly status?: number;
  readonly error?: string;
}

/** An entry of a sandbox's inbox. */
export type Caught = { readonly seq: number; readonly at: string; readonly tenant: string | null } & (
  | (EmailMessage & { readonly kind: "email"; readonly id: string })
  | {
      readonly kind: "webhook";
      readonly delivery: string;
      /** Of its event. Only the inbox has it. */
      readonly type?: string;
      readonly url: string;
      readonly headers: Readonly<Record<string, string>>;
      readonly body: string;
      readonly status: number | null;
    }
);

export interface DeliveryDetails extends DeliveryView {
  readonly log: readonly Attempt[];
  /** In a sandbox, exactly what its latest attempts sent. */
  readonly caught: readonly Caught[];
  readonly preview: {
    readonly email?: Partial<EmailMessage>;
    readonly body?: string;
    readonly withheld?: string;
  };
}

export interface Receiver {
  readonly id: string;
  readonly isDisabled: boolean;
  readonly reason?: string;
  /** The deliveries that a recovery would send. */
  readonly missed: number;
}

/** What a recovery or a retry has done. */
export interface Queued {
  /** Whether it has enabled a subscription. */
  readonly enabled: boolean;
  readonly deliveries: readonly string[];
  /** Those that did not fit in this request. */
  readonly remaining: number;
  /** Those that are for a disabled subscription. */
  readonly held: number;
}

export type Progress = Readonly<Record<"sending" | "delivered" | "canceled" | "failed", number>>;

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
