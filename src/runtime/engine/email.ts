import type { Variables } from "../../core/expression/evaluate.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import type { EmailMessage, EmailTemplates } from "../../core/model/events.js";
import { isList, type Json } from "../../core/model/json.js";
import type { Template } from "../../core/model/value.js";
import type { Writing } from "../../core/values/write.js";

/** People read these, whatever format the API has for times. */
const FOR_PEOPLE: Writing = { time: "rfc3339-seconds", unset: "omit" };

function toTexts(value: Json | undefined): string[] {
  if (value === undefined || value === null) return [];
  if (isList(value)) return value.flatMap(toTexts);
  return [typeof value === "string" ? value : JSON.stringify(value)];
}

function escapeHtml(text: string): string {
  return text.replace(/[&<>"'`]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function toLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+/gu, " ");
}

/** Gives nothing if there is nobody to send it to. Run it in `resolve`. */
export function renderEmail(
  templates: EmailTemplates,
  variables: Variables,
  lookup: Lookup,
): EmailMessage | undefined {
  const fill = (part: Template): string[] => toTexts(renderTemplate(part, variables, lookup, FOR_PEOPLE));
  const join = (parts: readonly Template[], escape: (text: string) => string = String): string | undefined =>
    parts.length === 0
      ? undefined
      : parts.map((part) => (part.kind === "literal" ? String : escape)(fill(part).join(", "))).join("");
  const list = (parts: readonly Template[]): string[] => [...new Set(parts.flatMap(fill))].filter(Boolean);
  const [to, cc, bcc] = [list(templates.to), list(templates.cc), list(templates.bcc)];
  if (to.length + cc.length + bcc.length === 0) return undefined;
  return {
    from: toLine(fill(templates.from).join("")),
    to,
    cc,
    bcc,
    replyTo: list(templates.replyTo),
    subject: toLine(join(templates.subject) ?? ""),
    text: join(templates.text),
    html: join(templates.html, escapeHtml),
  };
}
