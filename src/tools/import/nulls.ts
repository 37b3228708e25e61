// What a schema says of null.
import { isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { itemsOf, textOf, type Document } from "./document.js";

/** It "allows" null by saying nothing, and "hints" at it by `nullable` beside an `enum` that lacks it. */
export type Stance = "refuses" | "allows" | "hints" | "offers";

const known = new WeakMap<JsonObject, Stance>();

const firstOf = (order: readonly Stance[], stances: readonly Stance[]): Stance =>
  order.find((one) => stances.includes(one)) ?? "allows";
const ofAll = (stances: readonly Stance[]): Stance => firstOf(["refuses", "hints", "offers"], stances);
const ofAny = (stances: readonly Stance[]): Stance =>
  firstOf(["offers", "hints", "allows", "refuses"], stances);

function ofList(list: Json | undefined, name: Json): Stance {
  if (list === undefined) return "allows";
  return [list].flat().includes(name) ? "offers" : "refuses";
}

function judge(document: Document, node: JsonObject): Stance {
  const each = (nodes: Json | undefined): Stance[] => itemsOf(nodes).map((one) => ofNode(document, one));
  const ref = textOf(node.$ref);
  const target = ref === undefined ? "allows" : ofNode(document, document.target(ref));
  if (target === "refuses" || (ref !== undefined && !document.readsBesideRefs)) return target;
  const listed = ofAll([
    ofList(node.enum, null),
    ofList(node.const === undefined ? undefined : [node.const], null),
  ]);
  if (node.nullable === true || node["x-nullable"] === true) return listed === "refuses" ? "hints" : "offers";
  const exclusive = each(node.oneOf);
  return ofAll([
    target,
    listed,
    ofList(node.type, "null"),
    ...each(node.allOf),
    ofAny(each(node.anyOf)),
    // Null would fit two of them.
    exclusive.filter((one) => one === "offers").length > 1 ? "hints" : ofAny(exclusive),
  ]);
}

function ofNode(document: Document, node: Json | undefined): Stance {
  if (!isObject(node)) return node === false ? "refuses" : "allows";
  // Set first, as a schema may lead back to itself.
  if (!known.has(node)) known.set(node, "allows").set(node, judge(document, node));
  return known.get(node) ?? "allows";
}

export const stanceOnNull = (document: Document, nodes: readonly Json[]): Stance =>
  ofAll(nodes.map((node) => ofNode(document, node)));
