// Holds a parameter of a list against what the list takes for it.
import { isList, type Json, type JsonObject } from "../../../core/model/json.js";
import { itemsOf, objectOf, textOf } from "../document.js";
import type { Draft } from "../drafts.js";
import { typeOf } from "../filters.js";
import type { Listing, Role } from "../lists.js";
import type { Parameter } from "../operations.js";
import { fits } from "../placeholders.js";
import type { Resource } from "../resource.js";
import { isNumeric, type Shape } from "../shape.js";

export interface Taken {
  /** Whether requests are held to a keyword of the parameter's schema. */
  readonly holds: (key: string, value: Json) => boolean;
  /** Which values are refused, though the schema allows them. */
  readonly refusal?: string;
}

const FORMAT_OF = new Map([
  ["date", "date"],
  ["timestamp", "date-time"],
]);

/** A filter reads its value by the type of its field. */
function byFilter(shape: Shape, { field: name, default: usual }: JsonObject, resource: Resource): Taken {
  const draft: Draft | undefined = resource.fields.get(textOf(name) ?? "");
  const { keys = {} } = draft?.items ?? draft ?? {};
  const own = textOf(keys.type) ?? typeOf(resource, textOf(name)) ?? "";
  const type = own === "ref" ? (resource.parents.get(textOf(name) ?? "")?.idType ?? "string") : own;
  const kind = FORMAT_OF.has(type) ? "string" : type === "int64" ? "integer" : type;
  const format = FORMAT_OF.get(type);
  const isWider =
    (format !== undefined && shape.text("format") !== format) ||
    isList(keys.enum) ||
    (kind !== "string" && kind !== shape.kind && !(kind === "number" && isNumeric(shape)));
  return {
    holds: (key, value) => {
      if (key === "type") return shape.kind === "string" || shape.kind === kind || kind === "integer";
      if (key === "format") return value === format || (value === "int64" && kind === "integer");
      if (key === "enum")
        return isList(keys.enum) && keys.enum.every((word) => itemsOf(value).includes(word));
      return key === "default" && value === usual;
    },
    refusal:
      isWider && shape.enum === undefined
        ? "This filter refuses what is not of its field's type, or among its listed values."
        : undefined,
  };
}

/** `least` is the lowest number that is taken, and `served` has the keywords that hold besides. */
function byNumber(shape: Shape, least: number, served: JsonObject): Taken {
  const isWider = fits(shape, least - 1) || fits(shape, least + 0.5);
  return {
    holds: (key, value) =>
      key === "type" ||
      served[key] === value ||
      (key === "minimum" && Number(value) <= least) ||
      (key === "format" && (value === "int32" || value === "int64")),
    refusal: isWider ? `This parameter takes only whole numbers from ${least} on.` : undefined,
  };
}

/** `shape` is the parameter's schema, or that of its items. */
export function findTaken(
  { name }: Parameter,
  shape: Shape,
  role: Role | undefined,
  { list }: Listing,
  resource: Resource,
): Taken {
  const [limit, page] = [objectOf(list.limit), objectOf(list.page)];
  if (role === "filter") return byFilter(shape, objectOf(objectOf(list.filters)[name]), resource);
  if (role === "limit")
    return byNumber(shape, 1, {
      default: limit.default,
      maximum: limit.above === undefined ? limit.max : undefined,
    });
  if (name === objectOf(list.offset).name) return byNumber(shape, 0, { default: 0 });
  if (name === page.name) return byNumber(shape, Number(page.first ?? 1), { default: page.first ?? 1 });
  if (role?.endsWith("sort") === true)
    return {
      holds: (key) =>
        key === "type" || key === "enum" || (key === "default" && objectOf(list.sort).default !== undefined),
      refusal:
        shape.enum === undefined
          ? "This parameter takes only the words of the list's sort in the spec."
          : undefined,
    };
  return {
    holds: (key, value) => key === "type" || (key === "format" && (value === "int32" || value === "int64")),
  };
}
