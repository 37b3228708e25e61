import type { Auth } from "../../core/model/auth.js";
import type { Emitter, Events, EventShape, Subscriptions, Webhooks } from "../../core/model/events.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import {
  EVENT_RESOURCE,
  refTo,
  resourceOf,
  type Operation,
  type Resource,
} from "../../core/model/resource.js";
import { ANY_JSON } from "../../core/model/value.js";
import { checkAudience } from "./audience.js";
import { checkBatch } from "./batches.js";
import { findOperations, type Context } from "../language/context.js";
import type { EventsSpec, EventTypeSpec, WebhooksSpec } from "./schema.js";
import {
  checkSigningKeys,
  compileDestination,
  compileRetrying,
  planTargets,
  type TargetPlan,
} from "./targets.js";
import { commitScope, findRelated, isSpecific, Shapes, varsType } from "./templates.js";
import { addOperation, compileSubscriptions, declareRecovery, declareRotation } from "./subscriptions.js";
import { compileRecipe } from "../language/recipes.js";
import { compileCondition, compileTemplate } from "../language/templates.js";
import { given, listOf, toMilliseconds } from "../language/words.js";

export { eventsSchema, type EventsSpec } from "./schema.js";

/** Adds the stream, the rotation of secrets and recovery, before routes and access rules look for them. */
export function declareEventOperations(
  context: Context,
  spec: EventsSpec | null | undefined,
  isNamed: (operation: string) => boolean,
): void {
  const log = context.resources.get(EVENT_RESOURCE);
  if (log === undefined) return;
  const description = "Server-sent events, for the records that the caller may get.";
  addOperation(context, log, { name: "stream", kind: "stream", description });
  const subscriptions = spec?.webhooks?.subscriptions;
  if (typeof subscriptions !== "object") return;
  declareRotation(context, subscriptions);
  declareRecovery(context, subscriptions, isNamed);
}

function compileWebhooks(context: Context, spec: WebhooksSpec, used: boolean): Webhooks {
  const recipe = given(spec.signature);
  const destinations = Object.entries(spec.destinations ?? {}).map(
    ([name, destination]) =>
      [name, compileDestination(context, name, destination, recipe !== "none")] as const,
  );
  return {
    ...compileRetrying(spec),
    format: given(spec.format),
    batch: spec.batch ?? 1,
    signature: recipe === "none" ? undefined : compileRecipe(recipe),
    subscriptions: used ? compileSubscriptions(context, spec) : undefined,
    destinations: new Map(destinations),
  };
}

function findEmitting(context: Context, on: string | string[], at: Path): Operation[] {
  const found = listOf(on, at).flatMap(([pattern, where]) => {
    const operations = findOperations(context, pattern, where);
    const emitting = operations.filter(
      (operation) => operation.writes && !resourceOf(context.resources, operation).silent,
    );
    if (operations.length > 0 && emitting.length === 0)
      context.reporter.report(
        where,
        "unsuitable",
        "Only a writing operation of the spec's own resources can emit an event.",
      );
    return emitting;
  });
  return [...new Set(found)];
}

/** What all event types share while they are compiled. */
interface Common {
  readonly context: Context;
  readonly spec: EventsSpec;
  readonly shapes: Shapes;
  readonly plans: readonly TargetPlan[];
  readonly subscriptions: Subscriptions | undefined;
  /** The names of every type's `vars`. */
  readonly names: readonly string[];
}

function compileEmitter(
  common: Common,
  type: string,
  own: EventTypeSpec,
  resource: Resource,
  operations: readonly Operation[],
): Emitter {
  const { context, subscriptions } = common;
  const at = ["events", "types", type];
  const basic = commitScope(context, resource, operations);
  const when =
    own.when === undefined
      ? undefined
      : compileCondition(context, own.when, [...at, "when"], { scope: basic });
  const site = { scope: basic, guarded: new Set(when?.guards), public: true };
  const written = Object.entries(own.vars ?? {});
  const vars = varsType(Object.keys(own.vars ?? {}), common.names);
  const scope = { ...basic, vars };
  const shape = common.shapes.compile(own, at, refTo(resource), vars);
  const rule = common.spec.webhooks?.subscriptions;
  const matches =
    subscriptions === undefined || typeof rule !== "object" || rule.when === undefined
      ? undefined
      : compileCondition(context, rule.when, ["events", "webhooks", "subscriptions", "when"], {
          scope: { ...scope, subscription: refTo(mustGet(context.resources, subscriptions.resource)) },
        });
  return {
    type,
    when: when?.expression,
    vars: new Map(
      written.map(([name, value]) => [name, compileTemplate(context, value, [...at, "vars", name], site)]),
    ),
    shape,
    retries: own.retries?.map(toMilliseconds),
    related: findRelated(context, resource, shape),
    matches: matches?.expression,
    targets: common.plans.filter(({ types }) => types.has(type)).map(({ compile }) => compile(scope)),
  };
}

/** The shared templates may read fields that a dropped type's record lacks, so they get no `self`, `vars` or `records`. */
function compileRetired({ context, spec }: Common): EventShape {
  const plain = { id: "=event.id", type: "=event.type", timestamp: "=event.timestamp", data: "=record" };
  const body = isSpecific(spec.body) ? plain : spec.body;
  return new Shapes(context, { ...spec, body }).compile({}, [], ANY_JSON, ANY_JSON);
}

function toAge(text: string | undefined): number {
  return text === "forever" ? Infinity : toMilliseconds(given(text));
}

export function compileEvents(context: Context, spec: EventsSpec, auth?: Auth): Events {
  const declared = Object.entries(spec.types ?? {}).map(([type, written]) => {
    const short = typeof written === "string" || Array.isArray(written);
    const own: EventTypeSpec = short ? { on: written } : written;
    return {
      type,
      own,
      operations: findEmitting(context, own.on, ["events", "types", type, ...(short ? [] : ["on"])]),
    };
  });
  const webhooks = compileWebhooks(context, given(spec.webhooks), declared.length > 0);
  if (auth !== undefined) checkSigningKeys(context, webhooks, auth);
  const common: Common = {
    context,
    spec,
    shapes: new Shapes(context, spec),
    plans: planTargets(context, spec),
    subscriptions: webhooks.subscriptions,
    names: [...new Set(declared.flatMap(({ own }) => Object.keys(own.vars ?? {})))],
  };
  const emittedBy = new Map<string, Emitter[]>();
  const shapes = new Map<string, EventShape>();
  for (const { type, own, operations } of declared) {
    for (const name of new Set(operations.map(({ resource }) => resource))) {
      const emitting = operations.filter(({ resource }) => resource === name);
      const emitter = compileEmitter(common, type, own, mustGet(context.resources, name), emitting);
      shapes.set(`${type} ${name}`, emitter.shape);
      for (const { id } of emitting) emittedBy.set(id, [...(emittedBy.get(id) ?? []), emitter]);
    }
  }
  if (webhooks.batch > 1) checkBatch(context, shapes.values());
  const events = {
    types: new Map(declared.map(({ type, operations }) => [type, operations.map(({ id }) => id)])),
    emittedBy,
    shapes,
    retired: compileRetired(common),
    webhooks,
    emails: new Map(Object.entries(spec.emails ?? {}).map(([name, email]) => [name, compileRetrying(email)])),
    stream: {
      heartbeat: toMilliseconds(given(spec.stream?.heartbeat)),
      stall: toMilliseconds(given(spec.stream?.stall)),
    },
    keep: { events: toAge(spec.keep?.events), deliveries: toAge(spec.keep?.deliveries) },
  };
  if (auth !== undefined) checkAudience(context, auth, events);
  return events;
}
