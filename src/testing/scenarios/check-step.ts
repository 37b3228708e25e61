// The mistakes that a step can be seen to have before it runs.
import { ANONYMOUS, SYSTEM } from "../../core/model/auth.js";
import { messageOf } from "../../core/model/errors.js";
import { isList, isObject, type Json, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import { parseTimeOrDate } from "../../core/values/time.js";
import { parseDuration } from "../../core/values/units.js";
import { inputLensOf } from "../../core/versions/lens.js";
import type { Reporter } from "../../compiler/language/reporter.js";
import { isExpression } from "../../compiler/language/templates.js";
import { headerName, listOf } from "../../compiler/language/words.js";
import { findRunnable } from "../../runtime/engine/system.js";
import { warnOfDoubts } from "./doubts.js";
import { checkInStep, listExpressions, OWN_VARIABLES } from "./expressions.js";
import { ANY_STATUS, listKinds, STEP_KINDS, type Setting, type Step, type StepKind } from "./format.js";
import { aimOf, isBySystem, listRoutesTo, listUnfilled, versionOf } from "./routes.js";

interface Site extends Pick<Setting, "callers" | "code"> {
  readonly model: Model;
  readonly reporter: Reporter;
  /** What earlier steps have named. A step adds its own. */
  readonly names: Set<string>;
}

const ON_KEY = { onKey: true };

function checkName(
  { reporter }: Site,
  at: Path,
  what: string,
  name: Json | undefined,
  known: Iterable<string>,
): void {
  const all = [...known];
  if (name === undefined || all.includes(name as string)) return;
  reporter.reportUnknown(at, what, typeof name === "string" ? name : JSON.stringify(name), all);
}

function checkExpectation(site: Site, kind: StepKind, { expect = {} }: Step, at: Path): void {
  const { model, reporter } = site;
  const known = [...STEP_KINDS[kind].gets, "that"];
  for (const key of Object.keys(expect).filter((one) => !known.includes(one)))
    reporter.report([...at, key], "unknown_key", `Unknown key "${key}".`, {
      hint: `This step can expect: ${known.join(", ")}. A record's fields go under "${STEP_KINDS[kind].named ?? "text"}".`,
      onKey: true,
    });
  const { status, error, that, headers } = expect;
  checkName(site, [...at, "error"], "error", error, model.errors.codes.keys());
  const isStatus = typeof status === "number" && status >= 100 && status <= 599;
  if (status !== undefined && !isStatus && (status !== ANY_STATUS || kind === "webhook"))
    reporter.report(
      [...at, "status"],
      "invalid_value",
      `"status" must be an HTTP status${kind === "webhook" ? "" : `, or ${ANY_STATUS}`}.`,
      {
        hint: `A record's status goes under "body".`,
      },
    );
  if (headers !== undefined && !isObject(headers))
    reporter.report([...at, "headers"], "wrong_type", '"headers" must be a mapping.');
  if (isList(that) && that.length === 0)
    reporter.report([...at, "that"], "invalid_value", '"that" must not be empty.');
  for (const [one, where] of listOf(that as Json | Json[] | undefined, [...at, "that"]))
    if (!isExpression(one))
      reporter.report(where, "wrong_type", 'A condition is an expression, which starts with "=".');
}

/** A step that is to be refused may send anything. */
function checkInput(site: Site, operation: Operation, step: Step, at: Path): void {
  if (site.code === false && operation.code !== undefined)
    site.reporter.report(
      at,
      "conflict",
      `${operation.id} is in code, which "code: false" keeps from running.`,
    );
  if (!operation.writes || (step.expect?.error ?? step.expect?.status) !== undefined) return;
  const { fields } = inputLensOf(site.model, versionOf(site.model, step), operation);
  for (const name of Object.keys(step.input ?? {}).filter((one) => !fields.has(one)))
    site.reporter.reportUnknown(
      [...at, "input", name],
      `input of ${operation.id} named`,
      name,
      fields.keys(),
      true,
    );
}

function checkSystemRun(site: Site, step: Step, at: Path): void {
  const { model, reporter } = site;
  if (step.run === undefined)
    return reporter.report([...at, "caller"], "unsuitable", `${SYSTEM} sends no requests. Write "run".`);
  for (const key of ["version", "params", "query", "headers", "idempotencyKey"] as const)
    if (step[key] !== undefined)
      reporter.report(
        [...at, key],
        "unsuitable",
        `${SYSTEM} sends no request, so it has no "${key}".`,
        ON_KEY,
      );
  for (const key of ["status", "headers"].filter((one) => (step.expect?.[one] ?? ANY_STATUS) !== ANY_STATUS))
    reporter.report(
      [...at, "expect", key],
      "unsuitable",
      `${SYSTEM} gets no reply, and so no "${key}".`,
      ON_KEY,
    );
  try {
    checkInput(site, findRunnable(model, { operation: step.run, id: step.id as string }), step, at);
  } catch (error) {
    reporter.report([...at, "run"], "unsuitable", messageOf(error));
  }
}

function checkCall(site: Site, step: Step, at: Path): void {
  const { model, reporter, callers } = site;
  checkName(site, [...at, "caller"], "caller", step.caller, [...Object.keys(callers), SYSTEM, ANONYMOUS]);
  checkName(site, [...at, "version"], "version", step.version, model.versions.all.keys());
  if (step.run !== undefined && !model.operations.has(step.run))
    return checkName(site, [...at, "run"], "operation", step.run, model.operations.keys());
  if (isBySystem(model, step)) return checkSystemRun(site, step, at);
  if (step.run !== undefined && listRoutesTo(model, step).length === 0)
    return reporter.report(
      [...at, "caller"],
      "unsuitable",
      `${step.run} has no route, so only ${SYSTEM} can run it.`,
    );
  const aim = aimOf(model, step);
  const address = `${aim.method} ${aim.path}`;
  const [known, unfilled] = [aim.parameters.map(({ name }) => name), listUnfilled(aim, step)];
  for (const name of Object.keys(step.params ?? {}).filter((one) => !known.includes(one)))
    reporter.reportUnknown([...at, "params", name], `parameter of ${address} named`, name, known, true);
  if (step.id !== undefined && unfilled.pop() === undefined)
    reporter.report([...at, "id"], "unsuitable", `${address} has no parameter left for an id.`, ON_KEY);
  if (unfilled.length > 0 && !reporter.failedAt([...at, "params"]))
    reporter.report(
      [...at, step.run === undefined ? "request" : "run"],
      "missing_key",
      `${address} needs a value for ${unfilled.join(" and ")}.`,
      {
        hint: 'Give each under "params". "id" gives the last.',
      },
    );
  for (const name of Object.keys(step.headers ?? {}).filter((one) => !headerName.safeParse(one).success))
    reporter.report(
      [...at, "headers", name],
      "invalid_value",
      `"${name}" is not a possible header name.`,
      ON_KEY,
    );
  const sends = step.body === undefined ? "input" : "body";
  if (step.input !== undefined && step.body !== undefined)
    reporter.report([...at, "body"], "conflict", 'A step has "input" or "body", not both.', ON_KEY);
  else if (step.input !== undefined && aim.route === undefined)
    reporter.report([...at, sends], "unsuitable", `${address} leads to no operation. Write "body".`, ON_KEY);
  else if (
    step[sends] !== undefined &&
    /^(GET|HEAD)$/.test(aim.method) &&
    aim.route?.operation.writes !== true
  )
    reporter.report([...at, sends], "unsuitable", `${address} takes no body. Write "query".`, ON_KEY);
  else if (aim.route !== undefined && aim.route.entry === undefined)
    checkInput(site, aim.route.operation, step, at);
  const { header, query, field } = model.limits.idempotency;
  if (step.idempotencyKey !== undefined && (header ?? query ?? field) === undefined)
    reporter.report([...at, "idempotencyKey"], "unsuitable", "The spec takes no idempotency keys.", ON_KEY);
}

function checkOwnKeys(site: Site, kind: StepKind, step: Step, at: Path): void {
  const { model, reporter } = site;
  const { advance = "" } = step;
  if (kind === "run" || kind === "request") checkCall(site, step, at);
  else if (kind === "mail" && !/^=|@/.test(step.mail ?? ""))
    reporter.report([...at, kind], "invalid_value", '"mail" takes the address of a recipient.');
  else if (kind === "event" || kind === "webhook")
    checkName(site, [...at, kind], "event type", step[kind], model.events.types.keys());
  else if (
    kind === "advance" &&
    !isExpression(advance) &&
    (parseDuration(advance) ?? parseTimeOrDate(advance)) === undefined
  )
    reporter.report(
      [...at, kind],
      "invalid_value",
      '"advance" must be a duration such as 30m or 7d, or a time.',
      {
        hint: `For months, write "=now.add('1mo')".`,
      },
    );
}

export function checkStep(site: Site, step: Step, at: Path): void {
  const { model, reporter, names } = site;
  const [kind, other] = listKinds(step);
  const all = Object.keys(STEP_KINDS).join(", ");
  if (other !== undefined)
    reporter.report([...at, other], "conflict", `A step has only one of: ${all}.`, {
      hint: 'Start the next with "- ".',
      onKey: true,
    });
  else if (kind === undefined && !reporter.failedAt(at))
    reporter.report(at, "missing_key", `A step needs one of: ${all}.`);
  else if (kind !== undefined) {
    const known: readonly string[] = [kind, "description", ...STEP_KINDS[kind].keys];
    for (const key of Object.keys(step).filter((one) => !known.includes(one)))
      reporter.report([...at, key], "misplaced_key", `"${key}" does not go with "${kind}".`, {
        hint: key === "body" && kind === "run" ? 'Write "input".' : undefined,
        onKey: true,
      });
    checkOwnKeys(site, kind, step, at);
    if (kind !== "advance") checkExpectation(site, kind, step, [...at, "expect"]);
  }
  for (const [text, where] of listExpressions({ ...step, description: undefined }))
    for (const problem of checkInStep(model, text, names).problems.filter(({ warning }) => warning !== true))
      reporter.reportInExpression([...at, ...where], text.slice(1), problem);
  if (!reporter.failedAt(at)) warnOfDoubts(model, reporter, names, step, at);
  if (step.as === undefined) return;
  if (OWN_VARIABLES.includes(step.as))
    reporter.report(
      [...at, "as"],
      "reserved_name",
      `Every step has "${step.as}" already. Choose another name.`,
    );
  names.add(step.as);
}
