// Routes without an operation.
import { passes } from "../../core/expression/evaluate.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import type { PlainRoute } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import { writingOf } from "../../core/render/record.js";
import type { Exchange, WireReply } from "./message.js";
import { fillReply } from "./reply.js";
import { checkParameters } from "./select.js";
import { describeRequest, loadBody } from "./variables.js";

/** Unless the route is public, the exchange has passed the checks up to the version. */
export async function answerPlainly(
  { model, clock }: Engine,
  exchange: Exchange,
  route: PlainRoute,
): Promise<WireReply> {
  const { caller, version } = exchange.actor ?? {};
  const request = describeRequest(exchange);
  const variables = { caller, version, now: clock.now(caller?.tenant ?? ""), request };
  if (!passes(route.allow, variables, NO_RECORDS))
    throw new Refusal("forbidden", `These credentials do not allow ${route.method} ${route.path}.`);
  checkParameters(route, exchange, () => variables);
  if (route.error !== undefined)
    throw new Refusal(route.error, `This service does not carry out ${route.method} ${route.path}.`);
  if (route.readsBody) await loadBody(model, exchange);
  const full = route.readsBody ? { ...variables, request: describeRequest(exchange) } : variables;
  return fillReply(route.reply, full, { lookup: NO_RECORDS, writing: writingOf(model) });
}
