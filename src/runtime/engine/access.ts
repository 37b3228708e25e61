import { passes, type Variables } from "../../core/expression/evaluate.js";
import { toFilter } from "../../core/expression/filter.js";
import { isOpenToAll, needsMoreThanCaller } from "../../core/expression/gates.js";
import { NO_RECORDS, type Guard } from "../../core/expression/lookup.js";
import { DIRECTORY } from "../../core/model/accounts.js";
import { isClosedTo, SYSTEM, type Rule } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { entriesOf, findSubject } from "../../core/model/history.js";
import { isSame } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { Finds } from "../../core/model/operation-kinds.js";
import {
  isTrashed,
  isTrashedAlone,
  trashed,
  trashedAlone,
  untrashed,
  withKeptChildren,
} from "../../core/model/trash.js";
import { allOf, anyOf, not, type Condition } from "../../core/model/query.js";
import { listingOf, standardOperation, viewingOf } from "../../core/model/operations.js";
import {
  hasBuiltInName,
  idOf,
  readsRecord,
  type Operation,
  type Resource,
} from "../../core/model/resource.js";
import { isOperator } from "../../core/model/tenants.js";
import { isSecret, type Expression, type Field, type Values } from "../../core/model/value.js";
import type { Actor } from "./call.js";
import { isRemoved, mayLinger, toGone } from "./family.js";
import type { Grant, Work } from "./work.js";

export function ruleFor(model: Model, actor: Actor, operation: string, fallback = false): Rule {
  return actor.caller.id === SYSTEM || (model.auth.allow.get(operation) ?? fallback);
}

function forbid(operation: Operation): Refusal {
  return new Refusal("forbidden", `These credentials do not allow ${operation.id}.`, {
    resource: operation.resource,
  });
}

/** The directory's operations run only there, and all others only in a tenant. */
function isInReach({ caller, pass }: Actor, { id, realm }: Operation): boolean {
  if (pass?.operations?.has(id) === false) return false;
  if (caller.tenant !== DIRECTORY) return realm === undefined;
  if (caller.id === SYSTEM) return realm !== undefined || hasBuiltInName(id);
  if (isOperator(caller)) return realm === "operator";
  return realm === "open" || (realm === "session" && pass?.session !== undefined);
}

/** Applies the operation's rule if it needs neither record nor input, so that a refusal costs no lookup. */
export function checkCaller(model: Model, actor: Actor, operation: Operation, now: number): void {
  if (!isInReach(actor, operation)) throw forbid(operation);
  checkRule(model, actor, operation, now);
}

/** The same, whatever operations their credentials are limited to. */
export function checkRule(model: Model, actor: Actor, operation: Operation, now: number): void {
  const rule = ruleFor(model, actor, operation.id);
  if (rule === true || needsMoreThanCaller(rule)) return;
  if (!passes(rule, { caller: actor.caller, version: actor.version, now }, NO_RECORDS))
    throw forbid(operation);
}

/** Applies the operation's rule, with the record and input in `variables`. Run it in `resolve`. */
export function checkAllowed(work: Work, operation: Operation, variables: Variables): void {
  const { model, actor, records } = work;
  // Children that are created with their parent come only this way.
  const withheld = actor.pass?.operations?.has(operation.id) === false;
  if (withheld || !passes(ruleFor(model, actor, operation.id), variables, records)) throw forbid(operation);
}

/** All that a read rule needs. */
type Viewer = Pick<Work, "model" | "actor" | "records" | "variables">;

export function readRule({ model, actor }: Viewer, resource: Resource): Rule {
  if (isClosedTo(model.auth, actor.caller, resource.name)) return false;
  return ruleFor(model, actor, viewingOf(resource).id, resource.seenWithoutRule);
}

function holdsFor(viewer: Viewer, rule: Rule, record: Values | undefined): boolean {
  if (typeof rule === "boolean") return rule;
  return (
    (record !== undefined || !readsRecord(rule)) &&
    passes(rule, { ...viewer.variables, self: record }, viewer.records)
  );
}

/** The records that a rule lets through. Run it in `resolve`. */
export function rowsOf(viewer: Viewer, resource: Resource, rule: Rule): Condition {
  return readsRecord(rule)
    ? toFilter(rule, resource, viewer.variables, viewer.records)
    : holdsFor(viewer, rule, undefined);
}

/** A rule that names who may read the log, or which events, gives them the whole tenant. */
const opensLogToAll = once((rule: Expression) => !readsRecord(rule) && isOpenToAll(rule));

/** The resources whose events an operation on the log leaves out, as anyone may run it and this caller may not get them all. */
function listWithheld(viewer: Viewer, operation: Operation): string[] {
  const { model, actor } = viewer;
  const gate = ruleFor(model, actor, operation.id);
  if (!(typeof gate === "boolean" ? gate : opensLogToAll(gate))) return [];
  return [...model.resources.values()].flatMap((resource) => {
    const rule = ruleFor(model, actor, viewingOf(resource).id);
    const isLimited = typeof rule === "object" && !resource.silent;
    return isLimited && rowsOf(viewer, resource, rule) !== true ? resource.name : [];
  });
}

/** Whether the caller can get this record. One that they cannot is missing everywhere. Run it in `resolve`. */
export function isVisible(viewer: Viewer, resource: Resource, values: Values, finds?: Finds): boolean {
  const isFound = isTrashed(resource, values) ? finds !== undefined : finds !== "trashed";
  // One that is in the trash by itself is found there while its family is on the way.
  const isThere =
    isFound && (isTrashedAlone(resource, values) || !isRemoved(viewer.records, resource, values));
  return isThere && isPermitted(viewer, resource, values);
}

/** The same, for a record that may have been deleted. */
export function isPermitted(viewer: Viewer, resource: Resource, values: Values): boolean {
  if (!holdsFor(viewer, readRule(viewer, resource), values)) return false;
  if (resource.holds === "events")
    return !listWithheld(viewer, viewingOf(resource)).includes(values.resource as string);
  if (resource.historyOf === undefined) return true;
  const subject = mustGet(viewer.model.resources, resource.historyOf);
  return holdsFor(viewer, readRule(viewer, subject), findSubject(viewer.records, subject, values));
}

/** `isVisible`, for the store to run on a list. With `listed`, the rule of `list` applies too. Run it in `resolve`. */
export function visibleRecords(viewer: Viewer, resource: Resource, listed = false): Condition {
  const { resources } = viewer.model;
  const gone = mayLinger(resources, resource) && toGone(resources, viewer.records.removals(), resource);
  return allOf([permittedRecords(viewer, resource, listed), untrashed(resource), not(gone)]);
}

/** The same for the list of the trash, whose own rule applies too. */
export function visibleInTrash(viewer: Viewer, resource: Resource): Condition {
  const { model, actor, records } = viewer;
  const gone = mayLinger(model.resources, resource) && toGone(model.resources, records.removals(), resource);
  const own = rowsOf(viewer, resource, ruleFor(model, actor, standardOperation(resource, "trashed").id));
  const permitted = withKeptChildren(resource, allOf([permittedRecords(viewer, resource, true), own]));
  return allOf([permitted, trashed(resource), gone === false || anyOf([trashedAlone(resource), not(gone)])]);
}

/** The same for `isPermitted`. */
export function permittedRecords(viewer: Viewer, resource: Resource, listed = false): Condition {
  const { model, actor } = viewer;
  const conditions = [rowsOf(viewer, resource, readRule(viewer, resource))];
  if (listed) conditions.push(rowsOf(viewer, resource, ruleFor(model, actor, listingOf(resource).id, true)));
  if (resource.holds === "events") {
    const values = listWithheld(viewer, listed ? listingOf(resource) : viewingOf(resource));
    if (values.length > 0) conditions.push(not({ op: "in", field: "resource", values }));
  }
  if (resource.historyOf !== undefined) {
    const subject = mustGet(model.resources, resource.historyOf);
    const rule = readRule(viewer, subject);
    const where = rowsOf(viewer, subject, rule);
    conditions.push(readsRecord(rule) ? entriesOf(subject, where) : where);
  }
  return allOf(conditions);
}

/** Whether the caller may see this field of a record that they can see. Run it in `resolve`. */
export function isReadable(viewer: Viewer, values: Values | undefined, { read }: Field): boolean {
  return read === undefined || viewer.actor.caller.id === SYSTEM || holdsFor(viewer, read, values);
}

/** Whether the caller may change this field, with the record in `variables`. Run it in `resolve`. */
export function isWritable(work: Work, { write }: Field, variables: Variables): boolean {
  return write === undefined || work.actor.caller.id === SYSTEM || passes(write, variables, work.records);
}

/** Applies the write rules of the fields that a request sent. Sending back what one has read changes nothing, and passes. Run it in `resolve`. */
export function checkWritable(
  work: Work,
  resource: Resource,
  sent: Values,
  before: Values | undefined,
  variables: Variables,
  guessed: readonly string[] = [],
): void {
  for (const name in sent) {
    const field = mustGet(resource.fields, name);
    if (field.write === undefined) continue;
    const unchanged =
      before === undefined
        ? sent[name] === undefined && field.default === undefined
        : isSame(sent[name], before[name]) &&
          !isSecret(field) &&
          !guessed.includes(name) &&
          isReadable(work, before, field);
    if (unchanged || isWritable(work, field, variables)) continue;
    const violations = [
      { path: [name], code: "forbidden", detail: "cannot be written with these credentials" },
    ];
    throw new Refusal("forbidden", `These credentials do not allow writing ${name}.`, {
      resource: resource.name,
      violations,
    });
  }
}

/** What one caller may see. It notes what rules have let through, so that a stored reply can be checked again. */
export class Sight implements Guard {
  readonly #viewer: Viewer;
  #grants: Map<string, Grant> | undefined;
  #broods: Map<string, readonly [Resource, boolean]> | undefined;

  constructor(viewer: Viewer) {
    this.#viewer = viewer;
  }

  get grants(): Grant[] {
    return [...(this.#grants?.values() ?? [])];
  }

  get broods(): (readonly [resource: Resource, listed: boolean])[] {
    return [...(this.#broods?.values() ?? [])];
  }

  sees(resource: Resource, record: Values): boolean {
    if (this.#viewer.records.isLeftOver(resource, record) || !isPermitted(this.#viewer, resource, record))
      return false;
    if (readRule(this.#viewer, resource) !== true) this.#note([resource.name, idOf(resource, record)]);
    return true;
  }

  reads(resource: Resource, record: Values | undefined, field: Field): boolean {
    if (!isReadable(this.#viewer, record, field)) return false;
    if (record !== undefined && field.read !== undefined)
      this.#note([resource.name, idOf(resource, record), field.name]);
    return true;
  }

  rows(resource: Resource, listed = false): Condition {
    const where = visibleRecords(this.#viewer, resource, listed);
    if (where !== false) this.#noteBrood(resource, listed);
    return where;
  }

  adopt({ grants, broods }: Work["guard"]): void {
    for (const grant of grants) this.#note(grant);
    for (const brood of broods) this.#noteBrood(...brood);
  }

  #noteBrood(resource: Resource, listed: boolean): void {
    (this.#broods ??= new Map()).set(`${resource.name} ${listed}`, [resource, listed]);
  }

  #note(grant: Grant): void {
    (this.#grants ??= new Map()).set(JSON.stringify(grant), grant);
  }
}

/** Whether the caller may see an event about a record that had these values: both as it was then, and as it is now. */
export function maySeeEvent(work: Work, resource: Resource, snapshot: Values): Promise<boolean> {
  return work.records.resolve(() => {
    if (!readsRecord(readRule(work, resource))) return isPermitted(work, resource, snapshot);
    const current = work.records.find(resource.name, idOf(resource, snapshot));
    return (
      isPermitted(work, resource, snapshot) && (current === undefined || isPermitted(work, resource, current))
    );
  });
}

/** Whether the rule of a listing operation lets this record through. */
export function isListed(work: Work, operation: Operation, values: Values): Promise<boolean> {
  const rule = ruleFor(work.model, work.actor, operation.id);
  return work.records.resolve(() => holdsFor(work, rule, values));
}
