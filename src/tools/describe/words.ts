// The phrases that several parts of the document share.
import { toLine } from "../../core/expression/syntax.js";
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { hasNamesake } from "../../core/model/reach.js";
import {
  foldTemplate,
  SPREAD_KEY,
  type Expression,
  type Template,
  type Templates,
  type TimeFormat,
} from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { formatDuration } from "../../core/values/units.js";
import { errorOf } from "../../core/versions/view.js";
import { code, fence, table, type Block } from "./markdown.js";

/** What is being described. */
export interface Subject {
  readonly model: Model;
  readonly version: Version;
  /** A service that takes every default. */
  readonly baseline: Model;
}

export const DEFAULT = "*(default)*";

export const TIME_FORMATS: Readonly<Record<TimeFormat, string>> = {
  rfc3339: "RFC 3339 text",
  "rfc3339-seconds": "RFC 3339 text in whole seconds",
  rfc2822: "RFC 2822 text",
  unix: "Unix seconds",
  "unix-ms": "Unix milliseconds",
};

/** Says something of the service, and marks it where the same can be said of the defaults. */
export function stated({ model, baseline }: Subject, say: (model: Model) => Block): Block {
  const said = say(model);
  return said && marked(said, say(baseline));
}

export function marked(said: string, usual: Block): string {
  if (said !== usual) return said;
  const lineEnd = said.indexOf("\n");
  return (
    (lineEnd < 0 ? said : said.slice(0, lineEnd)).replace(/[.:]?$/, ` ${DEFAULT}$&`) +
    (lineEnd < 0 ? "" : said.slice(lineEnd))
  );
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
}

const UNITS: Readonly<Record<string, string>> = {
  d: "day",
  h: "hour",
  m: "minute",
  s: "second",
  ms: "millisecond",
};

export function duration(milliseconds: number): string {
  const [, amount, unit = ""] = /^(\d+)(\D+)$/.exec(formatDuration(milliseconds)) ?? [];
  return milliseconds === 0 ? "0 seconds" : count(Number(amount), UNITS[unit] ?? unit);
}

/** A resource's name in a sentence. */
export function noun(resource: string): string {
  return code(resource.replace(/^\$/, ""));
}

/** The same, where a built-in one may have to be told from the spec's own. */
export function nounIn({ model }: Subject, resource: string): string {
  return hasNamesake(model.resources, resource) ? code(resource) : noun(resource);
}

export function rule(expression: Expression): string {
  return code(toLine(expression));
}

export function literal(value: Json): string {
  return code(typeof value === "string" ? value : JSON.stringify(value));
}

/** JSON, with each expression in angle brackets. Without `indent`, on one line. */
export function printTemplate(template: Template, indent?: string): string {
  const enclose = (open: string, members: readonly string[], close: string, depth: number): string => {
    if (indent === undefined || members.length === 0) return `${open}${members.join(", ")}${close}`;
    const margin = indent + "  ".repeat(depth);
    return `${open}\n${members.map((member) => `${margin}  ${member}`).join(",\n")}\n${margin}${close}`;
  };
  return foldTemplate(template, {
    literal: (constant) => JSON.stringify(constant),
    expression: (expression) => `<${toLine(expression)}>`,
    list: (items, { length }) => enclose("[", items, "]", length),
    object: (entries, { length }) => {
      const members = entries.map(
        ([key, item]) => (key === SPREAD_KEY ? key : `${JSON.stringify(key)}: `) + item,
      );
      return enclose("{", members, "}", length);
    },
  });
}

/** A template in a sentence or a table. */
export function value(template: Template): string {
  return template.kind === "literal" ? literal(template.value) : code(printTemplate(template));
}

export function shape(template: Template): string {
  return fence("text", printTemplate(template, ""));
}

export function headerTable(headers: Templates): string {
  return table(
    ["Header", "Value"],
    [...headers].map(([name, template]) => [code(name), value(template)]),
  );
}

/** An error, by its current name, as the version's clients see it. */
export function errorName({ model, version }: Subject, name: string): string {
  const error = errorOf(model, version, name);
  return `${error.status} ${code(error.name)}`;
}
