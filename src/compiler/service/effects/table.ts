// How each kind of effect is written. The key that is a kind's name selects it.
import type { z } from "zod";
import type { Effect, EffectKind, EffectOf } from "../../../core/model/effects.js";
import type { Path } from "../../../core/model/json.js";
import type { Context } from "../../language/context.js";
import type { Site } from "../../language/templates.js";
import { keys } from "../../language/words.js";
import { changeKeys, compileChange } from "./change.js";
import { commonKeys } from "./common.js";
import { compileCreate, createKeys } from "./create.js";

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
  create: { takes: ["each", "set", "input"], compile: compileCreate },
  update: { takes: ["set", "input"], compile: compileChange },
  transition: { takes: ["name", "input"], compile: compileChange },
  delete: { takes: ["input"], compile: compileChange },
};

const KINDS = Object.keys(COMPILERS) as EffectKind[];

function explainStray(kind: EffectKind, key: string): string {
  if (key === "each") return `Only "create" takes "each". Give "${kind}" the list itself.`;
  const taken = COMPILERS[kind].takes.filter((other) => other !== "name");
  return `A "${kind}" effect takes "${taken.join('", "')}", not "${key}".`;
}

function compileAs<Kind extends EffectKind>(
  context: Context,
  spec: EffectSpec,
  at: Path,
  site: Site,
  kind: Kind,
): EffectOf<Kind> | undefined {
  const { takes, compile } = COMPILERS[kind];
  if (takes.includes("name") !== (spec.name !== undefined)) {
    const message = 'A "transition" effect, and no other, has a "name": the transition to run.';
    return context.reporter.report([...at, "name"], "missing_key", message);
  }
  const known: readonly string[] = [kind, "when", ...takes];
  const stray = Object.keys(spec).find((key) => !known.includes(key));
  return stray === undefined
    ? compile(context, spec, at, site, kind)
    : context.reporter.report([...at, stray], "misplaced_key", explainStray(kind, stray), { onKey: true });
}

export function compileEffect(context: Context, spec: EffectSpec, at: Path, site: Site): Effect | undefined {
  const [kind, second] = KINDS.filter((key) => spec[key] !== undefined);
  if (kind !== undefined && second === undefined) return compileAs(context, spec, at, site, kind);
  const others = KINDS.slice(0, -1).join('", "');
  return context.reporter.report(
    at,
    "missing_key",
    `An effect has exactly one of "${others}" and "${KINDS.at(-1)}".`,
  );
}
