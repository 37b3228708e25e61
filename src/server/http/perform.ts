// From an admitted request to its operation, and back.
import { checkAddresses } from "../../runtime/engine/addresses.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { foreseeWrite } from "../../runtime/engine/foresee.js";
import { foreseeReplay } from "../../runtime/engine/replay.js";
import { locate, readPage } from "../../runtime/engine/read.js";
import { checkRevision } from "../../runtime/engine/revisions.js";
import { runCommand } from "../../runtime/engine/run.js";
import type { Work } from "../../runtime/engine/work.js";
import type { Variables } from "../../core/expression/evaluate.js";
import { hasBody } from "../../core/model/endpoints.js";
import { mustGet } from "../../core/model/model.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import type { AddressGuard } from "../../runtime/net/address-guard.js";
import { readBody } from "./body.js";
import { readRevisions, skipIfUnchanged } from "./etag.js";
import { readExpansion } from "./expand.js";
import { findRepeat, keepForRepeat, readIdempotencyKey, toRepeatable } from "./idempotency.js";
import { layoutOf } from "../../core/wire/layout.js";
import { readListing } from "./list.js";
import type { Admitted, WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { replyWithPage, replyWithRecord } from "./reply.js";
import { checkParameters, readSelectedId, selectKey, selectValues } from "./select.js";
import { readInputs, readKeys, readParameters, readSent } from "./sent.js";
import { describeUpdate } from "./shown.js";
import { describeRequest } from "./variables.js";

/** What a route's expressions see before there is a transaction. */
function variablesOf({ clock }: Engine, exchange: Admitted): Variables {
  const { caller, version } = exchange.actor;
  return { caller, version, now: clock.now(caller.tenant), request: describeRequest(exchange) };
}

function read(
  engine: Engine,
  exchange: Admitted,
  resource: Resource,
  parameters: QueryParameters,
): Promise<WireReply> {
  const { request, actor, route } = exchange;
  const { operation } = route;
  readKeys(exchange, parameters);
  checkParameters(route, exchange, () => variablesOf(engine, exchange));
  const expansion = readExpansion(engine.model, exchange, parameters);
  if (operation.target === "many") {
    return engine.read(actor, async (work) => {
      const listing = await readListing(work, exchange, resource, parameters);
      const page = await readPage(work, resource, listing.query);
      return await replyWithPage(work, exchange, resource, listing, page, expansion);
    });
  }
  parameters.finish(route.request);
  return engine.read(actor, async (work) => {
    const record = await locate(work, resource, await selectKey(work, exchange, resource));
    checkRevision(resource, record, { revisions: readRevisions(request, "if-match") });
    return skipIfUnchanged(request, await replyWithRecord(work, exchange, resource, record, expansion));
  });
}

async function write(
  engine: Engine,
  guard: AddressGuard,
  exchange: Admitted,
  resource: Resource,
): Promise<WireReply> {
  const { model } = engine;
  const { request, actor, route, version } = exchange;
  const { operation } = route;
  const variables = (): Variables => variablesOf(engine, exchange);
  const sent = readSent(model, exchange, await readBody(request, model.limits, route.request.formats));
  readKeys(exchange, sent.query, sent.body);
  checkParameters(route, exchange, variables);
  const expansion = readExpansion(model, exchange, sent.query);
  const idempotencyKey = readIdempotencyKey(model, exchange, sent);
  const inputs = readInputs(model, exchange, sent, variables);
  sent.query.finish(route.request, () => [...layoutOf(model, route, version).query.members.keys()]);
  const repeatable =
    idempotencyKey === undefined ? undefined : toRepeatable(idempotencyKey, exchange, inputs);
  const { body } = inputs;
  const violations = inputs.violations.concat(await checkAddresses(guard, resource, operation, body));

  // The reply is rendered inside the transaction, so a template that fails takes the write with it.
  const run = async (work: Work): Promise<WireReply> => {
    const repeated = repeatable && (await findRepeat(work, exchange, resource, repeatable, expansion));
    if (repeated !== undefined) return repeated;
    const creates = operation.kind === "create";
    const { selector } = route;
    const { replace, keep, echoOf } = describeUpdate(work, exchange, resource, sent.body, inputs);
    const record = await runCommand(work, {
      operation,
      key: creates ? {} : await selectKey(work, exchange, resource),
      fixed: creates && selector.matches.size > 0 ? await selectValues(work, exchange, selector) : undefined,
      body,
      replace,
      keep,
      echoOf,
      violations,
      revisions: readRevisions(request, "if-match"),
      excluded: readRevisions(request, "if-none-match"),
    });
    const reply = await replyWithRecord(work, exchange, resource, record, expansion);
    if (repeatable !== undefined) await keepForRepeat(work, repeatable, idOf(resource, record.values), reply);
    return reply;
  };
  return await engine.write(actor, run, (sql) => {
    const id = readSelectedId(model, exchange, resource);
    const reads = foreseeWrite(sql, model, actor.caller.tenant, { operation, id, body });
    return repeatable === undefined ? reads : [...reads, foreseeReplay(sql, model, actor, repeatable)];
  });
}

export function perform(engine: Engine, guard: AddressGuard, exchange: Admitted): Promise<WireReply> {
  const { operation, method } = exchange.route;
  const resource = mustGet(engine.model.resources, operation.resource);
  if (operation.writes) return write(engine, guard, exchange, resource);
  if (hasBody(method))
    return readParameters(engine.model, exchange).then((parameters) =>
      read(engine, exchange, resource, parameters),
    );
  try {
    return read(engine, exchange, resource, new QueryParameters(exchange.query));
  } catch (error) {
    return Promise.reject(error as Error);
  }
}
