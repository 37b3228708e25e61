// The one place where a failure becomes a reply.
import { STATUS_CODES } from "node:http";
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderHeaders, renderTemplate } from "../../core/expression/template.js";
import {
  Refusal,
  refuseInput,
  Unavailable,
  UnfitValue,
  type ErrorCase,
  type ErrorCode,
} from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import { writeBody } from "../../core/model/media.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import type { Template, Values } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import { MOST_VIOLATIONS } from "../../core/values/read.js";
import type { Exchange, WireReply } from "./message.js";
import { findNamingParameter } from "./select.js";
import { describeRequest } from "./variables.js";
import { errorFor } from "./version.js";
import {
  listFields,
  matches,
  renderCode,
  renderData,
  showViolation,
  type ShownViolation,
  type Subject,
} from "./violations.js";
import { SERVICE } from "../../core/model/resource.js";

/** What an error can be said to be about: one of its violations, or else the request as a whole. */
interface Focus {
  readonly subject: Subject;
  readonly violation?: ShownViolation;
}

function findParameter({ route, parameters }: Exchange, { code, facts }: Refusal): [string?, string?] {
  if (facts.parameter !== undefined) return [facts.parameter.toWellFormed(), facts.value?.toWellFormed()];
  const named = code === "not_found" && route !== undefined && facts.resource !== undefined;
  const name = named ? findNamingParameter(route.selector, facts.resource) : undefined;
  return name === undefined ? [] : [name, parameters?.get(name)?.toWellFormed()];
}

function listFoci(
  model: Model,
  exchange: Exchange,
  refusal: Refusal,
  common: Variables,
): [Focus, ...Focus[]] {
  const { code: error, facts } = refusal;
  const about = { error, resource: facts.resource, operation: exchange.route?.operation.id };
  const [first, ...rest] = (facts.violations ?? []).slice(0, MOST_VIOLATIONS).map((violation): Focus => {
    const subject = { ...about, fields: listFields(violation.path), rule: violation.code };
    return {
      subject,
      violation: showViolation(model, exchange, { ...violation, worded: facts.worded }, subject, common),
    };
  });
  const [parameter] = findParameter(exchange, refusal);
  return [first ?? { subject: { ...about, fields: parameter === undefined ? [] : [parameter] } }, ...rest];
}

function gatherReasons(violations: readonly ShownViolation[]): Values {
  const reasons = new Map<string, string[]>();
  for (const { field, reason } of violations) reasons.set(field, [...(reasons.get(field) ?? []), reason]);
  return Object.fromEntries(reasons);
}

/** The `error` variable, before its code or any case has changed it. */
function describeError(
  exchange: Exchange,
  refusal: Refusal,
  { name, status }: Pick<ErrorCode, "name" | "status">,
  { subject, violation }: Focus,
  violations: readonly ShownViolation[],
): Values {
  const { facts, message } = refusal;
  const [parameter, value] = findParameter(exchange, refusal);
  const more = violations.length > 1 ? ` (And ${violations.length - 1} more.)` : "";
  const explains = violation !== undefined && facts.worded !== true;
  return {
    name,
    code: name,
    status,
    title: STATUS_CODES[status] ?? "Error",
    message:
      (facts.part === undefined ? "" : `requests[${facts.part}]: `) +
      (explains ? violation.detail + more : message),
    data: {},
    violations,
    reasons: gatherReasons(violations),
    pointer: violation?.pointer,
    field: violation === undefined ? parameter : violation.field || undefined,
    param: violation === undefined ? parameter : violation.param || undefined,
    rule: violation?.rule,
    value,
    resource: facts.resource === SERVICE.name ? undefined : facts.resource,
    operation: subject.operation,
    state: facts.state,
    id: facts.id,
    retry_after: facts.retryAfter,
    allow: facts.allow,
    challenge: facts.challenge,
  };
}

/** A refusal as the spec has it, before it is written out. */
interface Worded extends Pick<ErrorCode, "status" | "body" | "headers"> {
  readonly mediaType: string;
  readonly variables: Variables;
  readonly message: string;
  readonly violations: readonly ShownViolation[];
}

export function wordRefusal(model: Model, exchange: Exchange, refusal: Refusal, record?: Json): Worded {
  const usual = errorFor(model, exchange, refusal.code);
  const writing = writingOf(model);
  const common = { request: describeRequest(exchange), version: exchange.actor?.version ?? "" };
  const foci = listFoci(model, exchange, refusal, common);
  const violations = foci.flatMap(({ violation }) => violation ?? []);
  const recode = (error: Values, code: Template | undefined): Values => ({
    ...error,
    code: renderCode(model, code, { ...common, error }, error.code ?? null),
  });
  const describe = (focus: Focus, status = usual.status): Values =>
    recode(
      { ...describeError(exchange, refusal, { name: usual.name, status }, focus, violations), record },
      usual.code,
    );
  const applies = (test: ErrorCase, focus: Focus): boolean =>
    matches(test, focus.subject, () => ({ ...common, error: describe(focus) }));

  // The first case that names a field or a rule picks the violation that the error tells of.
  const all = [...(exchange.route?.errors ?? []), ...model.errors.cases];
  const [focus = foci[0]] = all
    .filter(({ fields, rules }) => (fields ?? rules) !== undefined)
    .flatMap((test) => foci.find((one) => applies(test, one)) ?? []);
  const cases = all.filter((test) => applies(test, focus));
  const chosen = <Key extends keyof ErrorCase>(key: Key): ErrorCase[Key] | undefined =>
    cases.find((test) => test[key] !== undefined)?.[key];

  const status = chosen("status") ?? usual.status;
  let error = recode(describe(focus, status), chosen("code"));
  const sources = [...cases, usual];
  error = {
    ...error,
    data: renderData(
      model,
      sources.map(({ data }) => data),
      { ...common, error },
    ),
  };
  const wording = chosen("message") ?? (refusal.facts.worded === true ? undefined : usual.message);
  const message = wording && renderTemplate(wording, { ...common, error }, NO_RECORDS, writing);
  if (typeof message === "string") error = { ...error, message };
  return {
    status,
    mediaType: chosen("mediaType") ?? model.errors.mediaType,
    body: chosen("body") ?? usual.body,
    headers: new Map(sources.toReversed().flatMap(({ headers }) => [...headers])),
    variables: { ...common, error },
    message: error.message as string,
    violations,
  };
}

/** `record` is what an operation that failed has committed all the same. */
export function replyWithRefusal(
  model: Model,
  exchange: Exchange,
  refusal: Refusal,
  record?: Json,
): WireReply {
  exchange.refusal = refusal;
  const { status, mediaType, variables, ...templates } = wordRefusal(model, exchange, refusal, record);
  const writing = writingOf(model);
  const tree = renderTemplate(templates.body, variables, NO_RECORDS, writing) ?? null;
  const [body, type] = tree === null ? [] : writeBody(tree, mediaType);
  const headers = renderHeaders(
    templates.headers,
    variables,
    NO_RECORDS,
    writing,
    type === undefined ? {} : { "content-type": type },
  );
  return { status, headers, body };
}

function isCallersValue({ route }: Exchange, { expression: { variables } }: UnfitValue): boolean {
  return route !== undefined && route.operation.writes
    ? Object.keys(variables).length > 0
    : "request" in variables;
}

function toRefusal(exchange: Exchange, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof UnfitValue && isCallersValue(exchange, error)) return refuseInput([error.violation]);
  return error instanceof Unavailable
    ? new Refusal("unavailable", "The service cannot take this request now. Try again shortly.", {
        retryAfter: 1,
      })
    : new Refusal("internal", "The service failed. Its log has the cause, under this request's id.");
}

/** The cause of a fault goes to the log, never to the client. */
export function replyWithError(
  model: Model,
  exchange: Exchange,
  error: unknown,
  observe: Observer,
): WireReply {
  const report = (fault: unknown): void =>
    observe({ kind: "fault", during: "request", error: fault, requestId: exchange.id });
  if (!(error instanceof Refusal)) report(error);
  const refusal = toRefusal(exchange, error);
  try {
    return replyWithRefusal(model, exchange, refusal);
  } catch (fault) {
    // The spec's own error template failed.
    report(fault);
    return {
      status: 500,
      headers: { "content-type": "application/problem+json" },
      body: '{"status":500,"code":"internal"}',
    };
  }
}
