// Plays the steps of one scenario.
import { evaluateCondition } from "../../core/expression/evaluate.js";
import { ANONYMOUS } from "../../core/model/auth.js";
import { messageOf, Refusal, SetupError, SpecFault } from "../../core/model/errors.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { isTime, parseTimeOrDate, toRfc3339 } from "../../core/values/time.js";
import { parseDuration } from "../../core/values/units.js";
import { inputLensOf } from "../../core/versions/lens.js";
import { spellOut } from "../../runtime/engine/system.js";
import { listDeviations } from "./conformance.js";
import { Mismatch } from "./expressions.js";
import { listKinds, STEP_KINDS, type Got, type Setting, type Step, type StepKind } from "./format.js";
import { LocalStage } from "./local.js";
import { Absent, compareOutcome, parseBody } from "./match.js";
import { buildRequest, toSpecInput } from "./request.js";
import { aimOf, isBySystem, versionOf } from "./routes.js";
import { Scope } from "./scope.js";
import { show, Skipped, type Fault, type Stage } from "./stage.js";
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
  /** The same stage, if it is a service of our own. */
  readonly #own: LocalStage | undefined;
  readonly #scope: Scope;
  /** Those that no step has expected yet. */
  #pending: Happening[] = [];
  #hasReceivers: boolean;

  constructor(model: Model, setting: Setting, stage: Stage) {
    this.#model = model;
    this.#setting = setting;
    this.#stage = stage;
    this.#hasReceivers = model.events.webhooks.destinations.size > 0;
    this.#own = stage instanceof LocalStage ? stage : undefined;
    this.#scope = new Scope(model, stage, (what) => this.#local(what));
  }

  /** Makes the callers. Paths lead from the root of the file. */
  async begin(): Promise<Outcome> {
    const outcome: Outcome = { mismatches: [], faults: [] };
    const stage = this.#own;
    if (stage === undefined) return outcome;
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
        this.#scope.named.set(step.as, named === undefined ? outcome.got : outcome.got?.[named]);
    } catch (error) {
      if (error instanceof Mismatch) outcome.mismatches.push(error);
      else if (error instanceof Skipped) outcome.skipped = error.message;
      else throw error;
      outcome.ends = acts || step.as !== undefined;
    }
    return outcome;
  }

  #local(what: string): LocalStage {
    if (this.#own !== undefined) return this.#own;
    throw new Skipped(`${what} needs the sandbox`);
  }

  async #settle(outcome: Outcome): Promise<void> {
    const stage = this.#own;
    if (stage === undefined) return;
    const activity = (outcome.activity = await stage.settle());
    outcome.faults.push(...activity.faults);
    this.#pending = this.#pending.concat(activity.happenings);
    const { subscriptions } = this.#model.events.webhooks;
    this.#hasReceivers ||= activity.commits.some(({ changes }) =>
      changes.some(({ resource }) => resource.name === subscriptions?.resource),
    );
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
    const written = await this.#scope.fill<Json>(advance ?? "", ["advance"], "rfc3339");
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
    outcome.operation = mustGet(model.operations, run);
    const { fields } = inputLensOf(model, model.versions.current, outcome.operation);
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
    const cause = this.#own?.watch.cause;
    const deviations = listDeviations(model, versionOf(model, step), sent, reply);
    const outside = `The reply to ${subject} is outside the spec's OpenAPI`;
    if (cause !== undefined && (status === 500 || refusal?.code === "internal"))
      outcome.faults.push(toFault("error", subject, `${subject} answered ${status}`, cause));
    else if (deviations.length > 0 && this.#own !== undefined)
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
      ...((await this.#scope.fill(rest as JsonObject, [], model.endpoints.time.input)) as Step),
      input: await this.#scope.fill(input, ["input"], "rfc3339"),
    };
    const got = await (isBySystem(model, step)
      ? this.#runAsSystem(step, outcome)
      : this.#request(step, outcome));
    outcome.got = got;
    await this.#settle(outcome);
    if (outcome.faults.length > 0) return;
    const { status: __, error: ___, ...more } = expect;
    const usual = isBySystem(model, step) ? undefined : aimOf(model, step).route?.reply.status;
    const asked = { version: versionOf(model, step), status: usual, isLocal: this.#own !== undefined };
    const wrong = compareOutcome(model, asked, expect, got);
    outcome.ends = wrong.length > 0;
    outcome.mismatches.unshift(...(outcome.ends ? wrong : await this.#scope.compare(more, got)));
    this.#scope.got = got;
  }

  /** Takes the first that is as expected, or with `times` all of them. */
  async #await(kind: Happening["kind"] & StepKind, step: Step, outcome: Outcome): Promise<void> {
    this.#local(`Seeing ${kind}s`);
    const name = show(await this.#scope.fill<Json>(step[kind] ?? "", [kind], "rfc3339"), Infinity);
    if (kind === "webhook" && !this.#hasReceivers)
      throw new Mismatch([kind], "No webhook can come, as nothing has been subscribed.");
    const others = this.#pending.filter((one) => one.kind === kind);
    const named = others.filter(({ names }) =>
      names.some((one) => show(one, Infinity).toLowerCase() === name.toLowerCase()),
    );
    const differences: Mismatch[][] = [];
    for (const { got } of named) differences.push(await this.#scope.compare(step.expect ?? {}, got));
    const matching = named.filter((_, at) => differences[at]?.length === 0);
    const taken = step.times === undefined ? matching.slice(0, 1) : matching;
    this.#pending = this.#pending.filter((one) => !taken.includes(one));
    this.#scope.got = outcome.got = taken.at(-1)?.got ?? {};
    const { times = 1 } = step;
    const [nearest] = differences.filter(({ length }) => length > 0).toSorted((a, b) => a.length - b.length);
    // What none of them could match does not show that there is none.
    const isBlind =
      nearest !== undefined && differences.every((own) => own.some((one) => one instanceof Absent));
    if (taken.length === times && !isBlind) return;
    if (taken.length === 0 && nearest !== undefined) return void outcome.mismatches.push(...nearest);
    const rest =
      taken.length > 0 || others.length === 0
        ? ""
        : `, but ${show([...new Set(others.flatMap((one) => one.names))])}`;
    throw new Mismatch([kind], `${kind} ${name}\n  expected: ${times}\n       got: ${taken.length}${rest}`);
  }
}
