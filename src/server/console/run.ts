// Runs the operations that the console offers.
import { z } from "zod";
import { DIRECTORY } from "../../core/model/accounts.js";
import { isCallerName } from "../../core/model/auth.js";
import { Refusal, type Violation } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { idOf, resourceOf, type Operation } from "../../core/model/resource.js";
import { quote } from "../../core/values/text.js";
import { toInput } from "../../core/values/write.js";
import {
  readId,
  selectAll,
  selectById,
  type Actor,
  type RecordCall,
  type Selection,
} from "../../runtime/engine/call.js";
import { wordRefusal } from "../http/errors.js";
import { openExchange } from "../http/handler.js";
import { object, parse, text, type Call, type Desk } from "./call.js";
import { isOffered } from "./fields.js";
import type { Outcome } from "./types.js";
import { showField, showFields } from "./values.js";

const RUN = z.strictObject({
  operation: text,
  id: text.optional(),
  /** The one that the operator was looking at. */
  revision: z.int().optional(),
  input: object.optional(),
  /** What expressions see as `caller.id`. */
  subject: text.refine(isCallerName, 'must have 1 to 255 characters and not start with "$"').optional(),
});

/** An operator writes as they would over the API. */
export function writerOf({ actor, placed }: Desk, operation: Operation): Actor {
  const { operator, ...system } = actor;
  if (operator === undefined) return actor;
  if (operation.realm !== undefined) return { ...system, caller: { ...operator, tenant: DIRECTORY } };
  return { ...system, caller: placed?.caller ?? operator, pass: placed?.pass };
}

/** By a rule that asks only who the caller is. */
export function checkOperator(desk: Desk, operation: Operation): void {
  const writer = writerOf(desk, operation);
  if (writer !== desk.actor) desk.engine.checkCaller(writer, operation);
}

export function findOffered(desk: Desk, id: string): Operation {
  const { model } = desk.engine;
  const operation = model.operations.get(id);
  if (operation === undefined || !isOffered(model, operation))
    throw new Refusal("not_found", `The console offers no operation ${quote(id)}.`);
  checkOperator(desk, operation);
  return operation;
}

export function selectTarget(model: Model, operation: Operation, id = ""): Selection {
  const resource = resourceOf(model.resources, operation);
  return operation.target === "one" ? selectById(resource, readId(resource, id)) : selectAll(resource);
}

/** In the words that the spec has for it. Its wording of the runtime's own errors is for programs, and often says less. */
function reword(
  { engine: { model }, request, actor }: Call,
  operation: Operation,
  refusal: Refusal,
): Refusal {
  const { code, facts } = refusal;
  // They read past row rules, but do not write past them.
  if (code === "not_found" && actor.operator !== undefined)
    return new Refusal(code, "The record is gone, or the spec's rules keep your roles from it.", facts);
  const route = model.endpoints.routes.find((one) => one.operation.id === operation.id);
  const worded = wordRefusal(model, { ...openExchange(request), route }, refusal);
  const error = model.errors.codes.get(code);
  const rule = model.resources.get(facts.resource ?? "")?.invariants.find(({ name }) => name === facts.rule);
  const isOwn = facts.worded === true || (error?.builtIn === false && error.message !== undefined);
  const message = isOwn ? worded.message : rule?.description;
  const violations = facts.violations?.map((one, at): Violation => ({
    ...one,
    detail: message ?? worded.violations[at]?.reason ?? one.detail,
  }));
  return new Refusal(code, message ?? refusal.message, { ...facts, violations });
}

export async function runOperation(call: Call): Promise<Outcome> {
  const { engine, actor, uploads } = call;
  const { model } = engine;
  const run = parse(RUN, call.body);
  const operation = findOffered(call, run.operation);
  const resource = resourceOf(model.resources, operation);
  const { time } = model.endpoints;
  if (actor.operator !== undefined && run.subject !== undefined)
    throw new Refusal("forbidden", "An operator acts in their own name.");
  const asked: RecordCall = {
    output: "record",
    operation,
    selection: selectTarget(model, operation, run.id),
    uploads,
    body: toInput(new Map([...resource.fields, ...operation.input]), run.input ?? {}, time.input),
    verbatim: true,
    revisions: run.revision === undefined ? undefined : [run.revision],
    subject: run.subject,
  };
  const { record, failure, value } = await engine
    .execute(writerOf(call, operation), asked, {
      render: (result) => result,
      // An operator sees more than a client does, so what looks unchanged on the wire may be an edit.
      echo: (_, values) => toInput(resource.fields, showFields(resource.fields, values), time.input),
    })
    .catch((error: unknown) => {
      throw error instanceof Refusal ? reword(call, operation, error) : error;
    });
  const once = [...resource.fields.values()].filter(
    ({ shownOnce, writeOnly }) =>
      shownOnce === true &&
      writeOnly !== true &&
      (operation.does === "makes" || operation.id === model.events.webhooks.subscriptions?.rotate),
  );
  const hasRecord = operation.does !== "nothing" || operation.target !== "none";
  return {
    id: hasRecord ? String(idOf(resource, record.values)) : "",
    result:
      operation.returns && failure === undefined ? (showField(operation.returns, value) ?? null) : undefined,
    shownOnce: Object.fromEntries(once.map(({ name }) => [name, record.values[name]])),
    // It has committed, so this is no refusal: sending the form again would do it twice.
    failure: failure && reword(call, operation, failure).message,
  };
}
