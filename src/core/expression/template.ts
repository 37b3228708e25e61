import { writeExact } from "../model/exact-json.js";
import { isObject, setOwn, type Json } from "../model/json.js";
import {
  ANY_JSON,
  SPREAD_KEY,
  type Template,
  type Templates,
  type Value,
  type ValueType,
} from "../model/value.js";
import { partOf } from "../model/walk.js";
import type { Writing } from "../values/write.js";
import { evaluateJson, evaluateValue, type Variables } from "./evaluate.js";
import type { Lookup } from "./lookup.js";

function buildObject(entries: Templates, fill: (template: Template, key: string) => Json | undefined): Json {
  const object: Record<string, Json | undefined> = {};
  for (const [key, template] of entries) {
    const value = fill(template, key);
    if (key !== SPREAD_KEY) {
      if (value === undefined) delete object[key];
      else setOwn(object, key, value);
    } else if (isObject(value)) {
      for (const [name, member] of Object.entries(value)) setOwn(object, name, member);
    }
  }
  return object;
}

/** Fills a template in for the wire. */
export function renderTemplate(
  template: Template,
  variables: Variables,
  lookup: Lookup,
  writing: Writing,
): Json | undefined {
  switch (template.kind) {
    case "literal":
      return template.value;
    case "expression":
      return evaluateJson(template.expression, variables, lookup, writing);
    case "list":
      return template.items
        .map((item) => renderTemplate(item, variables, lookup, writing))
        .filter((item) => item !== undefined);
    case "object":
      return buildObject(template.entries, (entry) => renderTemplate(entry, variables, lookup, writing));
  }
}

/** The type of the member `key` of an object or map; `...` stands for the whole. */
export function memberType(type: ValueType, key: string): ValueType | undefined {
  if (key === SPREAD_KEY || type.kind === "json") return type;
  return type.kind === "array" ? undefined : partOf(type, key);
}

/** Fills a template in as the value of a field. Nothing means unset. */
export function computeValue(
  template: Template,
  type: ValueType,
  variables: Variables,
  lookup: Lookup,
): Value | undefined {
  switch (template.kind) {
    case "literal":
      return template.value ?? undefined;
    case "expression":
      return evaluateValue(template.expression, type, variables, lookup);
    case "list":
      return template.items
        .map((item) => computeValue(item, type.kind === "array" ? type.items : ANY_JSON, variables, lookup))
        .filter((item) => item !== undefined);
    case "object":
      return buildObject(template.entries, (entry, key) =>
        computeValue(entry, memberType(type, key) ?? ANY_JSON, variables, lookup),
      );
  }
}

/** Fills header templates in and adds them to `headers`. One without a value is left out. */
export function renderHeaders(
  templates: Templates,
  variables: Variables,
  lookup: Lookup,
  writing: Writing,
  headers: Record<string, string> = {},
): Record<string, string> {
  for (const [name, template] of templates) {
    const value = renderTemplate(template, variables, lookup, writing);
    if (value === undefined || value === null) continue;
    const text = typeof value === "string" ? value : writeExact(value);
    // Users' text must not end the header or start another.
    headers[name] = /[^ -~]/.test(text)
      ? text.replace(/[^ -~]+/g, (run) => encodeURIComponent(run.toWellFormed()))
      : text;
  }
  return headers;
}
