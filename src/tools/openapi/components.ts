// The named parts of a document. Each is built when first needed, and listed only if something leads to it.
import type { Json, JsonObject } from "../../core/model/json.js";
import { changeCase } from "../../core/model/requests.js";
import type { Schema } from "../../core/model/schema.js";
import { ANY } from "./schema.js";

type Section = "schemas" | "responses" | "parameters" | "headers";

export type Reference = { readonly $ref: string };

interface Entry {
  readonly section: Section;
  readonly name: string;
  readonly build: () => JsonObject;
  value?: JsonObject;
}

/** Words as one identifier: `order.paid` gives `OrderPaid`. */
export function toName(...words: readonly string[]): string {
  return changeCase(words.join("_").replace(/[^A-Za-z\d]+/g, "_"), "pascal");
}

/** `name`, with a number after it if it is taken. */
export function toUnique(name: string, isTaken: (name: string) => boolean): string {
  let unique = name;
  for (let count = 2; isTaken(unique); count++) unique = `${name}${count}`;
  return unique;
}

export class Components {
  readonly #entries = new Map<string, Entry>();
  readonly #references = new Map<string, Reference>();

  /** A component that is the same whenever `key` is. It may refer to itself. */
  define(section: Section, key: string, wanted: string, build: () => JsonObject): Reference {
    const known = this.#references.get(`${section} ${key}`);
    if (known !== undefined) return known;
    const prefix = `#/components/${section}/`;
    const name = toUnique(wanted || "Unnamed", (taken) => this.#entries.has(prefix + taken));
    const reference = { $ref: prefix + name };
    this.#entries.set(reference.$ref, { section, name, build });
    this.#references.set(`${section} ${key}`, reference);
    return reference;
  }

  /** A component that is shared by all that give the same name and value. */
  share(section: Section, name: string, value: JsonObject): Reference {
    return this.define(section, `${name} ${JSON.stringify(value)}`, name, () => value);
  }

  /** What a schema stands for. One that is being built could be anything. */
  resolve(schema: Schema): Schema {
    const entry = this.#entries.get(schema.$ref ?? "");
    if (entry === undefined) return schema;
    if (entry.value === undefined) {
      entry.value = ANY;
      entry.value = entry.build();
    }
    return entry.value as Schema;
  }

  /** The components that `root` leads to, by section and name. */
  collect(root: Json): Partial<Record<Section, JsonObject>> {
    const reached = new Set<string>();
    const visit = (value: Json | undefined): void => {
      if (typeof value !== "object" || value === null) return;
      const { $ref } = value as Schema;
      if (typeof $ref === "string" && this.#entries.has($ref)) reached.add($ref);
      Object.values(value).forEach(visit);
    };
    visit(root);
    for (const $ref of reached) visit(this.resolve({ $ref }));
    const sections: Partial<Record<Section, Record<string, Json | undefined>>> = {};
    for (const $ref of [...reached].toSorted()) {
      const { section, name, value } = this.#entries.get($ref) as Entry;
      (sections[section] ??= {})[name] = value;
    }
    return sections;
  }
}
