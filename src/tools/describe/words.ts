// The phrases that several parts of the document share.
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Expression, Template, Templates, TimeFormat } from "../../core/model/value.js";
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

function sourceOf({ source }: Expression): string {
  return source.trim().replace(/\s*\n\s*/g, " ");
}

export function rule(expression: Expression): string {
  return code(sourceOf(expression));
}

export function literal(value: Json): string {
  return code(typeof value === "string" ? value : JSON.stringify(value));
}

/** JSON, with each expression in angle brackets. Without `indent`, on one line. */
export function printTemplate(template: Template, indent?: string): string {
  if (template.kind === "literal") return JSON.stringify(template.value);
  if (template.kind === "expression") return `<${sourceOf(template.expression)}>`;
  const inner = indent === undefined ? undefined : `${indent}  `;
  const [open, close, members] =
    template.kind === "list"
      ? ["[", "]", template.items.map((item) => printTemplate(item, inner))]
      : [
          "{",
          "}",
          [...template.entries].map(
            ([key, item]) =>
              `${key === "..." ? key : `${JSON.stringify(key)}: `}${printTemplate(item, inner)}`,
          ),
        ];
  if (inner === undefined || members.length === 0) return `${open}${members.join(", ")}${close}`;
  return `${open}\n${members.map((member) => inner + member).join(",\n")}\n${indent}${close}`;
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
