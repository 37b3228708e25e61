// From an admitted request to its operation, and back.
import { checkAddresses } from "../engine/addresses.js";
import type { Engine } from "../engine/engine.js";
import { notFound, readPage } from "../engine/read.js";
import { runCommand } from "../engine/run.js";
import type { Work } from "../engine/work.js";
import type { Violation } from "../model/errors.js";
import { mustGet } from "../model/model.js";
import { idOf, isWrite, type Resource } from "../model/resource.js";
import type { Id, TimeFormat, Value, Values } from "../model/value.js";
import type { AddressGuard } from "../net/address-guard.js";
import { readText } from "../values/read.js";
import { lensOf } from "../versions/lens.js";
import { readBody } from "./body.js";
import { readRevisions, skipIfUnchanged } from "./etag.js";
import { readExpansion } from "./expand.js";
import { performOnce, readIdempotency } from "./idempotency.js";
import { readListQuery } from "./list.js";
import type { Admitted, WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { replyWithPage, replyWithRecord } from "./reply.js";

type Parameters = ReadonlyMap<string, string>;

function readKey({ route }: Admitted, resource: Resource, parameters: Parameters, time: TimeFormat): Values {
  const key: Record<string, Value> = {};
  for (const [parameter, field] of route.key) {
    const value = readText(mustGet(resource.fields, field).type, mustGet(parameters, parameter), time);
    if (value === undefined) throw notFound(resource);
    key[field] = value;
  }
  return key;
}

export async function perform(engine: Engine, guard: AddressGuard, exchange: Admitted): Promise<WireReply> {
  const { model } = engine;
  const { request, actor, version, parameters } = exchange;
  const { operation } = exchange.route;
  const resource = mustGet(model.resources, operation.resource);
  const sent = isWrite(operation) ? await readBody(request, model.limits) : {};
  const query = new QueryParameters(exchange.query);
  const expansion = readExpansion(model, exchange, query);

  if (operation.kind === "list") {
    const listing = readListQuery(model, exchange, resource, query);
    return engine.read(actor, async (work) =>
      replyWithPage(work, exchange, resource, listing, await readPage(work, resource, listing), expansion),
    );
  }

  query.refuseRest();
  const violations: Violation[] = [];
  const takesFields = operation.kind === "create" || operation.kind === "update";
  const body = takesFields ? lensOf(model, version, resource.name).up(sent, violations) : sent;
  const run = async (work: Work): Promise<{ reply: WireReply; id: Id }> => {
    const key = readKey(exchange, resource, parameters, model.endpoints.time.input);
    const record = await runCommand(work, {
      operation,
      key,
      body,
      violations,
      revisions: readRevisions(request),
    });
    return {
      reply: await replyWithRecord(work, exchange, resource, record, expansion),
      id: idOf(resource, record.values),
    };
  };
  if (!isWrite(operation)) return skipIfUnchanged(request, (await engine.read(actor, run)).reply);

  const repeatable = readIdempotency(model, exchange, parameters.values(), sent);
  violations.push(...(await checkAddresses(guard, resource, operation, body)));
  // The reply is rendered inside the transaction, so a template that fails takes the write with it.
  return engine.write(actor, async (work) =>
    repeatable === undefined
      ? (await run(work)).reply
      : performOnce(work, exchange, resource, repeatable, () => run(work)),
  );
}
