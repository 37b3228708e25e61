// What the expressions of one scenario see.
import type { Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS, type Lookup } from "../../core/expression/lookup.js";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Expression, TimeFormat } from "../../core/model/value.js";
import { randomText } from "../../core/values/random.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { isExpression } from "../../compiler/language/templates.js";
import { listOf } from "../../compiler/language/words.js";
import { compileInStep, evaluateInStep, listExpressions, Mismatch, readsName } from "./expressions.js";
import type { Got } from "./format.js";
import type { LocalStage } from "./local.js";
import { Absent, compare } from "./match.js";
import { show, type Stage } from "./stage.js";
import { INBOX } from "./stand-ins.js";

export class Scope {
  readonly named = new Map<string, Json | undefined>();
  /** What the last step got. */
  got: Got = {};
  readonly #model: Model;
  readonly #stage: Stage;
  readonly #local: (what: string) => LocalStage;
  readonly #unique = randomText(10, "abcdefghijklmnopqrstuvwxyz");

  /** `local` throws if the stage is no service of our own. */
  constructor(model: Model, stage: Stage, local: (what: string) => LocalStage) {
    this.#model = model;
    this.#stage = stage;
    this.#local = local;
  }

  /** A tree of a step, with the values of its expressions. */
  async fill<T extends Json | undefined>(tree: T, at: Path, time: TimeFormat, got = this.got): Promise<T> {
    if (tree === undefined) return tree;
    const compile = (text: string, where: Path): Expression =>
      compileInStep(this.#model, text, this.named.keys(), [...at, ...where]);
    const read = new Set(listExpressions(tree).flatMap((one) => Object.keys(compile(...one).variables)));
    if (read.has("inbox")) this.#local("The inbox");
    const variables = read.size === 0 ? {} : this.#listVariables(got);
    const fill = (stored: JsonObject | undefined, lookup: Lookup): T =>
      mapLeaves(tree, [], (leaf, where) => {
        if (typeof leaf === "string" && leaf.startsWith("==")) return leaf.slice(1);
        if (!isExpression(leaf)) return leaf;
        return evaluateInStep(compile(leaf, where), { ...variables, stored }, lookup, time, [
          ...at,
          ...where,
        ]);
      }) as T;
    return read.has("stored") ? await this.#local('"stored"').withStored(fill) : fill(undefined, NO_RECORDS);
  }

  async compare({ that, ...expected }: JsonObject, got: Got): Promise<Mismatch[]> {
    const time = this.#model.endpoints.time.output;
    const found = compare(await this.fill(expected, ["expect"], time, got), got);
    for (const [condition, at] of listOf(that as string | string[] | undefined, ["expect", "that"])) {
      const about = readsName(condition, "got")
        ? `\n  where got is: ${show({ ...got, headers: undefined }, 600)}`
        : "";
      const tell = (result: string): string =>
        `${condition}\n  expected: true\n       got: ${result}${about}`;
      try {
        const result = await this.fill<Json>(condition, at, time, got);
        if (result !== true) found.push(new (result === false ? Mismatch : Absent)(at, tell(show(result))));
      } catch (error) {
        if (!(error instanceof Mismatch)) throw error;
        found.push(new Absent(at, tell(error.message)));
      }
    }
    return found;
  }

  #listVariables(got: Got): Variables {
    const callers = [...this.#stage.callers].map(([name, { id, tenant, email }]) => [
      name,
      { id, tenant, email },
    ]);
    const own = { now: this.#stage.now(), got, inbox: INBOX, unique: this.#unique };
    return { ...Object.fromEntries(this.named), ...own, callers: Object.fromEntries(callers) as JsonObject };
  }
}
