// Plays the steps of one scenario.
import { evaluateCondition, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS, type Lookup } from "../../core/expression/lookup.js";
import { ANONYMOUS } from "../../core/model/auth.js";
import { messageOf, Refusal, SetupError, SpecFault } from "../../core/model/errors.js";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import type { Id, TimeFormat } from "../../core/model/value.js";
import { randomText } from "../../core/values/random.js";
import { isTime, parseTimeOrDate, toRfc3339 } from "../../core/values/time.js";
import { parseDuration } from "../../core/values/units.js";
import { inputLensOf } from "../../core/versions/lens.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { isExpression } from "../../compiler/language/templates.js";
import { listOf } from "../../compiler/language/words.js";
import { spellOut } from "../../runtime/engine/system.js";
import { listDeviations } from "./conformance.js";
import { compileInStep, evaluateInStep, listExpressions, Mismatch } from "./expressions.js";
import { listKinds, STEP_KINDS, type Got, type Setting, type Step, type StepKind } from "./format.js";
import { LocalStage } from "./local.js";
import { compare, compareOutcome, parseBody } from "./match.js";
import { buildRequest, toSpecInput } from "./request.js";
import { aimOf, isBySystem, versionOf } from "./routes.js";
import { show, Skipped, type Fault, type Stage } from "./stage.js";
import { INBOX } from "./stand-ins.js";
import { toFault, type Activity, type Happening } from "./watch.js";

/** What came of a step. */
export interface Outcome {
  mismatches: Mismatch[];
  faults: Fault[];
  /** Why it did not run. */
  skipped?: string;
  /** The steps after it would run on something else than they were written for. */
  ends?: boolean;
  /** For a call: what it asked for, and what it got. */
  operation?: Operation;
  got?: Got;
  refusal?: Refusal;
  activity?: Activity;
}

export class Player {
  readonly #model: Model;
  readonly #setting: Setting;
  readonly #stage: Stage;
  readonly #named = new Map<string, Json | undefined>();
  readonly #unique = randomText(10, "abcdefghijklmnopqrstuvwxyz");
  /** Those that no step has expected yet. */
  #pending: Happening[] = [];
  #got: Got = {};

  constructor(model: Model, setting: Setting, stage: Stage) {
    this.#model = model;
    this.#setting = setting;
    this.#stage = stage;
  }

  /** Makes the callers. Paths lead from the root of the file. */
  async begin(): Promise<Outcome> {
    const outcome: Outcome = { mismatches: [], faults: [] };
    const stage = this.#stage;
    if (!(stage instanceof LocalStage)) return outcome;
    for (const [name, caller] of Object.entries(this.#setting.callers)) {
      await stage.admit(name, caller).catch((error: unknown) => {
        const what = `${name} cannot join`;
        if (error instanceof SpecFault) outcome.faults.push(toFault("error", name, what, error.message));
        else if (!(error instanceof Refusal || error instanceof SetupError)) throw error;
        else
          outcome.mismatches.push(new Mismatch(["callers", name], messageOf(spellOut(error, { id: name }))));
      });
    }
    await stage.service.engine.makeSingles(stage.tenant);
    await this.#settle(outcome);
    this.#pending = [];
    return outcome;
  }

  async play(step: Step): Promise<Outcome> {
    const outcome: Outcome = { mismatches: [], faults: [] };
    const [kind = "run"] = listKinds(step);
    const acts = kind === "run" || kind === "request" || kind === "advance";
    try {
      if (kind === "advance") await this.#advance(step, outcome);
      else if (acts) await this.#call(step, outcome);
      else await this.#await(kind, step, outcome);
      const { named } = STEP_KINDS[kind];
      if (step.as !== undefined)
        this.#named.set(step.as, named === undefined ? outcome.got : outcome.got?.[named]);
    } catch (error) {
      if (error instanceof Mismatch) outcome.mismatches.push(error);
      else if (error instanceof Skipped) outcome.skipped = error.message;
      else throw error;
      outcome.ends = acts || step.as !== undefined;
    }
    return outcome;
  }

  #local(what: string): LocalStage {
    if (this.#stage instanceof LocalStage) return this.#stage;
    throw new Skipped(`${what} needs the sandbox`);
  }

  /** A tree of a step, with the values of its expressions. */
  async #fill<T extends Json | undefined>(tree: T, at: Path, time: TimeFormat, got = this.#got): Promise<T> {
    if (tree === undefined) return tree;
    const compile = (text: string, where: Path): ReturnType<typeof compileInStep> =>
      compileInStep(this.#model, text, this.#named.keys(), [...at, ...where]);
    const read = new Set(listExpressions(tree).flatMap((one) => Object.keys(compile(...one).variables)));
    if (read.has("inbox")) this.#local("The inbox");
    const callers = [...this.#stage.callers].map(([name, { id, tenant, email }]) => [
      name,
      { id, tenant, email },
    ]);
    const own = { now: this.#stage.now(), got, inbox: INBOX, unique: this.#unique };
    const variables = Object.fromEntries([
      ...this.#named,
      ...Object.entries(own),
      ["callers", Object.fromEntries(callers)],
    ]) as Variables;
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

  async #settle(outcome: Outcome): Promise<void> {
    const stage = this.#stage;
    if (!(stage instanceof LocalStage)) return;
    const activity = (outcome.activity = await stage.settle());
    outcome.faults.push(...activity.faults);
    this.#pending = this.#pending.concat(activity.happenings);
    const { properties } = this.#setting;
    if (properties.length === 0 || (outcome.got !== undefined && activity.commits.length === 0)) return;
    for (const { name, that } of properties) {
      const check = stage.withStored((stored, lookup) =>
        evaluateCondition(that, { stored, now: stage.now() }, lookup),
      );
      const problem = await check.then(
        (holds) => (holds ? undefined : "does not hold"),
        (error: unknown) => `cannot be evaluated: ${messageOf(error).replace(`${that.place}: `, "")}`,
      );
      const message = `The property ${name} ${problem}`;
      if (problem !== undefined)
        outcome.faults.push({ kind: "property", subject: name, message, place: that.place });
    }
  }

  async #advance({ advance }: Step, outcome: Outcome): Promise<void> {
    const stage = this.#local("Moving the clock");
    const written = await this.#fill<Json>(advance ?? "", ["advance"], "rfc3339");
    const text = typeof written === "string" ? written : "";
    const span = parseDuration(text);
    const target = span === undefined ? parseTimeOrDate(text) : stage.now() + span;
    if (target === undefined || !isTime(target) || target < stage.now())
      throw new Mismatch(
        ["advance"],
        `The clock cannot go from ${toRfc3339(stage.now())} to ${show(written)}.`,
      );
    await stage.advance(target);
    await this.#settle(outcome);
  }

  async #runAsSystem({ run = "", id, input = {} }: Step, outcome: Outcome): Promise<Got> {
    const [model, { service, tenant }] = [this.#model, this.#local(`Running ${run} as the system`)];
    const { fields } = inputLensOf(
      model,
      model.versions.current,
      (outcome.operation = mustGet(model.operations, run)),
    );
    try {
      return {
        body: await service.run({
          tenant,
          operation: run,
          id: id as Id,
          input: toSpecInput(model, fields, input),
        }),
      };
    } catch (error) {
      if (error instanceof Refusal) return { error: (outcome.refusal = error).code, body: error.message };
      outcome.faults.push(toFault("error", run, `${run} failed`, messageOf(error)));
      return { error: "internal" };
    }
  }

  async #request(step: Step, outcome: Outcome): Promise<Got> {
    const [model, stage] = [this.#model, this.#stage];
    const name = step.caller ?? Object.keys(this.#setting.callers)[0] ?? "";
    const who = name === ANONYMOUS ? stage.stranger : stage.callers.get(name);
    if (who === undefined) throw new Skipped(`${name} has no credentials`);
    outcome.operation = aimOf(model, step).route?.operation;
    const sent = await buildRequest(model, step, who);
    const reply = await stage.send(sent);
    const { status, headers, text, refusal } = reply;
    const subject = step.run ?? step.request ?? "";
    const cause = stage instanceof LocalStage ? stage.watch.findCause() : undefined;
    const deviations = listDeviations(model, versionOf(model, step), sent, reply);
    const outside = `The reply to ${subject} is outside the spec's OpenAPI`;
    if (cause !== undefined && (status === 500 || refusal?.code === "internal"))
      outcome.faults.push(toFault("error", subject, `${subject} answered ${status}`, cause));
    else if (deviations.length > 0 && stage instanceof LocalStage)
      outcome.faults.push(toFault("reply", subject, outside, deviations.join("; ")));
    else if (deviations.length > 0)
      outcome.mismatches.push(new Mismatch([], [`${outside}:`, ...deviations].join("\n  ")));
    outcome.refusal = refusal;
    return { status, error: refusal?.code, headers, body: parseBody(text, headers["content-type"]) };
  }

  async #call(written: Step, outcome: Outcome): Promise<void> {
    const model = this.#model;
    const { expect = {}, input, description: _, ...rest } = written;
    const step = {
      ...((await this.#fill(rest as JsonObject, [], model.endpoints.time.input)) as Step),
      input: await this.#fill(input, ["input"], "rfc3339"),
    };
    const got = await (isBySystem(model, step)
      ? this.#runAsSystem(step, outcome)
      : this.#request(step, outcome));
    outcome.got = got;
    await this.#settle(outcome);
    if (outcome.faults.length > 0) return;
    const { status: __, error: ___, ...more } = expect;
    const wrong = compareOutcome(
      model,
      versionOf(model, step),
      expect,
      got,
      this.#stage instanceof LocalStage,
    );
    outcome.ends = wrong.length > 0;
    outcome.mismatches.unshift(...(outcome.ends ? wrong : await this.#compare(more, got)));
    this.#got = got;
  }

  async #compare({ that, ...expected }: JsonObject, got: Got): Promise<Mismatch[]> {
    const time = this.#model.endpoints.time.output;
    const found = compare(await this.#fill(expected, ["expect"], time, got), got);
    for (const [condition, at] of listOf(that as string | string[] | undefined, ["expect", "that"])) {
      const result = await this.#fill<Json>(condition, at, time, got).catch((error: unknown) => {
        if (error instanceof Mismatch) return error.message;
        throw error;
      });
      const about = condition.includes("got")
        ? `\n  where got is: ${show({ ...got, headers: undefined }, 600)}`
        : "";
      if (result !== true)
        found.push(new Mismatch(at, `${condition}\n  expected: true\n       got: ${show(result)}${about}`));
    }
    return found;
  }

  /** Takes the first that is as expected, or with `times` all of them. */
  async #await(kind: Happening["kind"] & StepKind, step: Step, outcome: Outcome): Promise<void> {
    this.#local(`Seeing ${kind}s`);
    const name = show(await this.#fill<Json>(step[kind] ?? "", [kind], "rfc3339"), Infinity);
    const others = this.#pending.filter((one) => one.kind === kind);
    const named = others.filter(({ names }) =>
      names.some((one) => show(one, Infinity).toLowerCase() === name.toLowerCase()),
    );
    const differences: Mismatch[][] = [];
    for (const { got } of named) differences.push(await this.#compare(step.expect ?? {}, got));
    const matching = named.filter((_, at) => differences[at]?.length === 0);
    const taken = step.times === undefined ? matching.slice(0, 1) : matching;
    this.#pending = this.#pending.filter((one) => !taken.includes(one));
    this.#got = outcome.got = taken.at(-1)?.got ?? {};
    const { times = 1 } = step;
    if (taken.length === times) return;
    const [nearest] = differences.filter(({ length }) => length > 0).toSorted((a, b) => a.length - b.length);
    if (taken.length === 0 && nearest !== undefined) return void outcome.mismatches.push(...nearest);
    const rest =
      taken.length > 0 || others.length === 0
        ? ""
        : `, but ${show([...new Set(others.flatMap((one) => one.names))])}`;
    throw new Mismatch([kind], `${kind} ${name}\n  expected: ${times}\n       got: ${taken.length}${rest}`);
  }
}
