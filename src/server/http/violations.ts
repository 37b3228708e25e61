// Violations in the client's own words, and the cases that apply to them.
import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import type { ErrorCase, Violation } from "../../core/model/errors.js";
import { toPointer, type Json, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Template, Templates, Values } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import { toSentPath } from "../../core/wire/layout.js";
import type { Exchange } from "./message.js";
import { toBrackets } from "../../core/wire/brackets.js";

const LONGEST_STEP = 200;

/** What the tests of a case are put to. */
export interface Subject {
  readonly error: string;
  readonly resource?: string;
  readonly operation?: string;
  /** The field by its names in the spec, and each field that it is inside. */
  readonly fields: readonly string[];
  readonly rule?: string;
}

export type ShownViolation = {
  readonly pointer: string;
  readonly field: string;
  readonly param: string;
  readonly rule: string;
  readonly code: Json;
  readonly detail: string;
  readonly reason: string;
  readonly data: Values;
};

export function matches(test: ErrorCase, subject: Subject, variables: () => Variables): boolean {
  const holds = (names: ReadonlySet<string> | undefined, name = ""): boolean => names?.has(name) ?? true;
  if (!holds(test.errors, subject.error) || !holds(test.resources, subject.resource)) return false;
  if (!holds(test.operations, subject.operation) || !holds(test.rules, subject.rule)) return false;
  if (test.fields !== undefined && !subject.fields.some((field) => holds(test.fields, field))) return false;
  try {
    return test.when === undefined || evaluateCondition(test.when, variables(), NO_RECORDS);
  } catch {
    // It read something that this error does not have.
    return false;
  }
}

/** Of several templates with one name, the first is filled in. */
export function renderData(model: Model, sources: readonly Templates[], variables: Variables): Values {
  const entries = new Map(sources.toReversed().flatMap((templates) => [...templates]));
  return renderTemplate({ kind: "object", entries }, variables, NO_RECORDS, writingOf(model)) as Values;
}

/** A code whose expression gives nothing stays as it was. */
export function renderCode(
  model: Model,
  code: Template | undefined,
  variables: Variables,
  before: Json,
): Json {
  if (code?.kind === "literal") return code.value;
  return (code && renderTemplate(code, variables, NO_RECORDS, writingOf(model))) ?? before;
}

export function listFields(path: Path): string[] {
  const names = path.filter((step) => typeof step === "string");
  return names.map((_, index) => names.slice(0, index + 1).join("."));
}

export function showViolation(
  model: Model,
  { route, version }: Exchange,
  violation: Violation & { readonly worded?: boolean },
  subject: Subject,
  common: Variables,
): ShownViolation {
  const translated = route !== undefined && version !== undefined && violation.asSent !== true;
  const path = (translated ? toSentPath(model, route, version, violation.path) : violation.path).map((step) =>
    String(step).slice(0, LONGEST_STEP).toWellFormed(),
  );
  const wrap = route?.request.wrap ?? [];
  const wrapped = path.length > wrap.length && wrap.every((step, at) => step === path[at]);
  const field = path.slice(wrapped ? wrap.length : 0).join(".");
  const { code, detail: reason } = violation;
  const detail = violation.worded === true ? reason : `${field === "" ? "The body" : field} ${reason}.`;
  const usual = {
    pointer: toPointer(path),
    field,
    param: toBrackets(path),
    rule: code,
    code,
    detail,
    reason,
    data: {},
  };
  const variables = { ...common, violation: usual };
  const cases = model.errors.violations.filter((test) => matches(test, subject, () => variables));
  if (cases.length === 0) return usual;
  const template = cases.find(({ message }) => message !== undefined)?.message;
  const own = template && renderTemplate(template, variables, NO_RECORDS, writingOf(model));
  return {
    ...usual,
    ...(typeof own === "string" && { detail: own, reason: own }),
    code: renderCode(model, cases.find((test) => test.code !== undefined)?.code, variables, code),
    data: renderData(
      model,
      cases.map(({ data }) => data),
      variables,
    ),
  };
}
