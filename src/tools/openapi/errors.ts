// What each error looks like on a route, once the cases that may apply to it have had their say.
import { STATUS_CODES } from "node:http";
import type { PlainRoute, Route } from "../../core/model/endpoints.js";
import type { ErrorCase, ErrorCode } from "../../core/model/errors.js";
import { isJsonType, sentAs } from "../../core/model/media.js";
import type { Schema } from "../../core/model/schema.js";
import type { Template } from "../../core/model/value.js";
import { errorOf } from "../../core/versions/view.js";
import { takesParts } from "../../core/wire/files.js";
import { toName } from "./components.js";
import type { Context } from "./context.js";
import { recordSchema } from "./records.js";
import { listRefusals } from "./refusals.js";
import { ANY, constant, described, either, TEXT, toObject, union, type Member } from "./schema.js";
import { describeTemplate, type Known } from "./templates.js";

/** One way in which a route may answer. */
export interface Answer {
  readonly status: number;
  readonly mediaType: string;
  /** Absent where there is no body. */
  readonly schema?: Schema;
  readonly headers: readonly string[];
  /** The version's name for the error, if it is one. */
  readonly error?: string;
}

interface Candidate {
  readonly test: ErrorCase;
  /** Whether it matches every time. */
  readonly certain: boolean;
}

interface Choice {
  readonly status?: number;
  readonly code?: Template;
  readonly mediaType?: string;
  readonly body?: Template;
}

/** These never tell of a field or a parameter. */
const IMPERSONAL = new Set([
  "unauthenticated",
  "unknown_version",
  "version_retired",
  "internal",
  "unavailable",
  "timeout",
]);

/** These do only of a file. */
const OF_FILES = new Set(["body_too_large", "unsupported_media_type"]);

const texts = (names: readonly string[], optional: boolean): [string, Member][] =>
  names.map((name) => [name, { schema: TEXT, optional }]);

function listCandidates({ model, version }: Context, route: Route | PlainRoute, name: string): Candidate[] {
  const takesFiles =
    route.operation !== undefined && (route.file !== undefined || takesParts(model, route, version));
  const isImpersonal = IMPERSONAL.has(name) || (OF_FILES.has(name) && !takesFiles);
  const own = route.operation === undefined ? [] : route.errors;
  return [...own, ...model.errors.cases].flatMap((test): Candidate[] => {
    const { errors, operations, resources, fields, rules, when } = test;
    if (errors?.has(name) === false || operations?.has(route.operation?.id ?? "") === false) return [];
    if ((fields ?? rules) !== undefined && isImpersonal) return [];
    // An overloaded server refuses a request before it knows the route.
    const unrouted = name === "unavailable" && (operations !== undefined || own.includes(test));
    return [{ test, certain: (resources ?? fields ?? rules ?? when) === undefined && !unrouted }];
  });
}

/** Every combination of settings that the cases can come to. */
function listChoices(candidates: readonly Candidate[]): Choice[] {
  let choices: Choice[] = [{}];
  for (const { test, certain } of candidates) {
    const matched = choices.map(({ status, code = test.code, mediaType, body }) => ({
      status: status ?? test.status,
      code,
      mediaType: mediaType ?? test.mediaType,
      body: body ?? test.body,
    }));
    const all: Choice[] = certain ? matched : [...choices, ...matched];
    choices = all.filter(
      (one, at) => at === all.findIndex((other) => isSameReply(one, other) && one.code === other.code),
    );
  }
  return choices;
}

function isSameReply(a: Choice, b: Choice): boolean {
  return a.status === b.status && a.mediaType === b.mediaType && a.body === b.body;
}

function describeData(
  context: Context,
  usual: ErrorCode,
  candidates: readonly Candidate[],
  known: Known,
): Schema {
  const members = new Map<string, Member>();
  for (const { test, certain } of [{ test: usual, certain: true }, ...candidates.toReversed()])
    for (const [name, template] of test.data) {
      const [value, otherwise] = [describeTemplate(context, template, known), members.get(name)];
      members.set(
        name,
        certain ? value : otherwise ? either(otherwise, value) : { ...value, optional: true },
      );
    }
  return toObject(members);
}

/** An expression that may give nothing leaves the code as it was: `before`, or else a name. */
function describeCode(context: Context, code: Template, before?: Template): Schema {
  if (code.kind === "literal") return constant(code.value);
  const { schema, optional } = describeTemplate(context, code, {});
  if (optional !== true && ![schema.type].flat().includes("null")) return schema;
  return union(schema, before === undefined || before === code ? TEXT : describeCode(context, before));
}

/** The `error` variable, but for its `data`. */
function listFacts(context: Context, route: Route | PlainRoute, name: string): [string, Member][] {
  const reworded = context.model.errors.violations.flatMap(({ code }) =>
    code === undefined ? [] : [describeCode(context, code)],
  );
  const violation = toObject([
    ...texts(["pointer", "field", "param", "rule", "detail", "reason"], false),
    ["code", { schema: union(TEXT, ...reworded.filter(({ type }) => type !== "string")) }],
    ["data", { schema: { type: "object", additionalProperties: ANY } }],
  ]);
  // Only a write that commits and still fails has a record to show.
  const commits = [...context.model.operations.values()].some(
    ({ resource, failures = [] }) =>
      resource === route.operation?.resource && failures.some(({ error }) => error === name),
  );
  const record: [string, Member][] =
    commits && route.operation !== undefined && route.operation.does !== "nothing"
      ? [["record", { schema: recordSchema(context, route.operation.resource), optional: true }]]
      : [];
  return [
    ...texts(["title", "message"], false),
    ...texts(["pointer", "field", "param", "rule", "value", "resource", "operation", "state"], true),
    ...texts(["allow", "challenge"], true),
    ["id", { schema: { type: ["string", "integer"] }, optional: true }],
    ["retry_after", { schema: { type: "integer" }, optional: true }],
    ["violations", { schema: { type: "array", items: violation } }],
    ["reasons", { schema: { type: "object", additionalProperties: { type: "array", items: TEXT } } }],
    ...record,
  ];
}

/** The answer under each media type that its body may be sent as. `share` gives the schema of one that is JSON. */
export function listBodies(
  { components }: Context,
  answer: Answer,
  schema: Schema,
  share: () => Schema,
): Answer[] {
  const { type } = components.resolve(schema);
  const shapes =
    type === undefined ? [false, true] : [type].flat().map((one) => one === "object" || one === "array");
  return [...new Set(shapes.map((structured) => sentAs(answer.mediaType, structured)))].map((mediaType) => ({
    ...answer,
    mediaType,
    schema: isJsonType(mediaType) ? share() : TEXT,
  }));
}

function describeError(context: Context, route: Route | PlainRoute, name: string): Answer[] {
  const { model, version, components } = context;
  const usual = errorOf(model, version, name);
  const candidates = listCandidates(context, route, name);
  const choices = listChoices(candidates).map(
    ({
      status = usual.status,
      code = usual.code,
      mediaType = model.errors.mediaType,
      body = usual.body,
    }) => ({
      status,
      code,
      mediaType,
      body,
    }),
  );
  const headers = [usual, ...candidates.map(({ test }) => test)].flatMap((source) => [
    ...source.headers.keys(),
  ]);
  const replies = choices.filter((one, at) => at === choices.findIndex((other) => isSameReply(one, other)));
  return replies.flatMap((reply): Answer[] => {
    const { status, mediaType, body } = reply;
    const codes = choices.filter((other) => isSameReply(reply, other)).map(({ code }) => code);
    const facts: [string, Member][] = [
      ...listFacts(context, route, name),
      ["name", { schema: constant(usual.name) }],
      ["code", { schema: union(...codes.map((code) => describeCode(context, code, usual.code))) }],
      ["status", { schema: constant(status) }],
    ];
    const before = toObject([...facts, ["data", { schema: ANY }]]);
    const data = describeData(context, usual, candidates, { error: before });
    const { schema } = describeTemplate(context, body, {
      error: toObject([...facts, ["data", { schema: data }]]),
    });
    const answer = { status, mediaType, headers, error: usual.name };
    if (schema.type === "null") return [answer];
    const message = usual.message?.kind === "literal" ? (usual.message.value as string) : undefined;
    const title = toName(usual.name.replace(/_?error$/i, ""), "error");
    const named = components.share("schemas", title, described(schema, message));
    return listBodies(context, answer, schema, () => named);
  });
}

export function listErrorAnswers(context: Context, route: Route | PlainRoute): Answer[] {
  return listRefusals(context, route).flatMap((name) => describeError(context, route, name));
}

export function nameStatus(status: number): string {
  return STATUS_CODES[status] ?? `Status ${status}`;
}
