// What a form, or a lenient request, means by checked JSON. Its members have one name, whatever the case of others.
import { isList, isObject, type Json } from "../../core/model/json.js";
import { isChecked, type ValueType } from "../../core/model/value.js";
import { partOf } from "../../core/model/walk.js";
import { alternativesOf, listCandidates } from "../../core/values/alternatives.js";
import { coerce, fits } from "../../core/values/read.js";

export interface Leniency {
  /** Every value is text, so being text says nothing of its type. */
  readonly textual: boolean;
  readonly coerces: boolean;
  /** Unknown members are passed over. */
  readonly ignores: boolean;
}

function choose(type: ValueType, sent: Json, leniency: Leniency): Json {
  if (!leniency.textual && fits(type, sent)) return sent;
  if (typeof sent === "object") return toMeant(listCandidates(type, sent)[0], sent, leniency);
  for (const one of leniency.coerces ? alternativesOf(type) : []) {
    const meant = toMeant(one, sent, leniency);
    if (fits(one, meant)) return meant;
  }
  return sent;
}

/** What is of no type stays as it is, for validation to refuse. */
export function toMeant(type: ValueType | undefined, sent: Json, leniency: Leniency): Json {
  if (type === undefined || sent === null) return sent;
  if (isChecked(type)) return choose(type, sent, leniency);
  if (type.kind === "array") {
    if (isList(sent)) return sent.map((item) => toMeant(type.items, item, leniency));
    // A name that a form has once is a list of one.
    if (leniency.textual && typeof sent === "string")
      return [toMeant(type.items, sent, { ...leniency, textual: false })];
  }
  if ((type.kind !== "object" && type.kind !== "map") || !isObject(sent))
    return leniency.coerces ? coerce(type, sent, "rfc3339") : sent;
  const kept = Object.entries(sent).filter(([key]) => !leniency.ignores || partOf(type, key) !== undefined);
  return Object.fromEntries(
    kept.map(([key, item = null]) => [key, toMeant(partOf(type, key), item, leniency)]),
  );
}
