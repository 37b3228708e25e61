// What records and templates look like on the wire, in one version.
import {
  followOutlines,
  listOutline,
  objectOutline,
  type Outline,
  type Outlines,
} from "../../core/expression/outline.js";
import { isList, isObject, type Json } from "../../core/model/json.js";
import { shownTypeOf } from "../../core/model/resource.js";
import { mustGet, type Model } from "../../core/model/model.js";
import {
  foldTemplate,
  SPREAD_KEY,
  type Expression,
  type Field,
  type Template,
  type TimeFormat,
  type ValueType,
} from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { wireTypeOf } from "../../core/values/types/table.js";
import { fieldsOf } from "../../core/versions/view.js";

const TEXT: Outline = { types: ["string"] };

/** By their names in JSON Schema. */
const SCALARS: Outlines = {
  string: TEXT,
  integer: { types: ["int"] },
  number: { types: ["int", "double"] },
  boolean: { types: ["bool"] },
};

export function isShown({ hidden, writeOnly }: Field): boolean {
  return hidden !== true && writeOnly !== true;
}

export function shownName({ name, wireName }: Field): string {
  return wireName ?? name;
}

/** An object that has these members, and may have others. */
export function openOutline(members: Outlines, other: Outline = {}): Outline {
  return { types: ["map"], members: (wanted) => new Map([[wanted, other], ...Object.entries(members)]) };
}

function outlineLiteral(value: Json | undefined): Outline {
  if (isList(value)) return listOutline({});
  if (isObject(value))
    return objectOutline(Object.entries(value).map(([key, item]) => [key, outlineLiteral(item)]));
  return typeof value === "string" ? TEXT : {};
}

export class WireOutlines {
  readonly #model: Model;
  readonly #version: Version;
  readonly #records = new Map<string, Outline>();

  constructor(model: Model, version: Version) {
    this.#model = model;
    this.#version = version;
  }

  /** A record before its resource's `shape`. */
  fields(resource: string): Outline {
    return this.#object(fieldsOf(this.#model, this.#version, resource).values());
  }

  record(resource: string): Outline {
    const known = this.#records.get(resource);
    const { shape, holds } = mustGet(this.#model.resources, resource);
    if (known !== undefined || holds === "events") return known ?? {};
    // A shape may lead back to its own resource.
    this.#records.set(resource, {});
    const record = this.fields(resource);
    this.#records.set(resource, shape === undefined ? record : this.template(shape, { record }));
    return this.record(resource);
  }

  /** What an action returns. */
  result(returns: Field): Outline {
    return this.#type(returns.type, returns);
  }

  template(template: Template, known: Outlines): Outline {
    return foldTemplate<Outline>(template, {
      literal: (value) => outlineLiteral(value),
      expression: (expression) => this.#expression(expression, known),
      list: () => listOutline({}),
      object: (entries) => {
        const parts = entries.map(([key, outline]) => {
          if (key !== SPREAD_KEY) return objectOutline([[key, outline]]);
          return outline.members ? outline : openOutline({});
        });
        return {
          types: ["map"],
          members: (wanted) => new Map(parts.flatMap(({ members }) => [...(members?.(wanted) ?? [])])),
        };
      },
    });
  }

  #expression(expression: Expression, known: Outlines): Outline {
    if (expression.path !== undefined && !Object.hasOwn(known, expression.path[0] ?? ""))
      return expression.type.kind === "timestamp" ? {} : this.#type(expression.type, {});
    const [found] = followOutlines(expression, known);
    if (expression.path !== undefined || (found.items ?? found.members) !== undefined) return found;
    const { kind } = expression.type;
    return kind === "array" ? listOutline({}) : kind === "map" ? openOutline({}) : {};
  }

  #object(fields: Iterable<Field>): Outline {
    return objectOutline([...fields].filter(isShown).map((field) => [shownName(field), this.#field(field)]));
  }

  #field(field: Field): Outline {
    const { required, computed, generate, readOnly, read, children, embed } = field;
    const filled =
      required || (computed ?? generate) !== undefined || (readOnly === true && field.default !== undefined);
    const withheld = read !== undefined || (children !== undefined && embed !== true);
    const outline = this.#type(shownTypeOf(this.#model.resources, field), {
      time: field.time,
      embed: embed === true || children !== undefined,
    });
    return { ...outline, unset: withheld ? "omit" : filled ? undefined : this.#model.endpoints.unset };
  }

  #type(type: ValueType, shown: { readonly time?: TimeFormat; readonly embed?: boolean }): Outline {
    if (type.kind === "array") return listOutline(this.#type(type.items, shown));
    if (type.kind === "map") return openOutline({}, this.#type(type.values, shown));
    if (type.kind === "object") return type.values ? openOutline({}) : this.#object(type.fields.values());
    if (type.kind === "ref") {
      return {
        expandable: shown.embed !== true,
        members: (wanted) => this.record(type.to).members?.(wanted) ?? new Map([[wanted, {}]]),
      };
    }
    const outline = SCALARS[String(wireTypeOf(type, shown.time ?? this.#model.endpoints.time.output))] ?? {};
    return outline === TEXT && "enum" in type ? { ...TEXT, values: type.enum } : outline;
  }
}
