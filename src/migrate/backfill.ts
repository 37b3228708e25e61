import { refTo, type Resource } from "../model/resource.js";
import { expressionsOf, type Expression, type Template } from "../model/value.js";

// A spec is checked without its database, so `old` has no type until now.
function bindExpression(expression: Expression, stored: Resource): Expression {
  const { path, variables } = expression;
  const typed = { ...expression, variables: { ...variables, old: refTo(stored) } };
  if (path?.[0] !== "old") return typed;
  const field = path.length === 2 ? stored.fields.get(path[1] ?? "") : undefined;
  if (field !== undefined) return { ...typed, type: field.type };
  // As with any bare path, one that ends at an unset value gives nothing.
  const steps = path.slice(1).map((step) => `.?${step}`);
  return { ...typed, path: undefined, source: `old${steps.join("")}` };
}

/** A backfill whose `old` is a record of the stored resource, with its real types and its refs. */
export function bindBackfill(template: Template, stored: Resource): Template {
  switch (template.kind) {
    case "literal":
      return template;
    case "expression":
      return { kind: "expression", expression: bindExpression(template.expression, stored) };
    case "list":
      return { kind: "list", items: template.items.map((item) => bindBackfill(item, stored)) };
    case "object":
      return {
        kind: "object",
        entries: new Map([...template.entries].map(([key, entry]) => [key, bindBackfill(entry, stored)])),
      };
  }
}

const READ = /\bold\s*(?:\.\??\s*(\w+)|\[\??\s*["']([^"']+)["']\s*\])/g;

/** Whether a backfill reads this field of `old`. */
export function readsField(backfill: Template | undefined, name: string): boolean {
  const reads = (backfill ? expressionsOf(backfill) : []).flatMap(({ source }) => [...source.matchAll(READ)]);
  return reads.some(([, plain, quoted]) => (plain ?? quoted) === name);
}
