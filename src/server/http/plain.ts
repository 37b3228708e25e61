// Routes without an operation.
import { passes } from "../../core/expression/evaluate.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import type { PlainRoute } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { ANY_JSON } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import { readBody } from "./body.js";
import { decodeForm } from "./form.js";
import type { Exchange, WireReply } from "./message.js";
import { fillReply } from "./reply.js";
import { checkParameters } from "./select.js";
import { describeRequest } from "./variables.js";

async function readAnyBody({ limits }: Model, { request }: Exchange): Promise<Json> {
  const body = await readBody(request, limits, ["json", "form", "multipart"]);
  return body.form === undefined
    ? body.json
    : decodeForm(ANY_JSON, body.form, { empty: "text" }, limits.nesting);
}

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
  const full = route.readsBody
    ? { ...variables, request: { ...request, body: await readAnyBody(model, exchange) } }
    : variables;
  return fillReply(route.reply, full, { lookup: NO_RECORDS, writing: writingOf(model) });
}
