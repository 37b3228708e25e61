// Which of a route's entries takes a request.
import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { readsMember } from "../../core/expression/reads.js";
import type { Caller } from "../../core/model/auth.js";
import { CodeFault } from "../../core/model/code.js";
import type { Choice, PlainRoute, Route } from "../../core/model/endpoints.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import { once } from "../../core/model/once.js";
import type { Expression } from "../../core/model/value.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { BodyHold } from "./memory.js";
import type { Exchange } from "./message.js";
import { describeRequest, loadBody } from "./variables.js";

const needsBody = once((when: Expression) => readsMember([when], "request", ["body"]));

/** One that lacks what it reads does not hold. Where the user's code fails, a later entry must not accept the request. */
function holds(when: Expression, variables: Variables): boolean {
  try {
    return evaluateCondition(when, variables, NO_RECORDS);
  } catch (error) {
    if (error instanceof SpecFault && !(error.cause instanceof CodeFault)) return false;
    throw error;
  }
}

/** The body is parsed when the first `when` that reads it is reached. */
export async function chooseEntry(
  { model, clock }: Engine,
  exchange: Exchange,
  { method, path, entries }: Choice,
  { caller, version }: { readonly caller: Caller; readonly version: string },
  hold: BodyHold | undefined,
): Promise<Route | PlainRoute> {
  const now = clock.now(caller.tenant);
  for (const entry of entries) {
    const { when } = entry;
    if (when === undefined) return entry;
    if (needsBody(when)) {
      await hold?.take(caller.tenant);
      await loadBody(model, exchange);
    }
    if (holds(when, { caller, version, now, request: describeRequest(exchange) })) return entry;
  }
  throw new Refusal("not_found", `${method} ${path} takes only certain requests, and this is none of them.`);
}
