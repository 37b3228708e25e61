import { z } from "zod";
import type { ErrorCase, ErrorCode, Errors } from "../../core/model/errors.js";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import { suggest } from "../../core/model/suggest.js";
import {
  ANY_JSON,
  arrayOf,
  INTEGER,
  objectOf,
  STRING,
  type Scope,
  type Template,
  type Templates,
  type ValueType,
} from "../../core/model/value.js";
import { findOperations, findResource, type Context } from "../language/context.js";
import { ROUTE_SCOPE } from "../endpoints/replies.js";
import {
  compileCondition,
  compileHeaders,
  compileOrKeep,
  compileTemplate,
  type Site,
} from "../language/templates.js";
import {
  description,
  expression,
  given,
  headers,
  keys,
  listOf,
  mediaType,
  named,
  oneOrMore,
  template,
} from "../language/words.js";

const status = z.int().min(200).max(599).optional().describe("The HTTP status.");
const errorType = mediaType
  .refine(
    (type) => !/html|xml|script/i.test(type),
    "must be JSON or plain text, as errors repeat what clients sent",
  )
  .optional();
const data = named(template).optional();
const names = oneOrMore(z.string()).optional();

const wording = {
  code: template
    .optional()
    .describe("What clients see as the code: any value, or a template. Default: the name."),
  message: z.string().optional().describe("Text or an expression."),
  data: data.describe("Templates for values that the body can read under `data`."),
  description,
};

const replyKeys = {
  status,
  headers: headers.optional().describe("Header templates, added to the ones for all errors."),
  body: template.optional().describe("A template for this error's body alone."),
};

const tests = {
  resource: names.describe("Matches errors about these resources."),
  operation: names.describe("Matches requests for these operations."),
  field: names.describe("Matches violations of these fields, and errors about these parameters."),
  rule: names.describe("Matches violations of these rules, such as required or maxLength."),
  when: expression.optional().describe("Matches where this is true."),
};

export const codeSchema = keys({ ...wording, ...replyKeys });

const caseSchema = keys({
  error: names.describe("Matches these errors."),
  ...tests,
  ...wording,
  ...replyKeys,
  mediaType: errorType.describe("The Content-Type."),
});

export const casesSchema = z.array(caseSchema);

export const errorsSchema = keys({
  mediaType: errorType.describe("The Content-Type of errors."),
  headers: headers.optional().describe("Header templates for every error."),
  body: template.optional().describe("A template for an error's body."),
  data: data.describe("Templates for `error.data`, where a code or case gives none."),
  codes: named(codeSchema).optional().describe("The service's own errors, and changes to the built-in ones."),
  cases: casesSchema.optional().describe("Exceptions. Each setting comes from the first that matches."),
  violations: z
    .array(keys({ ...tests, ...wording }))
    .optional()
    .describe("The same for each item of `error.violations`."),
});

export type ErrorsSpec = z.output<typeof errorsSchema>;
type CaseSpec = z.output<typeof caseSchema>;

const DATA: ValueType = { kind: "map", values: ANY_JSON };

const VIOLATION = objectOf({
  pointer: STRING,
  field: STRING,
  param: STRING,
  rule: STRING,
  code: ANY_JSON,
  detail: STRING,
  reason: STRING,
  data: DATA,
});

export const ERROR_SCOPE: Scope = {
  ...ROUTE_SCOPE,
  version: STRING,
  error: objectOf({
    name: STRING,
    code: ANY_JSON,
    status: INTEGER,
    title: STRING,
    message: STRING,
    data: DATA,
    violations: arrayOf(VIOLATION),
    reasons: { kind: "map", values: arrayOf(STRING) },
    "pointer?": STRING,
    "field?": STRING,
    "param?": STRING,
    "rule?": STRING,
    "value?": STRING,
    "resource?": STRING,
    "operation?": STRING,
    "state?": STRING,
    "id?": ANY_JSON,
    "record?": ANY_JSON,
    "retry_after?": INTEGER,
    "allow?": STRING,
    "challenge?": STRING,
  }),
};

const VIOLATION_SCOPE: Scope = { ...ROUTE_SCOPE, version: STRING, violation: VIOLATION };

export function findError(context: Context, name: string, at: Path): string | undefined {
  return context.errors.includes(name)
    ? name
    : context.reporter.reportUnknown(at, "error", name, context.errors);
}

function compileData(context: Context, spec: JsonObject | undefined, at: Path, site: Site): Templates {
  return new Map(
    Object.entries(spec ?? {}).map(([name, value = null]) => [
      name,
      compileTemplate(context, value, [...at, "data", name], site),
    ]),
  );
}

/** An error's `data` may read its code, so the code cannot read that. */
function compileCode(context: Context, written: Json, at: Path, site: Site): Template {
  const { error } = site.scope;
  const fields = error?.kind === "object" && new Map([...error.fields].filter(([name]) => name !== "data"));
  const scope: Scope = fields ? { ...site.scope, error: { kind: "object", fields } } : site.scope;
  return compileOrKeep(context, written, () => compileTemplate(context, written, at, { scope }));
}

function checkField(context: Context, name: string, at: Path): string {
  const known = [
    ...[...context.resources.values()].flatMap(({ fields }) => [...fields.keys()]),
    ...[...context.operations.values()].flatMap(({ input }) => [...input.keys()]),
  ];
  // It may still be a key in the query or body, or a name that the service does not know.
  if (!known.includes(name.split(".")[0] ?? ""))
    context.reporter.report(at, "unknown_name", `No field or input is named "${name}".`, {
      hint: suggest(name, new Set(known)),
      warning: true,
    });
  return name;
}

/** The rules that the runtime itself finds violations of. */
const RULES = [
  "accept additionalProperties address characters const cost duplicate enum exclusive exclusiveMaximum",
  "exclusiveMinimum forbidden format immutable maximum maxItems maxLength maxProperties maxSize minimum minItems",
  "minLength minProperties multipleOf pattern propertyNames readOnly ref required scale storage type unique uniqueItems",
].flatMap((line) => line.split(" "));

/** A condition that points to a field is a rule too, by the name of its invariant or else of its error. */
function checkRule(context: Context, name: string, at: Path): string | undefined {
  const invariants = [...context.resources.values()].flatMap((resource) => resource.invariants);
  const known = [...RULES, ...context.errors, ...invariants.map((invariant) => invariant.name)];
  return known.includes(name) ? name : context.reporter.reportUnknown(at, "rule", name, known);
}

function compileCase(context: Context, spec: CaseSpec, at: Path, site: Site): ErrorCase {
  const toSet = (
    key: "error" | "resource" | "operation" | "field" | "rule",
    find: (name: string, where: Path) => string[] | string | undefined = (name: string): string => name,
  ): Set<string> | undefined =>
    spec[key] === undefined
      ? undefined
      : new Set(listOf(spec[key], [...at, key]).flatMap(([name, where]) => find(name, where) ?? []));
  const { when, message, body } = spec;
  const aboutParameters = [spec.error]
    .flat()
    .some((name) => name === "malformed_request" || name === "not_found");
  return {
    errors: toSet("error", (name, where) => findError(context, name, where)),
    resources: toSet("resource", (name, where) => findResource(context, name, where)?.name),
    operations: toSet("operation", (name, where) => findOperations(context, name, where).map(({ id }) => id)),
    fields: toSet("field", (name, where) => (aboutParameters ? name : checkField(context, name, where))),
    rules: toSet("rule", (name, where) => checkRule(context, name, where)),
    when: when === undefined ? undefined : compileCondition(context, when, [...at, "when"], site).expression,
    status: spec.status,
    code: spec.code === undefined ? undefined : compileCode(context, spec.code, [...at, "code"], site),
    message:
      message === undefined ? undefined : compileTemplate(context, message, [...at, "message"], site, STRING),
    mediaType: spec.mediaType,
    headers: compileHeaders(context, spec.headers, [...at, "headers"], site),
    data: compileData(context, spec.data, at, site),
    body: body === undefined ? undefined : compileTemplate(context, body, [...at, "body"], site),
  };
}

export function compileCases(
  context: Context,
  specs: CaseSpec[] | undefined,
  at: Path,
  scope: Scope = ERROR_SCOPE,
): ErrorCase[] {
  return (specs ?? []).map((spec, index) =>
    context.reporter.notePath(compileCase(context, spec, [...at, index], { scope }), [...at, index]),
  );
}

export function compileErrors(context: Context, spec: ErrorsSpec, builtIn: ErrorsSpec): Errors {
  const site = { scope: ERROR_SCOPE };
  const body = compileTemplate(context, given(spec.body), ["errors", "body"], site);
  const common = compileHeaders(context, spec.headers, ["errors", "headers"], site);
  const commonData = compileData(context, spec.data, ["errors"], site);
  const codes = new Map<string, ErrorCode>();
  for (const [name, code] of Object.entries(spec.codes ?? {})) {
    const at = ["errors", "codes", name];
    if (code.status === undefined && context.reporter.textOf([...at, "status"]) === undefined) {
      context.reporter.report(at, "missing_key", 'The key "status" is missing here.', { onKey: true });
    }
    const own = compileCase(context, code, at, site);
    codes.set(name, {
      name,
      builtIn: Object.hasOwn(given(builtIn.codes), name),
      status: code.status ?? 400,
      code: own.code ?? { kind: "literal", value: name },
      message: own.message,
      headers: new Map([...common, ...own.headers]),
      data: new Map([...commonData, ...own.data]),
      body: own.body ?? body,
    });
  }
  return {
    codes,
    mediaType: given(spec.mediaType),
    cases: compileCases(context, spec.cases, ["errors", "cases"]),
    violations: compileCases(context, spec.violations, ["errors", "violations"], VIOLATION_SCOPE),
  };
}
