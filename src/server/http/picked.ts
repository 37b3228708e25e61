// Values that a route picks from the body. They are the sender's, so one that does not fit is the sender's mistake.
import { evaluateJson, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { membersRead } from "../../core/expression/reads.js";
import type { Json } from "../../core/model/json.js";
import { once } from "../../core/model/once.js";
import { expressionsOf, type Template } from "../../core/model/value.js";

export const picksFromBody = once((template: Template) =>
  membersRead(expressionsOf(template), "request").has("body"),
);

/** Where a template gives a part of the body as it was sent, that part. It has yet to be read as a value of its field. */
export function pickAsSent(
  template: Template,
  variables: Variables,
): { readonly sent: Json | undefined } | undefined {
  if (template.kind !== "expression" || template.expression.type.kind !== "json" || !picksFromBody(template))
    return undefined;
  return {
    sent: evaluateJson(template.expression, variables, NO_RECORDS, {
      time: "rfc3339",
      unset: "omit",
      exact: true,
    }),
  };
}
