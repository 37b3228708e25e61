// The parameters of a list that pick and order its records.
import { isList, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, textOf } from "./document.js";
import { flat, snake } from "./names.js";
import type { Parameter } from "./operations.js";
import { literal } from "./placeholders.js";
import { reveal, type Resource } from "./resource.js";
import { isNumeric } from "./shape.js";
import { makes } from "./uses.js";

const RANGES: readonly [RegExp, string][] = [
  [/^(.*?)_?(after|gt)$/, "gt"],
  [/^(.*?)_?(before|lt)$/, "lt"],
  [/^(.*?)_?(since|from|gte|min)$|^min_(.+)$/, "gte"],
  [/^(.*?)_?(until|to|lte|max)$|^max_(.+)$/, "lte"],
];
const SORT = /^(sort|sortby|sorton|sortfield|sortkey|sortcolumn|orderby|ordering|order)$/;
const DIRECTION = /^(direction|dir|sortdir|sortdirection|sortorder|orderdir|orderdirection|order|sort)$/;
const SEARCH = /^(q|query|search|searchterms?|searchtext|searchquery|searchstring|keywords?|term|text)$/;
const MOST_SEARCHED = 16;

export function typeOf(resource: Resource, field: string | undefined): string | undefined {
  if (field === resource.idField) return resource.idType;
  if (Object.values(resource.timestamps).includes(field ?? "")) return "timestamp";
  const draft = resource.fields.get(field ?? "");
  return draft?.keys.computed === undefined ? textOf(draft?.keys.type) : undefined;
}

/** The field that holds single values under a name, which for a time may leave out "at". */
function findField(resource: Resource, name: string): string | undefined {
  const [wanted, outputs] = [flat(name), [...resource.outputs]];
  const isTime = ([member, one]: [string, string]): boolean =>
    typeOf(resource, one) === "timestamp" && flat(member).replace(/(at|on|date|time)$/, "") === wanted;
  const field =
    resource.outputs.get(name) ??
    (outputs.find(([member]) => flat(member) === wanted) ?? outputs.find(isTime))?.[1];
  return /^(string|integer|int64|number|boolean|timestamp|date)$/.test(typeOf(resource, field) ?? "")
    ? field
    : undefined;
}

function rangeFor(resource: Resource, { name, shape, required }: Parameter): JsonObject | undefined {
  for (const [pattern, operator] of RANGES) {
    const match = pattern.exec(snake(name));
    const field = match === null ? undefined : findField(resource, match[1] ?? match[3] ?? "");
    const type = typeOf(resource, field) ?? "";
    const isTime =
      shape.kind === "string" &&
      (type === "timestamp" || (type === "date" && shape.text("format") !== "date-time"));
    if (isTime || (isNumeric(shape) && /^(int|number)/.test(type)))
      return { field, operator, required: required || undefined };
  }
  return undefined;
}

export function filterFor(resource: Resource, parameter: Parameter): JsonObject | undefined {
  const name = flat(parameter.name.replace(/^filter\[/, ""));
  const isMany = parameter.shape.kind === "array";
  const sent = resource.uses.filter(makes).flatMap((use) => [...resource.inputsOf(use)]);
  // What replies do not show may be a secret, unless it is an id.
  const field = [...resource.outputs, ...sent.filter(([member]) => flat(member).endsWith("id"))].find(
    ([member]) => flat(member) === name || (isMany && `${flat(member)}s` === name),
  )?.[1];
  const draft = field === undefined ? undefined : resource.fields.get(field);
  const type = draft?.items === undefined ? typeOf(resource, field) : textOf(draft.items.keys.type);
  if (field === undefined) return rangeFor(resource, parameter);
  if (
    !(draft?.items === undefined ? /^(string|int.*|number|boolean|date|ref)$/ : /^(string|integer)$/).test(
      type ?? "",
    )
  )
    return undefined;
  const { kind, enum: words } = isMany ? parameter.shape.items : parameter.shape;
  if ((kind === "boolean") !== (type === "boolean") || kind === "object") return undefined;
  const values = (draft?.items ?? draft)?.keys.enum;
  const all = words?.find(
    (word) => typeof word === "string" && /^(all|any)$/i.test(word) && !itemsOf(values).includes(word),
  );
  // Any other word that is no value of the field would match nothing.
  if (isList(values) && words?.some((word) => word !== all && !values.includes(word)) === true)
    return undefined;
  if (draft !== undefined) reveal(draft);
  const [given] = parameter.shape.all("default");
  const isUsable =
    given !== undefined &&
    given !== "" &&
    typeof given !== "object" &&
    (!isList(values) || values.includes(given) || given === all);
  return {
    field,
    operator: isMany ? "in" : "eq",
    separator: isMany ? parameter.separator : undefined,
    required: (parameter.required && given === undefined) || undefined,
    all,
    default: isUsable ? literal(given) : undefined,
  };
}

/** Marks the resource's texts as searched, if a parameter asks for that. */
export function findSearch(resource: Resource, offered: readonly Parameter[]): Parameter | undefined {
  const parameter = offered.find(
    ({ name, shape }) => SEARCH.test(flat(name)) && shape.kind === "string" && shape.enum === undefined,
  );
  const texts = [...resource.outputs.values()].flatMap((name) => {
    const keys = resource.fields.get(name)?.keys;
    const isProse =
      keys?.type === "string" &&
      keys.enum === undefined &&
      keys.computed === undefined &&
      (keys.format ?? "email") === "email";
    return isProse && name !== resource.idField && !/(^|_)(id|url|token|secret|password)$/.test(snake(name))
      ? [keys]
      : [];
  });
  if (parameter === undefined || texts.length === 0) return undefined;
  const sent = texts.toSorted((a, b) => Number(a.readOnly === true) - Number(b.readOnly === true));
  for (const keys of sent.slice(0, MOST_SEARCHED)) keys.search = true;
  return parameter;
}

export interface Sorting {
  readonly sort: JsonObject;
  readonly applied: readonly Parameter[];
  /** Whether some of its words name no field, and give the usual order. */
  readonly isPartial: boolean;
}

/** The order that a word asks for, such as `-name`, `name_desc` or `name:asc`. */
function orderFor(resource: Resource, word: string): string | undefined {
  const [, sign = "", name = "", direction = ""] =
    /^([+-]?)(.*?)(?:[\W_]*(asc|desc)(?:ending)?)?$/i.exec(word) ?? [];
  const field = findField(resource, name);
  return field && `${direction === "" ? sign : /desc/i.test(direction) ? "-" : "+"}${field}`;
}

export function findSorting(resource: Resource, offered: readonly Parameter[]): Sorting | undefined {
  const wordsOf = ({ shape }: Parameter): string[] | undefined =>
    (shape.kind === "array" ? shape.items : shape).enum?.flatMap((word) => textOf(word) ?? []);
  const spelling = (parameter: Parameter, start: RegExp): string | undefined =>
    wordsOf(parameter)?.find((word) => start.test(word));
  const turn = offered.find(
    (one) =>
      DIRECTION.test(flat(one.name)) &&
      (wordsOf(one)?.length === 2
        ? spelling(one, /^desc(ending)?$/i) !== undefined
        : wordsOf(one) === undefined && one.shape.kind === "string" && !SORT.test(flat(one.name))),
  );
  const by = offered.find(
    (one) => one !== turn && SORT.test(flat(one.name)) && ["string", "array"].includes(one.shape.kind),
  );
  if (by === undefined && turn === undefined) return undefined;
  const { created } = resource.timestamps;
  const usual = textOf(created) ?? (typeof created === "object" ? undefined : "created_at");
  const members = [...resource.outputs.keys()].filter(
    (name) => findField(resource, name) !== undefined && !/^[+=-]/.test(name),
  );
  const given = textOf(by?.shape.all("default")[0]);
  const words =
    by === undefined
      ? []
      : (wordsOf(by) ?? [...members, ...(given !== undefined && orderFor(resource, given) ? [given] : [])]);
  const orders = words.map((word) => [word, orderFor(resource, word)] as const);
  const isKnown = orders.some(([, order]) => order !== undefined);
  if (usual === undefined || (by !== undefined && !isKnown)) return undefined;
  const values: Record<string, Json> = Object.fromEntries(
    orders.map(([word, order]) => [word, order ?? `-${usual}`]),
  );
  const first = textOf(turn?.shape.all("default")[0]);
  const direction = turn && {
    name: turn.name,
    ascending: spelling(turn, /^(?!desc)/i),
    descending: spelling(turn, /^desc/i),
    default: first !== undefined && /^desc/i.test(first) ? "descending" : undefined,
  };
  return {
    sort: {
      name: by?.name,
      values: by && values,
      direction,
      default: (given === undefined ? undefined : values[given]) ?? (first === undefined ? undefined : usual),
    },
    applied: [by ?? [], turn ?? []].flat(),
    isPartial: orders.some(([, order]) => order === undefined),
  };
}
