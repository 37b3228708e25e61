// From the spec's recipe for signing a webhook to the steps that check one.
import { mentions } from "../../core/expression/reads.js";
import { pathOf, textOf, toSource, treeOf, type Node } from "../../core/expression/syntax.js";
import type { EventShape, Events } from "../../core/model/events.js";
import type { Template } from "../../core/model/value.js";
import { distinct, findPath } from "./places.js";
import type { Piece, Recipe, WebhookSettings } from "./runtime/webhooks.js";

class Unverifiable extends Error {}

/** By how `toKey` prints them. */
const TIMES: ReadonlyMap<string, "seconds" | "milliseconds" | "text"> = new Map([
  ["int(sent_at)", "seconds"],
  ["int(sent_at) * 1000", "milliseconds"],
  ["string(sent_at)", "text"],
]);

/** The operands of `a + b + c`. */
function split(node: Node): Node[] {
  return node.op === "+" ? [...split(node.args[0]), ...split(node.args[1])] : [node];
}

/** The same for two expressions that give the same text. A header shows a number as `string` does, but not a time. */
function toKey(node: Node): string {
  const [inner] = node.op === "call" && node.args[0] === "string" ? node.args[1] : [];
  const isTime = ["sent_at", "event.timestamp"].includes((inner && pathOf(inner)?.join(".")) ?? "");
  return toSource(inner === undefined || isTime ? node : inner);
}

/** Reads `LIST.join(TEXT)` and `LIST.map(each, …).join(TEXT)`. */
function readJoin(node: Node, list: string): { variable: string; parts: Node[]; join: string } | undefined {
  if (node.op !== "rcall" || node.args[0] !== "join") return undefined;
  const [, items, [separator]] = node.args;
  const join = separator === undefined ? "" : textOf(separator);
  if (join === undefined) return undefined;
  if (items.op === "id" && items.args === list) return { variable: list, parts: [items], join };
  if (items.op !== "rcall" || items.args[0] !== "map" || pathOf(items.args[1])?.join() !== list)
    return undefined;
  const [variable, each, filter] = items.args[2];
  return variable?.op === "id" && each && !filter
    ? { variable: variable.args, parts: split(each), join }
    : undefined;
}

function partsOf(template: Template): Node[] {
  if (template.kind !== "expression") return [];
  const node = treeOf(template.expression);
  return template.expression.type.kind === "integer" ? [node] : split(node);
}

/** The text that stands right before the part that is `name`, if there is such a part. */
function findPrefix(parts: readonly Node[], name: string): string | undefined {
  const at = parts.findIndex((part) => part.op === "id" && part.args === name);
  return at < 0 ? undefined : (textOf(parts[at - 1]) ?? "");
}

function findSignature({ headers }: EventShape): Pick<Recipe, "header" | "prefix"> {
  const all = [...headers].map(([header, template]) => ({
    header: header.toLowerCase(),
    parts: partsOf(template),
  }));
  // A header with every signature still verifies while a secret is being replaced.
  const several = all.flatMap(({ header, parts }) =>
    parts
      .map((part) => readJoin(part, "signatures"))
      .map((joined) => ({ header, prefix: joined && findPrefix(joined.parts, joined.variable) })),
  );
  const single = all.map(({ header, parts }) => ({ header, prefix: findPrefix(parts, "signature") }));
  for (const { header, prefix } of [...several, ...single])
    if (prefix !== undefined) return { header, prefix };
  throw new Unverifiable("no header holds the signature in a form that can be read back");
}

/** The text that a part is sure to start with. */
function leadOf(part: Node | undefined): string | undefined {
  const joined = part && readJoin(part, "signatures");
  return textOf(joined ? joined.parts[0] : part);
}

function findInHeaders({ headers }: EventShape, key: string): Piece | undefined {
  const escape = (text: string): string => text.replace(/[^\w\s]/g, "\\$&");
  for (const [header, template] of headers) {
    const parts = partsOf(template);
    const at = parts.findIndex((part) => toKey(part) === key);
    const [before, after] = [
      at === 0 ? "" : textOf(parts[at - 1]),
      at === parts.length - 1 ? "" : leadOf(parts[at + 1]),
    ];
    if (at < 0 || before === undefined || after === undefined) continue;
    const pattern = `${at <= 1 ? "^" : ""}${escape(before)}(.*?)${after === "" ? "$" : escape(after)}`;
    return { header: header.toLowerCase(), pattern, time: TIMES.get(key) };
  }
  return undefined;
}

function readForm(node: Node): Piece | undefined {
  const joined = readJoin(node, "form");
  const each = joined?.parts.map((part) => {
    const path = pathOf(part)?.join(".");
    return path === `${joined.variable}.name` ? 0 : path === `${joined.variable}.value` ? 1 : textOf(part);
  });
  return joined && each?.every((part) => part !== undefined) ? { each, join: joined.join } : undefined;
}

function toPiece(node: Node, shape: EventShape, format: WebhookSettings["format"]): Piece {
  const [text, key] = [textOf(node), toKey(node)];
  if (text !== undefined) return { text };
  if (key === "body" || key === "url") return { from: key };
  if (format === "json" && readForm(node) !== undefined) return { text: "" };
  const member =
    format === "json" && /^event\.(id|type)$/.test(key) ? findPath(shape.sent ?? shape.body, key) : undefined;
  // A time that cannot be compared with the clock would let old webhooks be played again.
  const readable = TIMES.has(key) || !mentions(node, "sent_at");
  const piece =
    readForm(node) ?? (readable ? findInHeaders(shape, key) : undefined) ?? (member && { member });
  if (piece === undefined)
    throw new Unverifiable(`the signature covers ${key}, which cannot be read back from a webhook`);
  return piece;
}

function toRecipe(shape: EventShape, format: WebhookSettings["format"]): Recipe {
  const pieces =
    shape.signed === undefined ? [] : split(treeOf(shape.signed)).map((node) => toPiece(node, shape, format));
  if (
    !pieces.some(
      (piece) =>
        ("from" in piece && piece.from === "body") ||
        ("each" in piece && piece.each.includes(0) && piece.each.includes(1)),
    )
  )
    throw new Unverifiable("the signature does not cover the body");
  return { pieces, ...findSignature(shape) };
}

/** How a client verifies webhooks, or why it cannot. */
export function planWebhooks({ webhooks: { signature, format }, shapes }: Events): WebhookSettings | string {
  if (signature === undefined) return "webhooks are not signed";
  try {
    const recipes = distinct([...shapes.values()].map((shape) => toRecipe(shape, format)));
    return {
      format,
      hash: signature.hash.replace("sha", "SHA-"),
      ...signature.key,
      encoding: signature.encoding,
      recipes,
    };
  } catch (error) {
    if (error instanceof Unverifiable) return error.message;
    throw error;
  }
}
