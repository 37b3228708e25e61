// From an admitted request to a call, and from its result to the reply. Only the engine touches the database.
import type { Variables } from "../../core/expression/evaluate.js";
import { hasBody } from "../../core/model/endpoints.js";
import { layoutOf } from "../../core/wire/layout.js";
import type { RecordCall } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { readBody } from "./body.js";
import { readRevisions, skipIfUnchanged } from "./etag.js";
import type { EventStreams } from "./event-stream.js";
import { readExpansion } from "./expand.js";
import { readIdempotencyKey, toRepeatable } from "./idempotency.js";
import { readPageRequest } from "./list.js";
import { headerOf, type Admitted, type WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { asksForStream } from "./reconnect.js";
import { repeatsOf } from "./repeats.js";
import { replyWithPage, replyWithRecord } from "./reply.js";
import { checkParameters, readSelection } from "./select.js";
import { readInputs, readKeys, readParameters, readSent } from "./sent.js";
import { acknowledge } from "./signed.js";
import { describeUpdate } from "./shown.js";
import { describeRequest } from "./variables.js";

/** What a route's expressions see. Few routes have any. */
function variablesOf({ clock }: Engine, exchange: Admitted): () => Variables {
  const { caller, version } = exchange.actor;
  let now: number | undefined;
  return () => ({
    caller,
    version,
    now: (now ??= clock.now(caller.tenant)),
    request: describeRequest(exchange),
  });
}

async function read(engine: Engine, exchange: Admitted): Promise<WireReply> {
  const { model } = engine;
  const { request, actor, route } = exchange;
  const { operation } = route;
  const variables = variablesOf(engine, exchange);
  const parameters = hasBody(route.method)
    ? await readParameters(model, exchange)
    : new QueryParameters(exchange.query);
  readKeys(exchange, parameters);
  checkParameters(route, exchange, variables);
  const expansion = readExpansion(model, exchange, parameters);
  if (operation.output === "page") {
    const asked = readPageRequest(model, exchange, parameters, variables);
    return await engine.execute(actor, asked.call, {
      render: (page, scene) => replyWithPage(scene, exchange, asked, page, expansion),
    });
  }
  parameters.finish(route.request);
  const selection = readSelection(model, exchange, variables);
  const call: RecordCall = {
    output: "record",
    operation,
    selection,
    revisions: readRevisions(request, "if-match"),
  };
  return await engine.execute(actor, call, {
    render: (result, scene) =>
      skipIfUnchanged(request, replyWithRecord(scene, exchange, selection.resource, result, expansion)),
  });
}

async function write(engine: Engine, exchange: Admitted): Promise<WireReply> {
  const { model } = engine;
  const { request, actor, route, version, receipt } = exchange;
  const variables = variablesOf(engine, exchange);
  const sent = readSent(model, exchange, await readBody(request, model.limits, route.request.formats));
  readKeys(exchange, sent.query, sent.body);
  checkParameters(route, exchange, variables);
  const expansion = readExpansion(model, exchange, sent.query);
  const key = receipt === undefined ? readIdempotencyKey(model, exchange, sent) : undefined;
  const inputs = readInputs(model, exchange, sent, variables);
  sent.query.finish(route.request, () => [...layoutOf(model, route, version).query.members.keys()]);
  const selection = readSelection(model, exchange, variables);
  const { resource } = selection;
  const { keep, echo } = describeUpdate(model, exchange, resource, sent.body, inputs);
  const call: RecordCall = {
    output: "record",
    operation: route.operation,
    selection,
    body: inputs.body,
    violations: inputs.violations,
    replace: route.replace,
    keep,
    revisions: readRevisions(request, "if-match"),
    excluded: readRevisions(request, "if-none-match"),
    repeatable: key === undefined ? undefined : toRepeatable(key, exchange, inputs),
    receipt,
    visit: route.operation.flow && {
      address: request.address,
      agent: headerOf(request, "user-agent"),
      cookies: request.headers.cookie,
      url: request.url,
    },
  };
  return await engine.execute(actor, call, {
    render: (result, scene) => replyWithRecord(scene, exchange, resource, result, expansion),
    echo,
    repeats: key === undefined ? undefined : repeatsOf(model, exchange, resource),
    acknowledge: receipt && ((): WireReply => acknowledge(model, exchange)),
  });
}

export function perform(engine: Engine, streams: EventStreams, exchange: Admitted): Promise<WireReply> {
  const { operation } = exchange.route;
  if (asksForStream(engine.model, operation, exchange.request)) return streams.open(exchange);
  return operation.writes ? write(engine, exchange) : read(engine, exchange);
}
