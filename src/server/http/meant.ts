// What a form, or a lenient request, means by checked JSON. Its members have one name, whatever the case of others.
import { isList, isObject, type Json } from "../../core/model/json.js";
import { isChecked, type JsonType, type ValueType } from "../../core/model/value.js";
import { partOf } from "../../core/model/walk.js";
import { alternativesOf, listAlike, listCandidates } from "../../core/values/alternatives.js";
import { coerce, fits, type Tried } from "../../core/values/read.js";

export interface Leniency {
  /** Every value is text, so being text says nothing of its type. */
  readonly textual: boolean;
  readonly coerces: boolean;
  /** Unknown members are passed over. */
  readonly ignores: boolean;
}

interface Meant {
  readonly value: Json;
  /** How many members were passed over, and how many texts would be spelt otherwise. */
  readonly lost: number;
}

/** Both remember what is known of each array and object, so that none is worked through twice as one type. */
interface Search extends Leniency {
  readonly tried: Tried;
  readonly chosen: Map<Json, Map<object, Meant>>;
}

/** Of the alternatives that fit, the first that loses least. If none does, the nearest, for validation to refuse. */
function choose(type: JsonType, sent: Json, search: Search): Meant {
  if (!search.textual && fits(type, sent, search.tried)) return { value: sent, lost: 0 };
  const isNested = typeof sent === "object";
  let best: Meant | undefined;
  for (const one of isNested ? listAlike(type, sent) : alternativesOf(type)) {
    const meant = interpret(one, sent, search);
    if (meant.lost < (best?.lost ?? Infinity) && fits(one, meant.value, search.tried)) best = meant;
    if (best?.lost === 0) break;
  }
  return best ?? interpret(isNested ? listCandidates(type, sent)[0] : undefined, sent, search);
}

function interpret(type: ValueType | undefined, sent: Json, search: Search): Meant {
  if (type === undefined || sent === null) return { value: sent, lost: 0 };
  if (isChecked(type)) {
    const known = search.chosen.get(sent) ?? new Map<object, Meant>();
    const meant = known.get(type.named ?? type) ?? choose(type, sent, search);
    if (typeof sent === "object") search.chosen.set(sent, known.set(type.named ?? type, meant));
    return meant;
  }
  let lost = 0;
  const inner = (part: ValueType | undefined, item: Json, own = search): Json => {
    const meant = interpret(part, item, own);
    lost += meant.lost;
    return meant.value;
  };
  if (type.kind === "array" && isList(sent))
    return { value: sent.map((item) => inner(type.items, item)), lost };
  // A name that a form has once is a list of one.
  if (type.kind === "array" && search.textual && typeof sent === "string")
    return { value: [inner(type.items, sent, { ...search, textual: false })], lost };
  if ((type.kind === "object" || type.kind === "map") && isObject(sent)) {
    const all = Object.entries(sent);
    const kept = all.filter(([key]) => !search.ignores || partOf(type, key) !== undefined);
    const value = Object.fromEntries(kept.map(([key, item = null]) => [key, inner(partOf(type, key), item)]));
    return { value, lost: lost + all.length - kept.length };
  }
  const value = search.coerces ? coerce(type, sent, "rfc3339") : sent;
  return {
    value,
    lost: Number(typeof value === "number" && typeof sent === "string" && String(value) !== sent),
  };
}

export function toMeant(type: ValueType, sent: Json, leniency: Leniency): Json {
  return interpret(type, sent, { ...leniency, tried: new Map(), chosen: new Map() }).value;
}
