// How each kind of effect is written. The key that is a kind's name selects it.
import type { z } from "zod";
import type { Effect, EffectKind, EffectOf } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import type { Context } from "../../language/context.js";
import { isExpression, type Site } from "../../language/templates.js";
import { keys } from "../../language/words.js";
import { changeKeys, compileAction, compileChange } from "./change.js";
import { commonKeys } from "./common.js";
import { compileCreate, createKeys } from "./create.js";
import { refTo } from "../../../core/model/resource.js";
import { ANY_JSON, arrayOf, type Field } from "../../../core/model/value.js";

export const effectSchema = keys({ ...createKeys, ...changeKeys, ...commonKeys });

type EffectSpec = z.output<typeof effectSchema>;

interface EffectCompiler<Kind extends EffectKind> {
  /** Its keys, besides its own and `when`. */
  readonly takes: readonly (keyof EffectSpec)[];
  readonly compile: (
    context: Context,
    spec: EffectSpec,
    at: Path,
    site: Site,
    kind: Kind,
  ) => EffectOf<Kind> | undefined;
}

const COMPILERS: { readonly [Kind in EffectKind]: EffectCompiler<Kind> } = {
  create: { takes: ["each", "key", "as", "set", "input"], compile: compileCreate },
  update: { takes: ["set", "input"], compile: compileChange },
  transition: { takes: ["name", "input"], compile: compileChange },
  action: { takes: ["name", "input"], compile: compileAction },
  delete: { takes: ["input"], compile: compileChange },
};

const KINDS = Object.keys(COMPILERS) as EffectKind[];

function explainStray(kind: EffectKind, key: string): string {
  if (key === "each") return `Only "create" takes "each". Give "${kind}" the list itself.`;
  const taken = COMPILERS[kind].takes.filter((other) => other !== "name");
  return `${kind === "action" ? "An" : "A"} "${kind}" effect takes "${taken.join('", "')}", not "${key}".`;
}

function compileAs<Kind extends EffectKind>(
  context: Context,
  spec: EffectSpec,
  at: Path,
  site: Site,
  kind: Kind,
): EffectOf<Kind> | undefined {
  const { takes, compile } = COMPILERS[kind];
  if ((takes.includes("name") && isExpression(spec[kind])) !== (spec.name !== undefined)) {
    const message = 'An effect has a "name" if it runs a transition or an action on a record, and only then.';
    return context.reporter.report([...at, "name"], "missing_key", message);
  }
  const known: readonly string[] = [kind, "when", ...takes];
  const stray = Object.keys(spec).find((key) => !known.includes(key));
  return stray === undefined
    ? compile(context, spec, at, site, kind)
    : context.reporter.report([...at, stray], "misplaced_key", explainStray(kind, stray), { onKey: true });
}

function compileEffect(context: Context, spec: EffectSpec, at: Path, site: Site): Effect | undefined {
  const [kind, second] = KINDS.filter((key) => spec[key] !== undefined);
  if (kind !== undefined && second === undefined) return compileAs(context, spec, at, site, kind);
  const others = KINDS.slice(0, -1).join('", "');
  return context.reporter.report(
    at,
    "missing_key",
    `An effect has exactly one of "${others}" and "${KINDS.at(-1)}".`,
  );
}

/** `after` is the site of what follows them all. Each sees, as `effects`, the records that earlier ones have named. */
export function compileEffects(
  context: Context,
  specs: readonly EffectSpec[],
  at: Path,
  site: Site,
): { readonly effects: Effect[]; readonly after: Site } {
  const effects: Effect[] = [];
  const named = new Map<string, Field>();
  let after = site;
  for (const [index, spec] of specs.entries()) {
    const effect = compileEffect(context, spec, [...at, index], after);
    if (effect !== undefined) effects.push(effect);
    const { as: name, each, when } = spec;
    if (name === undefined) continue;
    if (named.has(name))
      context.reporter.report([...at, index, "as"], "duplicate", `An earlier effect is "${name}" already.`);
    const resource = context.resources.get(spec.create ?? "");
    const one = resource === undefined ? ANY_JSON : refTo(resource);
    const type = each === undefined ? one : arrayOf(one);
    named.set(name, { name, type, role: "data", required: each !== undefined || when === undefined });
    after = { ...site, scope: { ...site.scope, effects: { kind: "object", fields: new Map(named) } } };
  }
  return { effects, after };
}
