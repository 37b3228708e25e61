import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, numberOf, objectOf, textOf, type Document } from "./document.js";

export type Kind = "string" | "integer" | "number" | "boolean" | "array" | "object" | "any";

const KINDS: readonly Kind[] = ["string", "integer", "number", "boolean", "array", "object"];

function kindOf(value: Json | undefined): Kind {
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "number";
  return KINDS.find((kind) => kind === (isList(value) ? "array" : typeof value)) ?? "any";
}

/** A schema with `$ref` and `allOf` flattened. Its members are read on demand, so it may hold itself. */
export class Shape {
  /** The names of the schemas that it refers to, outermost first. */
  readonly names: string[] = [];
  /** A reference in it that could not be followed. */
  broken: string | undefined;
  private readonly document: Document;
  private readonly nodes: readonly Json[];
  /** Parts whose alternatives are settled already. */
  private readonly decided: readonly JsonObject[];
  private readonly parts: JsonObject[] = [];
  private readonly seen = new Set<Json>();
  private choices: readonly Json[] = [];
  private hasNullChoice = false;
  private members: Map<string, Shape> | undefined;
  private known: Kind | undefined;

  constructor(document: Document, nodes: readonly Json[], decided: readonly JsonObject[] = []) {
    this.document = document;
    this.nodes = nodes;
    this.decided = decided;
    this.parts.push(...decided);
    for (const part of decided) this.seen.add(part);
    for (const node of nodes) this.add(node);
  }

  private add(node: Json | undefined): void {
    if (!isObject(node) || this.seen.has(node)) return;
    this.seen.add(node);
    const isBare = typeof node.$ref === "string" && !this.document.readsBesideRefs;
    this.parts.push(isBare ? { readOnly: node.readOnly, writeOnly: node.writeOnly } : node);
    if (typeof node.$ref === "string") {
      const target = this.document.target(node.$ref);
      if (target === undefined) this.broken = node.$ref;
      this.names.push(node.$ref.split("/").at(-1) ?? "");
      this.add(target);
    }
    if (isBare) return;
    for (const part of itemsOf(node.allOf)) this.add(part);
    const all = itemsOf(node.oneOf ?? node.anyOf);
    const choices = all.filter((choice) => objectOf(choice).type !== "null");
    if (choices.length < all.length) this.hasNullChoice = true;
    if (choices.length === 1) this.add(choices[0]);
    else if (choices.length > 1 && choices.every((choice) => objectOf(choice).const !== undefined))
      this.parts.push({ enum: choices.map((choice) => objectOf(choice).const ?? null) });
    else if (choices.length > 1) this.choices = choices;
  }

  /** Every value that its parts give a keyword. */
  all(keyword: string): Json[] {
    return this.parts.flatMap((part) => (part[keyword] === undefined ? [] : [part[keyword]]));
  }

  text(keyword: string): string | undefined {
    return textOf(this.all(keyword)[0]);
  }

  /** The tightest of a bound. */
  bound(keyword: string): number | undefined {
    const values = this.all(keyword).flatMap((value) => numberOf(value) ?? []);
    if (values.length === 0) return undefined;
    return /max/i.test(keyword) ? Math.min(...values) : Math.max(...values);
  }

  is(keyword: string): boolean {
    return this.all(keyword).includes(true);
  }

  get kind(): Kind {
    return (this.known ??= this.findKind());
  }

  private findKind(): Kind {
    if (this.choices.length > 0) return "any";
    const types = this.all("type").map((type) => [type].flat().filter((one) => one !== "null"));
    for (const type of types.flat()) {
      if (type !== "file" && !KINDS.some((kind) => kind === type))
        this.document.warnings.add(
          `${JSON.stringify(type)} is no type, so any value will do where it stands.`,
        );
    }
    const single = types.flatMap((type) => (type.length === 1 ? type : []));
    if (single.includes("integer")) return "integer";
    if (types.length > 0) return KINDS.find((kind) => kind === single[0]) ?? "any";
    if (this.all("properties").length > 0 || this.values !== undefined) return "object";
    if (this.all("items").length > 0) return "array";
    const kinds = new Set(this.enum?.map(kindOf));
    return kinds.size === 1 ? ([...kinds][0] ?? "any") : "any";
  }

  get nullable(): boolean {
    const [type] = this.all("type");
    return (
      this.hasNullChoice || this.is("nullable") || this.is("x-nullable") || itemsOf(type).includes("null")
    );
  }

  get enum(): Json[] | undefined {
    const [first, ...rest] = [...this.all("const").map((value) => [value]), ...this.all("enum").map(itemsOf)];
    const values = first?.filter((value) => value !== null && rest.every((other) => other.includes(value)));
    return values && [...new Set(values)];
  }

  get properties(): ReadonlyMap<string, Shape> {
    if (this.members !== undefined) return this.members;
    const nodes = new Map<string, Json[]>();
    for (const [name, node = {}] of this.all("properties").flatMap((part) => Object.entries(objectOf(part))))
      nodes.set(name, [...(nodes.get(name) ?? []), node]);
    this.members = new Map([...nodes].map(([name, own]) => [name, new Shape(this.document, own)]));
    return this.members;
  }

  requires(name: string): boolean {
    return this.all("required").some((names) => itemsOf(names).includes(name));
  }

  get items(): Shape {
    return new Shape(this.document, this.all("items"));
  }

  /** The schema of a map's values. */
  get values(): Shape | undefined {
    const nodes = this.all("additionalProperties").filter(isObject);
    return nodes.length === 0 ? undefined : new Shape(this.document, nodes);
  }

  get closed(): boolean {
    return [...this.all("additionalProperties"), ...this.all("unevaluatedProperties")].includes(false);
  }

  /** The alternatives of a `oneOf` or `anyOf`, each with what they have in common. */
  get variants(): Shape[] {
    return this.choices.map((choice) => {
      const variant = new Shape(this.document, [choice], this.parts);
      variant.names.push(...this.names);
      return variant;
    });
  }

  /** Itself, or the first of its alternatives. */
  get first(): Shape {
    return this.variants[0]?.first ?? this;
  }

  /** What a value must satisfy to pass this and the others. */
  and(others: readonly Shape[]): Shape {
    const shapes = [this, ...others];
    return new Shape(
      this.document,
      shapes.flatMap((shape) => shape.nodes),
      [...this.decided, ...others.flatMap((shape) => shape.decided)],
    );
  }

  isSameAs(other: Shape): boolean {
    return (this.names.length > 0 && this.names[0] === other.names[0]) || isSame(this.nodes, other.nodes);
  }
}

export const isRecord = (shape: Shape): boolean => shape.kind === "object" && shape.properties.size > 0;
export const isScalar = ({ kind }: Shape): boolean => kind !== "array" && kind !== "object" && kind !== "any";
