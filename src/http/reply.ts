import { isVisible } from "../engine/access.js";
import type { Page } from "../engine/read.js";
import type { Work } from "../engine/work.js";
import type { Variables } from "../expression/evaluate.js";
import { renderHeaders, renderTemplate } from "../expression/template.js";
import type { Json } from "../model/json.js";
import type { Model } from "../model/model.js";
import type { Query } from "../model/query.js";
import { EVENT_RESOURCE, idOf, type Resource, type StoredRecord } from "../model/resource.js";
import type { Values } from "../model/value.js";
import { eventVariables, renderEvent } from "../render/event.js";
import { renderRecord, writingOf, type Expansion, type View } from "../render/record.js";
import { createEtag } from "./etag.js";
import { describePage } from "./list.js";
import type { Admitted, WireReply } from "./message.js";

function viewOf(work: Work, { version }: Admitted): View {
  const { model, records } = work;
  return {
    model,
    version,
    lookup: records,
    writing: writingOf(model),
    isVisible: (resource: Resource, values: Values): boolean => isVisible(work, resource, values),
  };
}

function show(view: View, resource: Resource, values: Values, expansion: Expansion, created = false): Json {
  if (resource.name === EVENT_RESOURCE) return renderEvent(view, eventVariables(view, values));
  return renderRecord(view, resource, values, expansion, created);
}

/** Where a new record can be read, or failing that, below the path that made it. */
function locationOf(model: Model, exchange: Admitted, resource: Resource, values: Values): string {
  const route = model.endpoints.routes.find(
    ({ operation }) => operation.resource === resource.name && operation.kind === "get",
  );
  if (route === undefined)
    return `${exchange.path.replace(/\/$/, "")}/${encodeURIComponent(idOf(resource, values))}`;
  return route.path.replace(/\{([^}]+)\}/g, (_, name: string) =>
    encodeURIComponent(values[route.key.get(name) ?? ""] as string),
  );
}

function fill(
  view: View,
  { route: { reply } }: Admitted,
  variables: Variables,
  more: (body: string) => Variables,
): WireReply {
  const tree = reply.body && renderTemplate(reply.body, variables, view.lookup, view.writing);
  const body = tree === undefined ? undefined : JSON.stringify(tree);
  const headers: Record<string, string> = body === undefined ? {} : { "content-type": reply.mediaType };
  if (reply.headers.size > 0)
    renderHeaders(reply.headers, { ...variables, ...more(body ?? "") }, view.lookup, view.writing, headers);
  return { status: reply.status, headers, body };
}

export function replyWithRecord(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  { values, revision }: StoredRecord,
  expansion: Expansion,
): Promise<WireReply> {
  const view = viewOf(work, exchange);
  const created = exchange.route.operation.kind === "create";
  const variant = `${view.version.name} ${[...expansion.keys()].join()}`;
  return work.records.resolve(() => {
    const record = show(view, resource, values, expansion, created);
    const variables = {
      ...work.variables,
      request: exchange.variable,
      resource: resource.name,
      self: values,
      record,
    };
    return fill(view, exchange, variables, (body) => ({
      etag: createEtag(revision, variant, body),
      location: created ? locationOf(work.model, exchange, resource, values) : undefined,
    }));
  });
}

export async function replyWithPage(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  query: Query,
  page: Page,
  expansion: Expansion,
): Promise<WireReply> {
  const view = viewOf(work, exchange);
  const items = await work.records.resolveEach(page.records, ({ values }) =>
    show(view, resource, values, expansion),
  );
  const variables = {
    ...work.variables,
    request: exchange.variable,
    resource: resource.name,
    items,
    page: describePage(resource, query, page),
  };
  return work.records.resolve(() => fill(view, exchange, variables, () => ({})));
}
