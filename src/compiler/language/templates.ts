import { checkExpression, isAssignable, type Setting } from "../../core/expression/check.js";
import { mentions } from "../../core/expression/reads.js";
import { tryParse } from "../../core/expression/syntax.js";
import { memberType } from "../../core/expression/template.js";
import type { Violation } from "../../core/model/errors.js";
import { isList, isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { suggest } from "../../core/model/suggest.js";
import {
  ANY_JSON,
  BOOLEAN,
  SPREAD_KEY,
  type Expression,
  type Template,
  type Templates,
  type ValueType,
} from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { readValue } from "../../core/values/read.js";
import { entryOf } from "../../core/values/types/table.js";
import type { Context } from "./context.js";
import { fixSettings, withSettings } from "./settings.js";

/** Where an expression stands: what it sees, and what is known there. */
export type Site = Omit<Setting, "resources"> & {
  /** The result is kept secret, so a secret setting may be part of it. */
  readonly secret?: boolean;
};

const NOTHING: Template = { kind: "literal", value: null };

export function nameType(type: ValueType): string {
  if (type.kind === "ref") return `a ref to ${type.to}`;
  if (type.kind === "array") return `an array of ${type.items.kind}`;
  return `${/^[aeiou]/.test(type.kind) ? "an" : "a"} ${type.kind}`;
}

export function isExpression(value: Json | undefined): value is string {
  return typeof value === "string" && value.startsWith("=") && !value.startsWith("==");
}

function hasExpression(value: Json | undefined): boolean {
  return typeof value === "object" && value !== null
    ? "=resource" in value || "=plural" in value || Object.values(value).some(hasExpression)
    : isExpression(value);
}

/** Whether a template reads one of these variables, for a choice that must be made before it is compiled. */
export function mentionsAny(written: Json | undefined, variables: readonly string[]): boolean {
  if (typeof written === "object" && written !== null)
    return Object.values(written).some((part) => mentionsAny(part, variables));
  const root = isExpression(written) ? tryParse(written.slice(1)) : undefined;
  return root !== undefined && variables.some((name) => mentions(root, name));
}

interface Compiled {
  readonly expression?: Expression;
  readonly guards: readonly string[];
}

function compile(
  context: Context,
  text: string,
  at: Path,
  site: Site,
  type: ValueType,
  mayBeUnset: boolean,
): Compiled {
  const { reporter, resources, functions } = context;
  const source = text.slice(1);
  reporter.markEvaluated(at);
  const {
    expression: checked,
    problems,
    guards,
  } = checkExpression(
    source,
    reporter.placeOf(at),
    { ...site, scope: withSettings(context, site.scope), resources, functions },
    mayBeUnset,
  );
  for (const problem of problems) reporter.reportInExpression(at, source, problem);
  const expression = checked && fixSettings(context, checked, at, site.secret === true);
  if (expression !== undefined) reporter.notePath(expression, at);
  if (expression === undefined || isAssignable(expression.type, type)) return { expression, guards };
  reporter.report(
    at,
    "wrong_type",
    `This gives ${nameType(expression.type)}, but ${nameType(type)} is needed.`,
  );
  return { guards };
}

/** Compiles `=…` that gives a `type`, or nothing if it is a path to an unset field. */
export function compileExpression(
  context: Context,
  text: string,
  at: Path,
  site: Site,
  type: ValueType = ANY_JSON,
): Expression | undefined {
  return compile(context, text, at, site, type, true).expression;
}

/** Compiles `=…` that is true or false, and tells which paths are set when it is true. */
export function compileCondition(context: Context, text: string, at: Path, site: Site): Compiled {
  return compile(context, text, at, site, BOOLEAN, false);
}

/** Merges `...`, and undoes the `==` escape and what YAML did to values whose type it could not know. */
function restoreLiteral(context: Context, value: Json, at: Path, type: ValueType): Json {
  if (typeof value === "string" && value.startsWith("==")) return value.slice(1);
  if (typeof value !== "object") return entryOf(type).fromYaml?.(value, context.reporter.textOf(at)) ?? value;
  if (isList(value)) {
    const items = type.kind === "array" ? type.items : ANY_JSON;
    return value.map((item, index) => restoreLiteral(context, item, [...at, index], items));
  }
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]): [string, Json | undefined][] => {
      const restored = restoreLiteral(context, item ?? null, [...at, key], memberType(type, key) ?? ANY_JSON);
      return key === SPREAD_KEY && isObject(restored) ? Object.entries(restored) : [[key, restored]];
    }),
  );
}

function compileLiteral(context: Context, written: Json, at: Path, type: ValueType): Template {
  if (written === null) return NOTHING;
  const violations: Violation[] = [];
  const value = readValue(type, restoreLiteral(context, written, at, type), [], {
    time: "rfc3339",
    patch: false,
    violations,
  });
  for (const { path, code, detail } of violations) {
    const guessable = code === "enum" && type.kind === "string" && typeof written === "string";
    const unquoted = code === "type" && type.kind === "string" && typeof written !== "object";
    const guess = guessable && type.enum?.includes(written) === true ? `Write "=${written}".` : undefined;
    const hint = guessable
      ? (guess ?? suggest(written, type.enum ?? []))
      : unquoted
        ? "Put it in quotes."
        : undefined;
    const name = path.length === 0 ? "This value" : `"${path.join(".")}"`;
    context.reporter.report(
      [...at, ...path],
      code === "type" ? "wrong_type" : "invalid_value",
      `${name} ${detail}.`,
      {
        hint: hint?.startsWith("Choose") ? undefined : hint,
      },
    );
  }
  return { kind: "literal", value: value ?? null };
}

/** Compiles a value, an expression, or a tree of both, that gives a `type`. */
export function compileTemplate(
  context: Context,
  value: Json,
  at: Path,
  site: Site,
  type: ValueType = ANY_JSON,
): Template {
  if (!hasExpression(value)) return compileLiteral(context, value, at, type);
  if (isExpression(value)) {
    const expression = compileExpression(context, value, at, site, type);
    return expression === undefined ? NOTHING : { kind: "expression", expression };
  }
  if (isList(value) && (type.kind === "array" || type.kind === "json")) {
    const itemType = itemOf(type);
    return {
      kind: "list",
      items: value.map((item, index) => compileTemplate(context, item, [...at, index], site, itemType)),
    };
  }
  if (!isObject(value) || !["json", "map", "object"].includes(type.kind)) {
    return context.reporter.report(at, "wrong_type", `This must be ${nameType(type)}.`) ?? NOTHING;
  }
  const entries = new Map<string, Template>();
  for (const [key, item = null] of Object.entries(value)) {
    const member = memberType(type, key);
    const wanted = key === SPREAD_KEY ? ({ kind: "map", values: ANY_JSON } as const) : member;
    if (wanted !== undefined) entries.set(key, compileTemplate(context, item, [...at, key], site, wanted));
    else
      context.reporter.reportUnknown(
        [...at, key],
        "field",
        key,
        type.kind === "object" ? type.fields.keys() : [],
        true,
      );
  }
  return { kind: "object", entries };
}

/** For a key that specs in use may have plain text in, which only looks like an expression. */
export function compileOrKeep(context: Context, written: Json, compileIt: () => Template): Template {
  const outcome = "As it stands, it is not evaluated, and counts as plain text.";
  return context.reporter.leniently(outcome, compileIt) ?? { kind: "literal", value: written };
}

// These frame the message, so a template that set one could corrupt it.
const RESERVED_HEADERS = new Set([
  "content-length",
  "transfer-encoding",
  "connection",
  "host",
  "upgrade",
  "trailer",
]);

export function compileHeaders(
  context: Context,
  headers: JsonObject | undefined,
  at: Path,
  site: Site,
): Templates {
  const compiled = new Map<string, Template>();
  for (const [name, value = null] of Object.entries(headers ?? {})) {
    if (RESERVED_HEADERS.has(name.toLowerCase())) {
      context.reporter.report([...at, name], "reserved_name", `The ${name} header is set by the runtime.`, {
        onKey: true,
      });
    }
    if (compiled.has(name.toLowerCase()))
      context.reporter.report(
        [...at, name],
        "duplicate",
        `The header ${name} is given twice, and only this one is sent.`,
        { onKey: true, warning: true },
      );
    const template = compileTemplate(context, value, [...at, name], { ...site, public: true });
    compiled.set(name.toLowerCase(), context.reporter.notePath({ ...template }, [...at, name]));
  }
  return compiled;
}
