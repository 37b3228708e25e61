import type { Variables } from "../../core/expression/evaluate.js";
import { withGuard } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import { messageOf, Refusal } from "../../core/model/errors.js";
import type { Objection } from "../../core/model/resource.js";
import { STRING } from "../../core/model/value.js";
import type { Work } from "./work.js";

/** The operation's own `from` or `require` turned it down. */
export class Unmet extends Refusal {}

export interface Occasion {
  readonly resource: string;
  /** What the objection's message sees. */
  readonly variables: Variables;
  /** Serves where the objection has no message, or one that the caller may not see. */
  readonly message: string;
  /** Of the violation, where the objection blames a field. The code is the error's name unless given. */
  readonly code?: string;
  readonly detail?: string;
  readonly unmet?: boolean;
  readonly state?: string;
  readonly by?: string;
}

export async function toRefusal(
  work: Work,
  { error, message: template, field }: Objection,
  occasion: Occasion,
): Promise<Refusal> {
  const { resource, variables, code = error, detail = "is not accepted" } = occasion;
  const lookup = withGuard(work.records, work.guard);
  const own = (template &&
    (await work.records.resolve(() => computeValue(template, STRING, variables, lookup)))) as
    | string
    | undefined;
  const worded = own !== undefined;
  const violations = field === undefined ? undefined : [{ path: [field], code, detail: own ?? detail }];
  return new (occasion.unmet === true ? Unmet : Refusal)(error, own ?? occasion.message, {
    resource,
    violations,
    worded,
    state: occasion.state,
    rule: code,
    by: occasion.by,
  });
}

/** A failure in full, where no reply shows it. `own` is the resource that it is about unless it names one. */
export function explainFailure(error: unknown, own: string): string {
  if (!(error instanceof Refusal)) return messageOf(error);
  const { resource = own, violations, rule = error.code } = error.facts;
  if (violations === undefined) return `${error.message} (${resource}: ${rule})`;
  return violations
    .map(
      ({ path, detail, code }) =>
        `${path.length === 0 ? own : [resource, ...path].join(".")} ${detail} (${code})`,
    )
    .join("; ");
}
