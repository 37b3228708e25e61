import { roughSize, type Json } from "../model/json.js";
import type { Field, Value } from "../model/value.js";
import { writeValue, writingFor } from "../values/write.js";
import { expandValue, NO_EXPANSION, type View } from "./record.js";

/** What an action `returns`, as the wire shows it. Run it in `resolve`. */
export function renderResult(view: View, returns: Field, value: Value | undefined): Json {
  if (value === undefined) return null;
  view.size.add(0, roughSize(value));
  return returns.embed === true
    ? expandValue(view, returns.type, value, NO_EXPANSION)
    : writeValue(returns.type, value, writingFor(returns, view.writing));
}
