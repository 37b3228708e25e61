// The resource that clients register webhooks in.
import type { Subscriptions } from "../../core/model/events.js";
import type { Path } from "../../core/model/json.js";
import { bareOperation } from "../../core/model/operations.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import { STRING, type Field, type UserFunction } from "../../core/model/value.js";
import { WEBHOOK_URL } from "../../core/values/formats.js";
import { generateText } from "../../core/values/random.js";
import { findField, findResource, type Context, type DraftResource } from "../language/context.js";
import type { SubscriptionsSpec, WebhooksSpec } from "./schema.js";
import { compileTemplate } from "../language/templates.js";
import { given, toMilliseconds } from "../language/words.js";

const AT = ["events", "webhooks", "subscriptions"];

/** The field at the end of a path such as `config.url`. */
function findMember(context: Context, resource: Resource, path: string, at: Path): Field | undefined {
  const [first = "", ...rest] = path.split(".");
  let field = findField(context, resource, first, at);
  for (const name of rest) {
    if (field === undefined) return undefined;
    const members = field.type.kind === "object" ? field.type.fields : new Map<string, Field>();
    field =
      members.get(name) ??
      context.reporter.reportUnknown(at, `field of ${field.name} named`, name, members.keys());
  }
  return field;
}

/** Adds an operation that the spec cannot write, modelled on one that it can. */
export function addOperation(
  context: Context,
  resource: DraftResource,
  own: Pick<Operation, "name" | "kind" | "description"> & Partial<Operation>,
): void {
  const operation: Operation = { ...bareOperation(resource.name, own.kind, own.name), ...own };
  resource.operations.set(operation.name, operation);
  context.operations.set(operation.id, operation);
}

export function declareRotation(
  context: Context,
  { resource: name, secret, rotate }: SubscriptionsSpec,
): void {
  const resource = context.resources.get(name ?? "");
  if (resource === undefined || rotate === undefined) return;
  const at = [...AT, "rotate"];
  const generator = resource.fields.get(secret ?? "")?.generate;
  if (secret === undefined || generator === undefined)
    return context.reporter.report(
      at,
      "missing_key",
      'Rotation needs a "secret" field of the resource itself, with "generate".',
    );
  if (resource.operations.has(rotate))
    return context.reporter.report(at, "duplicate", `${resource.name} has an operation "${rotate}" already.`);
  const draw: UserFunction = {
    name: "drawSecret",
    parameters: [],
    returns: STRING,
    call: (): string => generateText(generator),
  };
  const drawing = { ...context, functions: new Map([[draw.name, draw]]) };
  addOperation(context, resource, {
    name: rotate,
    kind: "transition",
    description: "Draws a new signing secret. The old one signs too for a while.",
    set: new Map([[secret, compileTemplate(drawing, "=drawSecret()", at, { scope: {} }, STRING)]]),
  });
}

/** `isNamed` says whether `allow` or a route names an operation, which asks for that of the built-in resource. */
export function declareRecovery(
  context: Context,
  { resource: name, recover }: SubscriptionsSpec,
  isNamed: (operation: string) => boolean,
): void {
  const resource = context.resources.get(name ?? "");
  if (resource === undefined) return;
  const isImplied =
    resource.builtIn === true && !resource.operations.has("recover") && isNamed(`${resource.name}.recover`);
  const own = recover ?? (isImplied ? "recover" : undefined);
  if (own === undefined) return;
  if (resource.operations.has(own))
    return context.reporter.report(
      [...AT, "recover"],
      "duplicate",
      `${resource.name} has an operation "${own}" already.`,
    );
  addOperation(context, resource, {
    name: own,
    kind: "recover",
    description: "Enables it, and sends again now each delivery that has failed or waits for a retry.",
  });
}

function compileEnabled(
  context: Context,
  resource: Resource,
  written: SubscriptionsSpec["enabled"],
): Subscriptions["enabled"] {
  if (written === undefined) return undefined;
  const at = [...AT, "enabled"];
  const { field, off = false, reason } = typeof written === "string" ? { field: written } : written;
  const type = findField(context, resource, field, at)?.type;
  const fits =
    typeof off === "boolean"
      ? type?.kind === "boolean"
      : type?.kind === "string" && type.enum?.includes(off) !== false;
  if (type !== undefined && !fits) {
    context.reporter.report(at, "invalid_value", `"${field}" cannot have the value ${JSON.stringify(off)}.`, {
      hint: 'Name the value that means disabled in "off".',
    });
  }
  const told = reason === undefined ? undefined : findField(context, resource, reason, [...at, "reason"]);
  if (told !== undefined && (told.type.kind !== "string" || told.role !== "data"))
    context.reporter.report([...at, "reason"], "wrong_type", "This field must be a string.");
  return { field, off, reason };
}

export function compileSubscriptions(context: Context, webhooks: WebhooksSpec): Subscriptions | undefined {
  const spec = given(webhooks.subscriptions);
  const resource =
    spec === false ? undefined : findResource(context, given(spec.resource), [...AT, "resource"]);
  if (spec === false || resource === undefined) return undefined;
  const { reporter } = context;
  const [url, types, secret, version] = (["url", "types", "secret", "version"] as const).map((key) => {
    const path = spec[key];
    return path === undefined ? undefined : findMember(context, resource, path, [...AT, key])?.type;
  });
  const refuse = (key: string, wanted: string): void =>
    reporter.report([...AT, key], "wrong_type", `This field must be ${wanted}.`);
  if (spec.url === undefined)
    reporter.report(AT, "missing_key", 'The key "url" is missing here.', { onKey: true });
  if (spec.secret === undefined && webhooks.signature !== "none") {
    const hint = 'Name its field, or write "signature: none".';
    reporter.report(AT, "missing_key", 'Deliveries are signed, so subscriptions need a "secret".', {
      hint,
      onKey: true,
    });
  }
  if (url && (url.kind !== "string" || url.format !== WEBHOOK_URL))
    refuse("url", `a string with format: ${WEBHOOK_URL}`);
  if (types && (types.kind !== "array" || types.items.kind !== "string"))
    refuse("types", "an array of strings");
  if (secret && secret.kind !== "string") refuse("secret", "a string");
  if (version && version.kind !== "string") refuse("version", "a string");
  const holder = resource.fields.get(spec.secret ?? "");
  const filled =
    holder?.required === true || holder?.generate !== undefined || holder?.default?.kind === "literal";
  if (holder?.readOnly === true && !filled && webhooks.signature !== "none") {
    const message = `Subscribers cannot send "${holder.name}", and where it stays unset their deliveries go unsigned.`;
    reporter.report([...AT, "secret"], "insecure", message, { hint: 'Make it "required".', warning: true });
  }
  const disableAfter = given(spec.disableAfter);
  return {
    resource: resource.name,
    url: spec.url ?? "",
    types: spec.types,
    secret: spec.secret,
    version: spec.version,
    enabled: compileEnabled(context, resource, spec.enabled),
    rotate: spec.rotate && `${resource.name}.${spec.rotate}`,
    overlap: toMilliseconds(given(spec.overlap)),
    disableAfter: disableAfter === "never" ? Infinity : toMilliseconds(disableAfter),
  };
}
