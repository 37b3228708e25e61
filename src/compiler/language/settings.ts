// What `settings` is to the expressions of a spec.
import { membersRead } from "../../core/expression/reads.js";
import { findLeaks, SETTINGS } from "../../core/expression/settings.js";
import type { Path } from "../../core/model/json.js";
import type { Setting } from "../../core/model/settings.js";
import { objectOf, type Expression, type ObjectType, type Scope } from "../../core/model/value.js";
import type { Context } from "./context.js";

function typeOf(settings: readonly Setting[]): ObjectType {
  const isSet = ({ required, default: fallback }: Setting): boolean => required || fallback !== undefined;
  return objectOf(
    Object.fromEntries(settings.map((one) => [`${one.name}${isSet(one) ? "" : "?"}`, one.type])),
  );
}

export function withSettings({ settings }: Context, scope: Scope): Scope {
  return settings === undefined ? scope : { ...scope, [SETTINGS]: typeOf([...settings.declared.values()]) };
}

/** Those that an expression reads. */
export function listRead({ settings }: Context, expression: Expression): Setting[] {
  return [...membersRead([expression], SETTINGS)].flatMap((name) => settings?.declared.get(name) ?? []);
}

/** Takes `settings` from an expression's variables, which differ from one request to the next, and gives it the values. */
export function fixSettings(context: Context, expression: Expression, at: Path, kept: boolean): Expression {
  const { [SETTINGS]: named, ...variables } = expression.variables;
  if (named === undefined || context.settings === undefined) return expression;
  const { declared, deployment } = context.settings;
  for (const problem of findLeaks(expression, declared, kept))
    context.reporter.reportInExpression(at, expression.source, problem);
  const read = listRead(context, expression);
  const values = Object.fromEntries(read.map(({ name }) => [name, deployment?.values[name]]));
  const lacking = read.find(({ name, required }) => !deployment || (required && values[name] === undefined));
  return { ...expression, variables, settings: { type: typeOf(read), values, lacking: lacking?.env } };
}
