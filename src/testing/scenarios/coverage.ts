// Which of a spec's states, transitions, rules and errors the steps so far have reached.
import type { Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { hasBuiltInName, type Operation } from "../../core/model/resource.js";
import type { Expression } from "../../core/model/value.js";
import { listOwnResources } from "./expressions.js";
import type { Outcome } from "./player.js";

export type PlaceOf = (path: Path) => string;

export interface Goal {
  readonly kind: "state" | "transition" | "rule" | "error";
  readonly name: string;
  /** `FILE:LINE:COLUMN`. */
  readonly place: string;
}

/** A rule that several operations share through an alias is one rule. */
function listRules(model: Model, operation: Operation): [string, Goal][] {
  const { id, require, failures = [], target } = operation;
  const rule = (key: string, { place }: Expression): [string, Goal] => [
    `rule ${place}`,
    { kind: "rule", name: `${key} of ${id}`, place },
  ];
  const allow = model.auth.allow.get(id);
  // That of a list only leaves records out.
  const refuses =
    typeof allow === "object" &&
    target !== "many" &&
    model.endpoints.routes.some((one) => one.operation.id === id);
  return [
    ...(refuses ? [rule("allow", allow)] : []),
    ...require.map(({ that }) => rule("require", that)),
    ...failures.map(({ when }) => rule("failAfter", when)),
  ];
}

function listGoals(model: Model, placeOf: PlaceOf): [string, Goal][] {
  const goal = (kind: Goal["kind"], name: string, at: Path): [string, Goal] => [
    `${kind} ${name}`,
    { kind, name, place: placeOf(at) },
  ];
  const resources = listOwnResources(model);
  const operations = [...model.operations.values()].filter(({ id }) => !hasBuiltInName(id));
  return [
    ...resources.flatMap(({ name, states }) =>
      states.flatMap(({ field, values }) =>
        values.map((value, at) =>
          goal("state", `${name}.${field} ${value}`, ["states", name, field, "values", at]),
        ),
      ),
    ),
    ...operations.flatMap(({ id, transition, declaredAt }) =>
      transition ? [goal("transition", id, declaredAt)] : [],
    ),
    ...operations.flatMap((operation) => listRules(model, operation)),
    ...resources.flatMap(({ name, invariants }) =>
      invariants.map((one) =>
        goal("rule", `invariant ${name}.${one.name}`, ["resources", name, "invariants", one.name]),
      ),
    ),
    ...[...model.errors.codes.values()].flatMap(({ name, builtIn }) =>
      builtIn ? [] : [goal("error", name, ["errors", "codes", name])],
    ),
  ];
}

/** A rule is reached once it has turned something down. */
export class Coverage {
  readonly #model: Model;
  readonly #goals = new Map<string, Goal>();
  readonly #reached = new Set<string>();

  constructor(model: Model, placeOf: PlaceOf) {
    this.#model = model;
    for (const [key, goal] of listGoals(model, placeOf))
      if (!this.#goals.has(key)) this.#goals.set(key, goal);
  }

  /** `all` is how many the spec has. */
  tell(kind: Goal["kind"]): { readonly all: number; readonly missed: Goal[] } {
    const all = [...this.#goals].filter(([, goal]) => goal.kind === kind);
    return { all: all.length, missed: all.flatMap(([key, goal]) => (this.#reached.has(key) ? [] : goal)) };
  }

  add({ operation, refusal, activity }: Outcome): void {
    const { operations, auth } = this.#model;
    const reach = (key: string): void => void this.#reached.add(key);
    for (const {
      operation: { id },
      resource,
      after,
    } of activity?.commits.flatMap(({ changes }) => changes) ?? []) {
      reach(`transition ${id}`);
      for (const { field } of resource.states)
        reach(`state ${resource.name}.${field} ${after?.[field] as string}`);
    }
    for (const id of activity?.declined ?? [])
      for (const { that } of operations.get(id)?.require ?? []) reach(`rule ${that.place}`);
    if (refusal === undefined) return;
    const { code, facts } = refusal;
    reach(`error ${code}`);
    reach(`rule ${facts.by}`);
    reach(`rule invariant ${facts.resource}.${facts.by}`);
    // A record that the rule of `get` hides is missing everywhere.
    const rule = auth.allow.get((code === "not_found" ? `${facts.resource}.get` : operation?.id) ?? "");
    if (typeof rule === "object" && (code === "forbidden" || code === "not_found"))
      reach(`rule ${rule.place}`);
  }
}
