// Checked JSON, which is kept as it was sent: alternatives, and named types for schemas that may hold themselves.
import { arrayType, mapType, scalarType, type Draft } from "./drafts.js";
import { freeName, isFieldName, snake } from "./names.js";
import { choicesOf, isFree, isScalar, type Shape } from "./shape.js";

/** Past these, a value is unchecked. */
const DEEPEST = 40;
const MOST_TYPES = 1000;

export class CheckedTypes {
  private readonly known = new Map<string, { name: string; draft: Draft }>();
  private readonly names = new Set<string>();

  /** With `fallback`, it gets that name if it has none, and so is sure to be checked JSON. */
  draft(shape: Shape, depth = 0, fallback?: string): Draft {
    if (isScalar(shape)) return scalarType(shape, true);
    const isNew = !this.known.has(shape.identity);
    if (isFree(shape) || (isNew && (depth > DEEPEST || this.known.size >= MOST_TYPES)))
      return { keys: { type: "json" } };
    const [title = fallback] = shape.names;
    if (title === undefined) return this.spell(shape, depth);
    let type = this.known.get(shape.identity);
    if (type === undefined) {
      const words = snake(title).slice(0, 40) || "value";
      const start = words.replace(/(?:^|_)(.)/g, (_, letter: string) => letter.toUpperCase());
      const name = freeName(start, (one) => this.names.has(one.replace("_", ""))).replace("_", "");
      // Known first, as it may hold itself.
      type = { name, draft: { keys: {} } };
      this.names.add(name);
      this.known.set(shape.identity, type);
      Object.assign(type.draft, this.spell(shape, depth));
    }
    return { keys: { type: type.name }, named: type.draft };
  }

  anyOf(choices: readonly Shape[], depth = 0): Draft {
    return { keys: { type: "json" }, oneOf: choices.map((choice) => this.draft(choice, depth + 1)) };
  }

  private spell(shape: Shape, depth: number): Draft {
    if (shape.variants.length > 0) return this.anyOf(choicesOf(shape), depth);
    if (shape.kind === "array") return arrayType(shape, this.draft(shape.items, depth + 1));
    const values =
      shape.values === undefined ? { keys: { type: "json" } } : this.draft(shape.values, depth + 1);
    const members = [...shape.properties].filter(([name]) => isFieldName(name));
    if (members.length === 0) return mapType(shape, values);
    const fields = members.map(([name, one]): [string, Draft] => {
      const draft = this.draft(one, depth + 1);
      if (shape.requires(name) && !one.is("readOnly") && !one.nullable) draft.keys.required = true;
      return [name, draft];
    });
    const isClosed =
      shape.closed && members.length === shape.properties.size && shape.all("patternProperties").length === 0;
    return { keys: { type: "object" }, fields: new Map(fields), values: isClosed ? undefined : values };
  }
}
