import type { Effect } from "./effects.js";
import type { JsonObject, Path } from "./json.js";
import type { OperationFacts, OperationKind, Realm } from "./operation-kinds.js";
import type { Report } from "./report.js";
import type {
  Expression,
  Field,
  Fields,
  Id,
  RefType,
  Template,
  Templates,
  Values,
  ValueType,
} from "./value.js";

/** How a resource differs from one that a spec declares, which has none of these. Other code never tests its name. */
export interface ResourceFacts {
  /** defaults/ declares it. `service.records` passes it by, and a spec's own resource has the first pick of names. */
  readonly builtIn?: true;
  /** Events are shown by `events.body` and judged by what they are about. A change to one of the others has consequences. */
  readonly holds?: "events" | "deliveries" | "members" | "invitations";
  /** Its records belong to no tenant, and are kept in the directory. */
  readonly inDirectory?: true;
  /** Its records are dropped once their `expires_at` has passed. */
  readonly lapses?: true;
  /** The fields by which a record is looked for in every tenant at once. */
  readonly foundBy?: readonly string[];
  /** It has only the conventional routes that its operations name. */
  readonly namesRoutes?: true;
  /** Its records are indexed by whom they mention. */
  readonly mentions?: true;
  /** The resource whose history this one holds. */
  readonly historyOf?: string;
  /** Creation order is the order of commits, whatever the records' times say. */
  readonly commitOrdered?: boolean;
  /** What becomes of an operation that `allow` does not name. `*` does not cover it. */
  readonly unlessNamed?: "allowed" | "refused";
  /** Its records can be listed or changed without an `allow` entry for getting them. */
  readonly seenWithoutRule?: true;
  /** It tells of the whole tenant, past row and field rules. This says what is left of that if any caller may use it. */
  readonly showsTenant?: string;
  /** Its writes emit no events. */
  readonly silent?: true;
  /** A spec's refs cannot point to it. */
  readonly unreferable?: true;
  /** It holds what other records and past specs left there, which today's constraints may not admit. */
  readonly unconstrained?: true;
  /** The field that lists event types. It may go on naming one that the spec has dropped. */
  readonly eventTypesField?: string;
}

export interface Resource extends ResourceFacts {
  readonly name: string;
  readonly description?: string;
  readonly was?: string;
  readonly id: IdRule;
  readonly createdField: string;
  readonly updatedField?: string;
  /** Every stored field in wire order, the implied and state fields included. */
  readonly fields: Fields;
  /** The fields that are not stored: computed ones, and children. */
  readonly computed: Fields;
  /** The names of the fields that the spec declares, stored or not, in its order. */
  readonly declared: readonly string[];
  /** The sets of fields that identify a record, the id first. */
  readonly keys: readonly (readonly string[])[];
  /** The indexes that the spec declares, each by its fields. */
  readonly indexes?: readonly (readonly string[])[];
  /** The stored fields that row rules, conditions of routes, and filters of other resources read. */
  readonly ruled?: ReadonlySet<string>;
  /** A template for the record on the wire. It sees the usual form as `record`. */
  readonly shape?: Template;
  readonly invariants: readonly Invariant[];
  /** The resource that holds this one's history, if it keeps one. */
  readonly history?: string;
  /** For how many milliseconds an entry of this history is kept. Absent for good. */
  readonly keep?: number;
  /** For how many milliseconds a deleted record can be restored. */
  readonly trash?: number;
  readonly states: readonly StateMachine[];
  /** By short name, such as `create` or `pay`. */
  readonly operations: ReadonlyMap<string, Operation>;
}

export interface IdRule {
  readonly field: string;
  readonly kind: "random" | "ordered" | "uuid" | "counter" | "client" | "single";
  readonly prefix: string;
  /** The characters of a random id. Without it and `length`, ids start with the time. */
  readonly alphabet?: string;
  /** After the prefix. A counter is padded to it with zeros. */
  readonly length?: number;
}

export type State = string | boolean;

/** A state that an expression picks. */
export interface Choice {
  readonly expression: Expression;
  /** Every state that it can give. */
  readonly among: readonly State[];
}

/** How a rule turns a request down. */
export interface Objection {
  /** The name of an error. */
  readonly error: string;
  /** In place of the error's own message. */
  readonly message?: Template;
  /** The field or input to blame. */
  readonly field?: string;
}

/** One step from a record to others: along its ref field, or to its children. */
export interface Link {
  readonly resource: string;
  readonly field: string;
}

/** Stored fields that an expression over `self` reads, and the way from `self` to their records. */
export interface Dependency {
  readonly links: readonly Link[];
  readonly resource: string;
  readonly fields: readonly string[];
}

/** What must hold of a resource's records after every write. */
export type Invariant = {
  readonly name: string;
  readonly description?: string;
  /** Only records for which this is true are held to it. */
  readonly when?: Expression;
  readonly objection: Objection;
  readonly dependencies: readonly Dependency[];
} & (
  | { readonly kind: "condition"; readonly that: Expression }
  | { readonly kind: "unique"; readonly fields: readonly string[] }
  | {
      readonly kind: "exclusive";
      readonly from: string;
      readonly to: string;
      readonly per: readonly string[];
    }
);

export interface StateMachine {
  readonly field: string;
  readonly values: readonly State[];
  readonly initial: State | Choice;
  /** From a state that was removed to the one that stored records take in its place. */
  readonly replaced: ReadonlyMap<string, string>;
  readonly transitions: readonly Transition[];
}

export type Timer =
  | { readonly kind: "after"; readonly milliseconds: number }
  | { readonly kind: "at"; readonly time: Expression; readonly dependencies: readonly Dependency[] };

/** Runs an action on each record, at whole periods from its start. */
export interface RecordSchedule {
  readonly kind: "every";
  /** A period such as `1mo`. */
  readonly every: string | Expression;
  /** A time or a date. By default, when the record was created. */
  readonly start?: Expression;
  readonly zone: string | Expression;
  readonly dependencies: readonly Dependency[];
}

/** Runs an action of the service for each tenant. */
export interface TenantSchedule {
  readonly kind: "cron";
  readonly cron: string;
  readonly zone: string;
}

export interface Transition {
  readonly name: string;
  readonly field: string;
  readonly from: readonly State[];
  readonly to: State | Choice;
  /** What a record gets that is in a `to` state already. If absent: an error, but for a value in an update. */
  readonly repeat?: "error" | "ignore";
  /** In place of `invalid_state`. */
  readonly wrongState?: Objection;
  readonly timer?: Timer;
}

export interface Operation extends OperationFacts {
  /** `RESOURCE.NAME`, or the name alone for an action of the service. */
  readonly id: string;
  /** Look it up with `resourceOf`. */
  readonly resource: string;
  readonly name: string;
  readonly kind: OperationKind;
  /** Where a spec writes it. */
  readonly declaredAt: Path;
  readonly description?: string;
  /** What a request may send besides the record's own fields. */
  readonly input: Fields;
  readonly require: readonly Requirement[];
  readonly set: Templates;
  readonly effects: readonly Effect[];
  readonly transition?: Transition;
  /** The transitions that `create` or `update` goes on to run. */
  readonly triggers?: readonly Trigger[];
  /** Errors to answer with although the write commits. */
  readonly failures?: readonly Failure[];
  /** What an action answers with, in place of its record. */
  readonly returns?: Field;
  readonly report?: Report;
  readonly schedule?: RecordSchedule | TenantSchedule;
  /** The export that does an action's work, outside any transaction, and the milliseconds that it may take. */
  readonly code?: { readonly name: string; readonly timeout: number };
  /** Set where it works in the directory, and so needs no tenant. */
  readonly realm?: Realm;
  /** The runtime does its work, some of it before the commit. So it cannot be an effect, or a step of another commit. */
  readonly flow?: true;
  readonly usual?: Usual;
  /** For the stream of one record: what ends it. It reads only stored fields of `self`. */
  readonly until?: Expression;
}

/** What defaults/ says of a built-in operation, for the other parts of a spec to use. */
export interface Usual {
  /** Its conventional route, as `METHOD /path`. */
  readonly at?: string;
  /** What any route to it says, unless that says otherwise. */
  readonly route?: JsonObject;
  /** A condition that must hold beside its entry in `allow`. */
  readonly only?: string;
  /** In place of its resource's. One that is refused needs an entry of its own: `resource.*` does not cover it. */
  readonly unlessNamed?: ResourceFacts["unlessNamed"];
  /** It takes the fields of a person's profile: all that one needs, or any of them. */
  readonly takesProfile?: "needed" | "optional";
}

export interface Trigger {
  /** The id of a transition's operation. */
  readonly operation: string;
  /** Without it, `create` always runs the transition, and `update` does when it is sent the `to` state. */
  readonly when?: Expression;
}

export interface Failure extends Objection {
  readonly when: Expression;
}

export interface Requirement extends Omit<Objection, "error"> {
  readonly that: Expression;
  /** The name of an error. */
  readonly else: string;
}

export interface StoredRecord {
  /** Position in creation order. Zero until the record is read back. */
  readonly seq: number;
  /** Counts changes, from 1. */
  readonly revision: number;
  readonly values: Values;
  /** On a page that is ordered by relevance. */
  readonly rank?: number;
}

/** In characters. Ids and refs are indexed whole. */
export const LONGEST_ID = 255;

/** The most fields in a declared index. */
export const WIDEST_INDEX = 4;

/** A field's type, with the bounds of an id where one that the runtime would make comes from a file instead. */
export function storedTypeOf({ role, type }: Field): ValueType {
  return role === "id" && type.kind === "string" ? { minLength: 1, maxLength: LONGEST_ID, ...type } : type;
}

export const EVENT_RESOURCE = "$event";

/** Stands in for the resource of an action that has no record. It is no part of the model, and nothing of it is stored. */
export const SERVICE: Resource = {
  name: "$service",
  silent: true,
  id: { field: "id", kind: "random", prefix: "" },
  createdField: "",
  fields: new Map(),
  computed: new Map(),
  declared: [],
  keys: [],
  invariants: [],
  states: [],
  operations: new Map(),
};

/** Likewise for its record. */
export const NO_RECORD: StoredRecord = { seq: 0, revision: 0, values: {} };

/** The resource of an operation or a selector. */
export function resourceOf(
  resources: ReadonlyMap<string, Resource>,
  { resource }: { readonly resource: string },
): Resource {
  const found = resources.get(resource) ?? (resource === SERVICE.name ? SERVICE : undefined);
  if (found === undefined) throw new Error(`The model has no "${resource}".`);
  return found;
}

/** For where there is only a name, as in a spec's text or a stored schema. A resource has its facts. */
export function hasBuiltInName(resource: string): boolean {
  return resource.startsWith("$");
}

/** A resource's name without the mark of a built-in one. */
export function wordOf(resource: string): string {
  return resource.replace("$", "");
}

export function idOf(resource: Resource, values: Values): Id {
  return values[resource.id.field] as Id;
}

export function refTo(resource: Resource): RefType {
  const id = resource.fields.get(resource.id.field)?.type.kind === "integer" ? "integer" : "string";
  return { kind: "ref", to: resource.name, id };
}

export function statesOf(target: State | Choice): readonly State[] {
  return typeof target === "object" ? target.among : [target];
}

/** A field of either kind, stored or not. */
export function memberOf(resource: Resource, name: string): Field | undefined {
  return resource.fields.get(name) ?? resource.computed.get(name);
}

/** A field's type on the wire, where children may be shown as what they point to. */
export function shownTypeOf(resources: ReadonlyMap<string, Resource>, { type, children }: Field): ValueType {
  const ref =
    children?.as === undefined ? undefined : resources.get(children.resource)?.fields.get(children.as);
  return ref === undefined ? type : { kind: "array", items: ref.type };
}

/** Every field, stored or not, in wire order. */
export function membersOf(resource: Resource): Fields {
  const names = [
    resource.id.field,
    ...resource.declared,
    ...resource.fields.keys(),
    ...resource.computed.keys(),
  ];
  const members = new Map<string, Field>();
  for (const field of names.map((name) => memberOf(resource, name)))
    if (field) members.set(field.name, field);
  return members;
}

/** Whether a rule's answer may differ from record to record. */
export function readsRecord(
  rule: Expression | boolean | undefined,
): rule is Expression & { readonly variables: { readonly self: RefType } } {
  return typeof rule === "object" && "self" in rule.variables;
}

export const SOLE_ID = "current";

/** For a resource of which each tenant has exactly one record: the id of that. */
export function soleIdOf({ id }: Resource): string | undefined {
  return id.kind === "single" ? SOLE_ID : undefined;
}

/** The field of the event log that has the id of a watched record, as text. Only a spec with a `watch` has it. */
export const WATCHED_FIELD = "record_id";
