import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { areWords, choicesIn, countChoices, isNullChoice, MOST_CHOICES } from "./choices.js";
import { itemsOf, numberOf, objectOf, textOf, type Document } from "./document.js";
import { stanceOnNull, type Stance } from "./nulls.js";

export type Kind = "string" | "integer" | "number" | "boolean" | "array" | "object" | "any";

export const KINDS: readonly Kind[] = ["string", "integer", "number", "boolean", "array", "object"];

function kindOf(value: Json | undefined): Kind {
  if (typeof value === "number") return Number.isInteger(value) ? "integer" : "number";
  return KINDS.find((kind) => kind === (isList(value) ? "array" : typeof value)) ?? "any";
}

/** The keywords by which two schemas of one type can differ. */
const TELLING =
  /^(properties|required|items|additionalProperties|enum|const|format|pattern|multipleOf|uniqueItems|(min|max|exclusive).*)$/;

/** A schema with `$ref` and `allOf` flattened. Its members are read on demand, so it may hold itself. */
export class Shape {
  /** The names of the schemas that it refers to, outermost first. */
  readonly names: string[] = [];
  /** A reference in it that could not be followed. */
  broken: string | undefined;
  /** Every node of the document that it is made of. */
  readonly written: JsonObject[] = [];
  /** Of an alternative, the nodes that it has in common with the others. */
  readonly inherited: JsonObject[] = [];
  /** The `oneOf` and `anyOf` lists that left no choice, and so are part of it. */
  readonly absorbed = new Set<Json>();
  /** Where its alternatives are just an `enum`, the schema of each value. */
  readonly constants = new Map<Json, Shape>();
  /** Whether a part of it is `false`, which nothing fits. */
  isFalse = false;
  /** Whether it has too many alternatives to follow. */
  isTooWide = false;
  /** Its alternatives as they are written. */
  choices: readonly Json[] = [];
  /** Whether a value may fit only one of them. */
  isExclusive = false;
  readonly document: Document;
  private readonly nodes: readonly Json[];
  /** Parts whose alternatives are settled already. */
  private readonly decided: readonly JsonObject[];
  private readonly parts: JsonObject[] = [];
  private readonly seen = new Set<Json>();
  private alternatives: Shape[] | undefined;
  private signature: string | undefined;
  private members: Map<string, Shape> | undefined;
  private known: Kind | undefined;

  constructor(document: Document, nodes: readonly Json[], decided: readonly JsonObject[] = []) {
    this.document = document;
    this.nodes = nodes;
    this.decided = decided;
    this.parts.push(...decided);
    for (const part of decided) this.seen.add(part);
    for (const node of nodes) this.add(node);
    const [types, ...others] = this.types;
    if (
      this.choices.length === 0 &&
      types !== undefined &&
      [types, ...others].every(({ length }) => length > 1)
    )
      this.choices = types.map((type) => document.warnings.standIn({ type }, this.written.at(-1) ?? {}));
  }

  private add(node: Json | undefined): void {
    if (node === false) this.isFalse = true;
    if (!isObject(node) || this.seen.has(node)) return;
    this.seen.add(node);
    this.written.push(node);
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
    this.addChoices(node);
  }

  private addChoices(node: JsonObject): void {
    const [all, choices] = [itemsOf(node.oneOf ?? node.anyOf), choicesIn(node)];
    if (choices.length === 0) return;
    const isExclusive = node.oneOf !== undefined;
    if (choices.length === 1) {
      // What a `oneOf` names twice can fit neither.
      if (!isExclusive || all.filter((one) => !isNullChoice(one)).length === 1) this.absorbed.add(all);
      this.add(choices[0]);
    } else if (areWords(choices)) {
      const words = choices.map((choice) => objectOf(choice).const ?? null);
      for (const [index, word] of words.entries())
        this.constants.set(word, new Shape(this.document, choices.slice(index, index + 1)));
      this.absorbed.add(all);
      this.parts.push({ enum: words });
    }
    // Reached from one of its own alternatives, as a base is from its heir, the choice is made.
    else if (choices.some((choice) => this.seen.has(this.document.resolve(choice)))) this.absorbed.add(all);
    else if (countChoices(this.document, node) > MOST_CHOICES) this.isTooWide = true;
    else [this.choices, this.isExclusive] = [choices, isExclusive];
  }

  private get types(): Json[][] {
    return this.all("type").map((type) => [type].flat().filter((one) => one !== "null"));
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
    const { types } = this;
    const single = types.flatMap((type) => (type.length === 1 ? type : []));
    if (single.includes("integer")) return "integer";
    if (types.length > 0) return KINDS.find((kind) => kind === single[0]) ?? "any";
    if (this.all("properties").length > 0 || this.values !== undefined) return "object";
    if (this.all("items").length > 0) return "array";
    const kinds = new Set(this.enum?.map(kindOf));
    if (kinds.has("number")) kinds.delete("integer");
    return kinds.size === 1 ? ([...kinds][0] ?? "any") : "any";
  }

  get onNull(): Stance {
    return stanceOnNull(this.document, this.nodes);
  }

  /** Whether some part of it offers null, and no other rules that out. */
  get nullable(): boolean {
    return this.onNull === "offers" || this.onNull === "hints";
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
    // A member may be required without being described.
    for (const name of this.all("required").flatMap(itemsOf))
      if (typeof name === "string" && !nodes.has(name)) nodes.set(name, []);
    for (const [name, own] of nodes) {
      if (this.forbids(name)) nodes.delete(name);
      else own.push(...this.restFor(name).filter(isObject));
    }
    this.members = new Map([...nodes].map(([name, own]) => [name, new Shape(this.document, own)]));
    return this.members;
  }

  /** `additionalProperties` sees only the members that stand beside it, and none that an `allOf` adds. */
  private restFor(name: string): Json[] {
    return this.parts.flatMap(({ additionalProperties: rest, patternProperties, properties }) =>
      rest === undefined || patternProperties !== undefined || Object.hasOwn(objectOf(properties), name)
        ? []
        : [rest],
    );
  }

  forbids(name: string): boolean {
    return this.restFor(name).includes(false);
  }

  /** A member that it both requires and forbids, so that nothing fits it. */
  get contradiction(): string | undefined {
    return this.all("required")
      .flatMap(itemsOf)
      .map(textOf)
      .find((name) => name !== undefined && this.forbids(name));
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
    return (this.alternatives ??= this.choices.map((choice) => {
      const variant = new Shape(this.document, [choice], this.parts);
      for (const [word, own] of this.constants) variant.constants.set(word, own);
      variant.names.push(...this.names);
      variant.inherited.push(...this.inherited, ...this.written);
      return variant;
    }));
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

  /** An object that must have this as its one member. */
  asMember(name: string): Shape {
    const member = this.document.warnings.standIn({ allOf: this.nodes }, this.written[0] ?? {});
    const holder = new Shape(this.document, [
      { type: "object", required: [name], properties: { [name]: member } },
    ]);
    holder.written.length = 0;
    return holder;
  }

  /** The same for shapes that are made of the same nodes. */
  get identity(): string {
    const isTelling = (part: JsonObject): boolean => Object.keys(part).some((key) => TELLING.test(key));
    return (this.signature ??= [
      this.kind,
      ...[...this.parts.filter(isTelling), ...this.choices.filter(isObject)].map((part) =>
        this.document.numberFor(part),
      ),
    ].join());
  }

  isSameAs(other: Shape): boolean {
    return (
      this.identity === other.identity ||
      (isSame(this.nodes, other.nodes) && isSame(this.decided, other.decided))
    );
  }
}

export const isRecord = (shape: Shape): boolean => shape.kind === "object" && shape.properties.size > 0;
export const isScalar = ({ kind }: Shape): boolean => kind !== "array" && kind !== "object" && kind !== "any";
/** Whether any value will do. */
export const isFree = (shape: Shape): boolean => shape.kind === "any" && shape.choices.length === 0;
export const isNumeric = ({ kind }: Shape): boolean => kind === "integer" || kind === "number";

export function isFile(shape: Shape): boolean {
  if (shape.kind === "array") return shape.items.kind !== "array" && isFile(shape.items);
  return (
    shape.all("type").includes("file") ||
    [shape.text("format"), shape.text("contentEncoding")].includes("binary") ||
    shape.text("contentMediaType") === "application/octet-stream"
  );
}

/** Its alternatives at any depth, each once, or else itself. */
export function choicesOf(shape: Shape): Shape[] {
  if (shape.variants.length === 0) return [shape];
  const found = new Map<string, Shape>();
  for (const one of shape.variants.flatMap(choicesOf))
    if (!found.has(one.identity)) found.set(one.identity, one);
  return [...found.values()];
}
