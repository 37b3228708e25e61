// Which errors a route can answer with, by their current names. It errs towards more.
import { accountsOf } from "../../core/model/accounts.js";
import { outlineEffect } from "../../core/model/effects.js";
import { hasBody, type PlainRoute, type Route, type RouteAddress } from "../../core/model/endpoints.js";
import type { RateLimit } from "../../core/model/limits.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { BATCH } from "../../core/model/operations.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import { keepsPersonal } from "../../core/model/personal.js";
import { heedsSession, tenantHeaderOf } from "../../core/model/reach.js";
import { cascadeOf, creationOf, listRunAfter } from "../../core/model/operations.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
import { targetsOf } from "../../core/model/walk.js";
import type { Context } from "./context.js";

type Names = (string | false | undefined)[];

/** The operations that one may go on to run in its commit. */
function listFollowing(model: Model, operation: Operation): string[] {
  const { resource, takes, does } = operation;
  const ids = listRunAfter(operation);
  for (const { children } of takes === "fields" ? mustGet(model.resources, resource).computed.values() : [])
    if (children?.create === true) ids.push(creationOf(mustGet(model.resources, children.resource)).id);
  for (const source of does === "removes" ? model.resources.values() : [])
    for (const { type, onDelete } of source.fields.values())
      if (targetsOf(type).includes(resource) && (onDelete === "cascade" || onDelete === "unset"))
        ids.push(cascadeOf(source, onDelete).id);
  return ids;
}

/** The spec's resource of profiles, if the operation may make someone a member and so create one. */
function findProfiles(
  { auth, resources }: Model,
  { realm, flow, does, usual }: Operation,
): Resource | undefined {
  const { members = "", tenant } = accountsOf(auth) ?? {};
  const joins =
    usual?.takesProfile !== undefined || does === "makes" || (tenant !== undefined && realm === "open");
  return flow === true && realm !== undefined && joins ? resources.get(members) : undefined;
}

function mayClash({ id, keys, fields, invariants }: Resource): boolean {
  const unique = [...fields.values()].some((field) => field.unique === true);
  return id.kind === "client" || keys.length > 1 || unique || invariants.length > 0;
}

/** The errors of the operation's kind, but for those that this spec rules out. */
function listOwnErrors({ auth, resources }: Model, operation: Operation): string[] {
  const writesFields = operation.does === "makes" || takesFields(operation) || operation.set.size > 0;
  const { totp, owner } = accountsOf(auth) ?? {};
  const possible: Record<string, boolean> = {
    // A flow that names no record has only the errors that it declares.
    already_exists:
      (operation.flow === true && operation.does === "nothing") ||
      (writesFields && mayClash(resourceOf(resources, operation))),
    otp_required: totp !== undefined,
    last_owner: owner !== undefined,
    rate_limited: auth.mode === "schemes" || operation.kind === "watch",
  };
  return operation.errors.filter((name) => possible[name] ?? true);
}

function listWriteRefusals(model: Model, { operation: first, created }: Route): Names {
  const profiles = findProfiles(model, first);
  const reached = new Set([
    first.id,
    ...(profiles === undefined ? [] : [creationOf(profiles).id]),
    ...(created === undefined ? [] : [creationOf(resourceOf(model.resources, first)).id]),
  ]);
  const written = new Set<string>();
  const names: Names = [profiles && mayClash(profiles) && "already_exists"];
  for (const id of reached) {
    // A cascade also reaches resources that have no operation for it.
    const operation = model.operations.get(id);
    const resource = resourceOf(model.resources, operation ?? { resource: id.slice(0, id.lastIndexOf(".")) });
    written.add(resource.name);
    if (operation === undefined) continue;
    const { transition, failures = [], effects } = operation;
    for (const next of listFollowing(model, operation)) reached.add(next);
    names.push(
      transition && (transition.wrongState?.error ?? "invalid_state"),
      ...operation.require.map((requirement) => requirement.else),
      ...failures.map(({ error }) => error),
      ...listOwnErrors(model, operation),
      ...effects.flatMap((effect) => outlineEffect(effect).errors),
      [...resource.fields.values()].some(({ write }) => write !== undefined) && "forbidden",
    );
  }
  for (const { name, invariants } of model.resources.values())
    for (const { objection, dependencies } of invariants) {
      const read = dependencies.flatMap((one) => [one, ...one.links]).map(({ resource }) => resource);
      if ([name, ...read].some((resource) => written.has(resource))) names.push(objection.error);
    }
  return names;
}

function listOperationRefusals({ model }: Context, route: Route): Names {
  const { operation, selector, parameters, method, wait } = route;
  const { idempotency } = model.limits;
  const writes = operation.writes;
  const keyed = writes && idempotency.operations.has(operation.id);
  const { operations } = resourceOf(model.resources, operation);
  const stream =
    operation.output === "page" && [...operations.values()].find(({ kind }) => kind === "stream");
  return [
    "malformed_request",
    model.auth.mode !== "none" && "forbidden",
    // The list of events also streams, to a caller who asks for that.
    ...(stream ? listOwnErrors(model, stream) : []),
    (operation.target === "one" || selector.matches.size > 0) && "not_found",
    operation.target === "one" && operation.output !== "stream" && "precondition_failed",
    wait?.else,
    wait && !writes && "rate_limited",
    ...(writes || hasBody(method) ? ["body_too_large", "unsupported_media_type"] : []),
    (writes || parameters.some((parameter) => parameter.in !== "path")) && "validation_failed",
    ...operation.require.map((requirement) => requirement.else),
    // Code may raise any error, and like a batch, pass on that of any operation.
    ...(operation.code === undefined && operation.id !== BATCH ? [] : model.errors.codes.keys()),
    ...(writes ? listWriteRefusals(model, route) : listOwnErrors(model, operation)),
    keyed && idempotency.required.has(operation.id) && "idempotency_required",
    keyed && "idempotency_in_progress",
    // An erasure drops the replies that it reaches.
    keyed && (idempotency.repeat === "refuse" || keepsPersonal(model.resources)) && "idempotency_repeated",
    keyed && idempotency.mismatch === "refuse" && "idempotency_mismatch",
  ];
}

export function listRates({ limits }: Model, route: Route | PlainRoute): RateLimit[] {
  if (route.operation === undefined && route.public) return [];
  return limits.rates.filter(({ operations }) => operations?.has(route.operation?.id ?? "") ?? true);
}

function listAdmissionRefusals({ model, version }: Context, route: Route | PlainRoute): Names {
  if (route.operation === undefined && route.public) return [];
  const { auth, versions } = model;
  const { operation } = route;
  return [
    auth.mode !== "none" && (operation?.realm !== "open" || heedsSession(operation)) && "unauthenticated",
    // No tenant is named though there are several, or one that is not the caller's.
    ...(auth.tenantHeader === undefined ? [] : ["malformed_request", "forbidden", "tenant_suspended"]),
    // The tenant that is named may be gone.
    tenantHeaderOf(auth, route) !== undefined && "not_found",
    // Mails and guesses are counted, whatever the spec limits.
    operation?.flow === true && operation.realm !== undefined && operation.writes && "rate_limited",
    auth.mode !== "none" && auth.failures !== undefined && "rate_limited",
    ...listRates(model, route).map((rate) => rate.else ?? "rate_limited"),
    versions.declared && "unknown_version",
    version.sunset !== undefined && "version_retired",
  ];
}

function listPathRefusals({ parameters }: RouteAddress): Names {
  return [
    ...parameters.map(({ equals }) => equals?.else),
    ...(parameters.length > 0 ? ["not_found", "malformed_request"] : []),
  ];
}

export function listRefusals(context: Context, route: Route | PlainRoute): string[] {
  const own =
    route.operation === undefined
      ? [
          route.error,
          route.allow !== true && "forbidden",
          ...(route.readsBody ? ["malformed_request", "body_too_large", "unsupported_media_type"] : []),
        ]
      : listOperationRefusals(context, route);
  const all = [...listAdmissionRefusals(context, route), ...listPathRefusals(route), ...own];
  const names = new Set([...all, "internal", "unavailable", "timeout"]);
  return [...context.model.errors.codes.keys()].filter((name) => names.has(name));
}
