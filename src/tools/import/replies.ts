// The body of a successful reply, in the document's own shape.
import type { Json } from "../../core/model/json.js";
import { showAlike } from "./compare.js";
import { fill, type Filling, type Located } from "./envelopes.js";
import { resembles } from "./groups.js";
import { flat, member } from "./names.js";
import { Unbindable } from "./operations.js";
import { findVariant, fits, literal, placeholderFor } from "./placeholders.js";
import type { Resource } from "./resource.js";
import { isRecord, isScalar, type Shape } from "./shape.js";
import type { Use } from "./uses.js";

const RECEIPT = /^(ok|success|status|code|message|msg|type|requestid|result|duration|errors?|warnings?)$/;

/** The members that this reply gives another type than the record has. */
function conflictsOf(shape: Shape, record: Shape): string[] {
  return [...shape.properties].flatMap(([name, one]) =>
    showAlike(one, record.properties.get(name) ?? one) ? [] : [name],
  );
}

/** Throws if a reply cannot show the records that the group's other replies describe. */
export function checkReply({ reply, verb, downloads, content }: Use, record: Shape | undefined): void {
  if ([reply?.whole, content?.shape].some((shape) => shape !== undefined && findVariant(shape) === undefined))
    throw new Unbindable("Its reply must fit just one of its alternatives, and they overlap.");
  const impossible = reply?.record.contradiction ?? content?.shape.contradiction;
  if (impossible !== undefined) throw new Unbindable(`Its reply both requires and forbids "${impossible}".`);
  if (downloads === true || reply?.bare !== undefined || (reply !== undefined && !isRecord(reply.record)))
    return;
  if (reply === undefined || record === undefined || !resembles(reply.record, record)) {
    if (verb === "get" || verb === "list")
      throw new Unbindable("Its reply is not the record that its path holds.");
    return;
  }
  const name = conflictsOf(reply.record, record).find((one) => reply.record.requires(one));
  if (name !== undefined)
    throw new Unbindable(`Its reply gives "${name}" another type than other replies do.`);
}

/** The members that a reply shows of the record. Nothing if it is about something else. */
export function shownBy(
  { record, outputs }: Resource,
  { record: shape, bare }: Located,
): string[] | undefined {
  if (bare !== undefined) return [bare];
  if (!isRecord(shape)) return [...outputs.keys()];
  if (record === undefined || !resembles(shape, record)) return undefined;
  const conflicts = conflictsOf(shape, record);
  return [...shape.properties].flatMap(([name, one]) =>
    outputs.has(name) && !conflicts.includes(name) && !one.is("writeOnly") ? [name] : [],
  );
}

/** The CEL for the record's id, if the schema takes it. */
function idIn(resource: Resource, shape: Shape): string | undefined {
  const id = member("self", resource.idField);
  if (resource.isKeyedByPath || resource.id.kind === "single" || shape.enum !== undefined) return undefined;
  if (resource.idType === "integer")
    return fits(shape, 1) ? `=${id}` : fits(shape, "1") ? `=string(${id})` : undefined;
  const isAsLoose = ["format", "pattern", "maxLength"].every((key) =>
    shape.all(key).every((value) => resource.shapeOf(resource.idField)?.all(key).includes(value)),
  );
  return shape.kind === "string" && isAsLoose ? `=${id}` : undefined;
}

/** The records of a list, with only the members `shown` if that is given. */
function draftItems({ each, mustHaveItems }: Located, shown: readonly string[] | undefined): string {
  const members = shown?.map((name) => `${JSON.stringify(name)}: ${member("item", name, true)}`);
  const record = members === undefined ? "item" : `{${members.join(", ")}}`;
  const item = each === undefined ? record : `{${JSON.stringify(each)}: ${record}}`;
  const items = item === "item" ? "items" : `items.map(item, ${item})`;
  return mustHaveItems === true ? `=size(items) > 0 ? optional.of(${items}) : optional.none()` : `=${items}`;
}

/** The template of the record in a reply: all of it, or the members that this reply has. */
function draftRecord(resource: Resource, { verb, part }: Use, reply: Located, placeholders: string[]): Json {
  const { record: shape, bare } = reply;
  if (bare !== undefined) return `=${member("record", bare)}`;
  const shown = shownBy(resource, reply);
  const left = [...resource.outputs.keys()].filter((name) => shown?.includes(name) !== true);
  const isStrict =
    shape.closed ||
    shape.values !== undefined ||
    reply.whole.isExclusive ||
    left.some((name) => shape.properties.has(name));
  if (verb === "list") return draftItems(reply, left.length > 0 && isStrict ? shown : undefined);
  if (
    shown !== undefined &&
    !(left.length > 0 && (isStrict || part !== undefined || shape.properties.size <= 8))
  )
    return "=record";
  let tells = false;
  const known: Filling["known"] = (name, one) => {
    const isId = flat(name) === flat(`${resource.noun}id`) || (flat(name) === "id" && part === undefined);
    const found =
      shown?.includes(name) === true && shape.properties.get(name)?.first === one
        ? `=${member("record", name, true)}`
        : isId
          ? idIn(resource, one)
          : undefined;
    tells ||= found !== undefined;
    return (
      found ??
      (((verb === "delete" && name === "deleted") || /^(ok|success)$/.test(name)) && fits(one, true)
        ? true
        : undefined)
    );
  };
  const template = fill(shape, { known, placeholders });
  if (!tells && verb !== "delete" && ![...shape.properties.keys()].every((name) => RECEIPT.test(flat(name))))
    throw new Unbindable("Its reply is not the record that it writes.");
  return template;
}

/** `placeholders` receives the names of what the reply must have and nothing gives. */
export function draftReply(
  resource: Resource,
  use: Use,
  placeholders: string[],
  paging?: Filling["known"],
): Json {
  const { content, reply, verb } = use;
  if (content === undefined) return null;
  if (reply !== undefined) {
    const known: Filling["known"] = (name, shape, required) =>
      /^(ok|success)$/i.test(name) && shape.kind === "boolean" ? true : paging?.(name, shape, required);
    return fill(
      content.shape,
      { known, placeholders },
      reply.at,
      draftRecord(resource, use, reply, placeholders),
    );
  }
  const { shape } = content;
  if (shape.kind === "boolean" && fits(shape, true)) return true;
  const id = verb === "create" && isScalar(shape) ? idIn(resource, shape) : undefined;
  if (id !== undefined) return id;
  if (verb !== "delete" && shape.kind === "array")
    throw new Unbindable("Its reply is not one record with named fields.");
  if (!shape.closed) placeholders.push("the body");
  return literal(placeholderFor(shape, "body"));
}
