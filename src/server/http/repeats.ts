// Whether a stored reply is fit for the caller who repeats its request.
import { checkGrants, refuseRepeat, seesSameChildren, type Standpoint } from "../../runtime/engine/grants.js";
import type { Grant, Work } from "../../runtime/engine/work.js";
import { findRuled } from "../../core/expression/gates.js";
import { parseSource, pathOf, walk } from "../../core/expression/syntax.js";
import type { Route } from "../../core/model/endpoints.js";
import { isSame } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import { expressionsOf, type Id, type Template } from "../../core/model/value.js";
import type { Expansion } from "../../core/render/record.js";
import type { Admitted, WireReply } from "./message.js";
import { replyWithRecord } from "./reply.js";

export interface StoredReply extends WireReply {
  /** It is an error, although the write committed. */
  readonly failed?: true;
  /** What the rules let it show. */
  readonly grants?: readonly Grant[];
  /** Absent from what the first release stored. */
  readonly standpoint?: Standpoint;
}

/** Whether they read more of the caller than the tenant, which all who share a key have in common. */
function readCaller(templates: readonly (Template | undefined)[]): boolean {
  return templates
    .flatMap((template) => (template === undefined ? [] : expressionsOf(template)))
    .filter(({ variables }) => "caller" in variables)
    .some(({ source }) => {
      const paths = [...walk(parseSource(source))].map((node) => pathOf(node)?.join("."));
      const count = (wanted: string): number => paths.filter((path) => path === wanted).length;
      return count("caller") > count("caller.tenant");
    });
}

const hasPersonalRecords = once(({ resources }: Model) =>
  [...resources.values()].some(({ computed, shape }) =>
    readCaller([shape, ...[...computed.values()].map((field) => field.computed)]),
  ),
);

const hasPersonalReply = once(({ reply, created }: Route) =>
  readCaller([reply, created ?? reply].flatMap(({ body, headers }) => [body, ...headers.values()])),
);

function mayBePersonal(model: Model, route: Route, { fields }: Resource): boolean {
  const { operation, replace } = route;
  const reveals =
    operation.kind === "create" || replace || operation.id === model.events.webhooks.subscriptions?.rotate;
  return (
    (reveals && [...fields.values()].some(({ shownOnce }) => shownOnce === true)) ||
    hasPersonalRecords(model) ||
    hasPersonalReply(route)
  );
}

function afterShownOnce({ fields }: Resource, record: StoredRecord): StoredRecord {
  const kept = Object.entries(record.values).filter(([name]) => fields.get(name)?.shownOnce !== true);
  return { ...record, values: Object.fromEntries(kept) };
}

/** A reply without a standpoint may be anyone's who shares the key. That matters only beside read rules. */
function assumeStandpoint({ model, actor, now: at }: Work): Standpoint {
  const { id: caller, roles } = actor.caller;
  if (model.limits.idempotency.by !== "tenant" || findRuled(model.auth.allow, model.resources) === undefined)
    return { caller, roles, at, broods: [] };
  const broods = [...model.resources.values()]
    .flatMap(({ computed }) => [...computed.values()])
    .flatMap(({ children }) => (children === undefined ? [] : [[children.resource, true, ""] as const]));
  return { caller: "", roles: [], at, broods };
}

/** Refuses a caller who may not see all that the reply shows. `id` is that of its record. */
export async function checkRepeat(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  id: Id,
  expansion: Expansion,
  { standpoint = assumeStandpoint(work), grants = [], body, headers }: StoredReply,
): Promise<void> {
  const { caller } = work.actor;
  const own = standpoint.caller === caller.id;
  await checkGrants(work, own || body === undefined ? grants : [...grants, [resource.name, id]], own);
  const same = own && standpoint.roles.every((role) => caller.roles.includes(role));
  if ((same || !mayBePersonal(work.model, exchange.route, resource)) && seesSameChildren(work, standpoint))
    return;
  // It might hold more than they may see, and does not if it is what they would be shown now.
  const record = await work.records.get(resource, id);
  const fresh =
    record && (await replyWithRecord(work, exchange, resource, afterShownOnce(resource, record), expansion));
  if (
    fresh === undefined ||
    fresh.body !== body ||
    !isSame({ ...fresh.headers, etag: "" }, { ...headers, etag: "" })
  )
    throw refuseRepeat();
}
