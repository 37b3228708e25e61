import { roughSize, type Json } from "../model/json.js";
import type { Operation } from "../model/resource.js";
import type { Value } from "../model/value.js";
import { RESULT } from "../model/versions.js";
import { writeValue, writingFor } from "../values/write.js";
import { resultLensOf } from "../versions/lens.js";
import { expandValue, NO_EXPANSION, type View } from "./record.js";

/** What an action `returns`, as the wire shows it in the view's version. Run it in `resolve`. */
export function renderResult(view: View, operation: Operation, value: Value | undefined): Json {
  const { returns } = operation;
  if (returns === undefined || value === undefined) return null;
  view.size.add(0, roughSize(value));
  if (returns.embed === true) return expandValue(view, returns.type, value, NO_EXPANSION);
  const current = writeValue(returns.type, value, writingFor(returns, view.writing));
  const lens = resultLensOf(view.model, view.version, operation);
  return lens === undefined ? current : (lens.down({ [RESULT]: current })[RESULT] ?? null);
}
