import { writeCookie } from "../../runtime/auth/cookies.js";
import { createLink } from "../../runtime/files/links.js";
import type { Scene, PageResult, RecordResult } from "../../runtime/engine/call.js";
import type { Variables } from "../../core/expression/evaluate.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { renderHeaders, renderTemplate } from "../../core/expression/template.js";
import type { Reply } from "../../core/model/endpoints.js";
import type { Json } from "../../core/model/json.js";
import { writeBody } from "../../core/model/media.js";
import { merge } from "../../core/model/merge.js";
import { once } from "../../core/model/once.js";
import { SERVICE, type Resource } from "../../core/model/resource.js";
import { expressionsOfMessage, type Value, type Values } from "../../core/model/value.js";
import { eventVariables, renderEvent } from "../../core/render/event.js";
import { renderLogged } from "../../core/render/event-log.js";
import { renderRecord, viewOf as viewOfCaller, type Expansion, type View } from "../../core/render/record.js";
import type { Writing } from "../../core/values/write.js";
import { replyWithRefusal } from "./errors.js";
import { createEtag } from "./etag.js";
import type { PageRequest } from "./list.js";
import { locationOf } from "./location.js";
import type { Admitted, WireReply } from "./message.js";
import { describePage } from "./page.js";
import { applyPicks, type Picks } from "./picks.js";
import { describeRequest } from "./variables.js";
import { renderRows, type ReportColumn } from "../../core/render/report.js";
import { renderResult } from "../../core/render/result.js";

/** Whose eyes the records of a reply are shown to. */
export function viewOf(scene: Scene, exchange: Admitted): View {
  const view = viewOfCaller(scene, exchange.version, { request: exchange.variable });
  const { request, actor, links } = exchange;
  view.link = (...subject): string => request.origin + createLink(scene, actor.caller.tenant, ...subject);
  if (links !== undefined)
    view.watch = (...subject): string | undefined => {
      const link = links.create(actor, ...subject, scene.variables.now as number);
      return link && request.origin + link;
    };
  return view;
}

function show(view: View, resource: Resource, values: Values, expansion: Expansion, created = false): Json {
  if (resource.holds === "events") return renderEvent(view, eventVariables(view, values));
  return renderRecord(view, resource, values, expansion, created);
}

const needsRequest = once((reply: Reply) =>
  expressionsOfMessage(reply).some(({ variables }) => "request" in variables),
);

/** The variables of one reply. Those of a record's reply and a list's are added as they become known. */
type ReplyVariables = Record<string, Value | undefined>;

/** Few templates read the request, which is costly to describe. */
function variablesFor({ variables }: Scene, exchange: Admitted, reply: Reply): ReplyVariables {
  const { caller, now, version } = variables;
  const { resource, plural } = exchange.route.nouns;
  return {
    caller,
    now,
    version,
    resource,
    plural,
    request: needsRequest(reply) ? describeRequest(exchange) : undefined,
  };
}

/** `finish` may add the variables that only headers see. */
export function fillReply(
  reply: Reply,
  variables: Variables,
  { lookup, writing }: { readonly lookup: Lookup; readonly writing: Writing },
  finish?: (body: string) => void,
): WireReply {
  const tree = reply.body && renderTemplate(reply.body, variables, lookup, writing);
  const [body, type] = tree === undefined ? [] : writeBody(tree, reply.mediaType);
  const headers: Record<string, string> = type === undefined ? {} : { "content-type": type };
  if (reply.headers.size > 0) {
    finish?.(body ?? "");
    renderHeaders(reply.headers, variables, lookup, writing, headers);
  }
  return { status: reply.status, headers, body };
}

/** The body in which `reply`, of another route, would show a record to this caller. */
export function previewRecord(
  scene: Scene,
  exchange: Admitted,
  resource: Resource,
  values: Values,
  reply: Reply | undefined,
): Json | undefined {
  const view = viewOf(scene, exchange);
  const record = renderRecord(view, resource, values);
  if (reply?.body === undefined) return record;
  const variables = merge(variablesFor(scene, exchange, reply), {
    self: values,
    record,
    location: reply.readsLocation === true ? locationOf(scene, exchange, resource, values) : undefined,
  });
  return renderTemplate(reply.body, variables, view.lookup, view.writing);
}

/** For an action that answers with something else than its record. */
function replyWithValue(scene: Scene, exchange: Admitted, { record, value }: RecordResult): WireReply {
  const { reply, operation } = exchange.route;
  const view = viewOf(scene, exchange);
  const variables = variablesFor(scene, exchange, reply);
  variables.self = record.values;
  variables.result = operation.returns && renderResult(view, operation, value);
  scene.meter.hold(view.size.bytes);
  return fillReply(reply, variables, view);
}

function replyWithOutcome(
  scene: Scene,
  exchange: Admitted,
  resource: Resource,
  result: RecordResult,
  expansion: Expansion,
  picks: Picks | undefined,
): WireReply {
  const { route } = exchange;
  const { created, failure } = result;
  const { values, revision } = result.record;
  if (route.operation.output === "value" && failure === undefined)
    return replyWithValue(scene, exchange, result);
  if (resource === SERVICE && failure !== undefined) return replyWithRefusal(scene.model, exchange, failure);
  const view = viewOf(scene, exchange);
  const reply = (created ? route.created : undefined) ?? route.reply;
  const expanded = expansion.size === 0 ? "" : [...expansion.keys()].join();
  const reveals =
    created ||
    route.operation.flow === true ||
    route.operation.id === scene.model.events.webhooks.subscriptions?.rotate;
  const record = applyPicks(show(view, resource, values, expansion, reveals), picks);
  scene.meter.hold(view.size.bytes);
  if (failure !== undefined) return replyWithRefusal(scene.model, exchange, failure, record);
  const variables = variablesFor(scene, exchange, reply);
  variables.self = values;
  variables.record = record;
  variables.location =
    reply.readsLocation === true ? locationOf(scene, exchange, resource, values) : undefined;
  return fillReply(reply, variables, view, (body) => {
    variables.etag = createEtag(revision, `${view.version.name} ${expanded}`, body);
  });
}

export function replyWithRecord(
  scene: Scene,
  exchange: Admitted,
  resource: Resource,
  result: RecordResult,
  expansion: Expansion,
  picks?: Picks,
): WireReply {
  const reply = replyWithOutcome(scene, exchange, resource, result, expansion, picks);
  if (exchange.route.operation.flow !== true) return reply;
  const set = result.cookie && { "set-cookie": writeCookie(result.cookie) };
  return { ...reply, headers: { ...reply.headers, "cache-control": "no-store", ...set } };
}

export function showItems(
  scene: Scene,
  view: View,
  resource: Resource,
  page: PageResult,
  expansion: Expansion,
): Json[] {
  // One record can always be read, however large. Shaped ones are counted as they are shown.
  if (page.records.length > 1 && resource.shape === undefined) view.size.add(0, page.bytes);
  const items = scene.records.each(page.records, ({ values }) =>
    resource.holds === "events"
      ? renderLogged(view, values, scene.observe)
      : show(view, resource, values, expansion),
  );
  scene.meter.hold(view.size.bytes);
  return items;
}

export function replyWithRows(
  scene: Scene,
  exchange: Admitted,
  columns: readonly ReportColumn[],
  rows: readonly Values[],
): WireReply {
  const { reply } = exchange.route;
  const view = viewOf(scene, exchange);
  const variables = variablesFor(scene, exchange, reply);
  variables.items = renderRows(columns, rows, view.writing);
  return fillReply(reply, variables, view);
}

export function replyWithPage(
  scene: Scene,
  exchange: Admitted,
  request: PageRequest,
  page: PageResult,
  expansion: Expansion,
  picks: Picks | undefined,
): WireReply {
  const { reply } = exchange.route;
  const view = viewOf(scene, exchange);
  const variables = variablesFor(scene, exchange, reply);
  variables.items = applyPicks(
    showItems(scene, view, request.call.selection.resource, page, expansion),
    picks,
  );
  variables.page = describePage(exchange, request, page);
  return fillReply(reply, variables, view);
}
