// Explores a spec in services of its own, and gives each fault as a short scenario.
import type { Model } from "../../core/model/model.js";
import type { PlaceOf } from "../scenarios/coverage.js";
import { listExpressions } from "../scenarios/expressions.js";
import { ANY_STATUS, type ScenarioFile, type Setting, type Step } from "../scenarios/format.js";
import { LocalStage } from "../scenarios/local.js";
import { Player, type Outcome } from "../scenarios/player.js";
import { placeFault } from "../scenarios/run.js";
import type { Fault } from "../scenarios/stage.js";
import { SetupError } from "../../core/model/errors.js";
import { Dice } from "./dice.js";
import { Explorer } from "./explorer.js";
import { listCallers } from "./moves.js";
import { printScenario } from "./print.js";
import { shrink, type Steps } from "./shrink.js";
import { Warnings, type Warning } from "./warnings.js";

/** Fixed, so that a run can be repeated on any day. The end of a month is where calendars go wrong. */
const START = Date.UTC(2030, 0, 31, 9);
const MOST_TIMERS = 200;
/** For each fault. */
const MOST_REPLAYS = 300;

export interface Finding extends Fault {
  readonly place: string;
  /** For a property, the operation after which it no longer held. */
  readonly after?: string;
  readonly steps: number;
  /** False if it did not come again when its steps ran again. */
  readonly repeats: boolean;
  /** A scenario file that fails as long as the fault is there. */
  readonly scenario: string;
}

export interface Verdict {
  readonly random: number;
  readonly steps: number;
  /** Why it stopped before it had taken all its steps. */
  readonly stopped?: "time" | "faults" | "nothing to do";
  readonly faults: readonly Finding[];
  readonly warnings: readonly Warning[];
  readonly reached: Readonly<Record<string, readonly [reached: number, all: number]>>;
}

export interface Search {
  readonly model: Model;
  readonly placeOf: PlaceOf;
  /** They give properties, variables, and callers with claims. */
  readonly files: readonly ScenarioFile[];
  readonly env: Setting["env"];
  readonly code: boolean;
  readonly random: number;
  readonly steps: number;
  readonly faults: number;
  /** Milliseconds. */
  readonly time: number;
  readonly onProgress: (steps: number, faults: number) => void;
}

/** The same for the same fault, whichever step meets it. */
function identify({ kind, subject, place }: Fault): string {
  return place === undefined ? `${kind} ${subject}` : place;
}

function tolerate(step: Step): Step {
  return step.advance === undefined ? { ...step, expect: { status: ANY_STATUS } } : step;
}

async function onStage<T>(
  model: Model,
  setting: Setting,
  task: (stage: LocalStage, player: Player) => Promise<T>,
): Promise<T> {
  const stage = await LocalStage.open(model, setting);
  stage.mostTimers = MOST_TIMERS;
  return await task(stage, new Player(model, setting, stage)).finally(() => stage.close());
}

function merge<T>(parts: readonly Readonly<Record<string, T>>[]): Record<string, T> {
  return Object.assign({}, ...parts) as Record<string, T>;
}

/** Without the callers whose profile the spec refuses, for each of whom it gives the reason. */
async function findSetting({ model, files, env, code }: Search): Promise<[Setting, string[]]> {
  const setting = {
    now: START,
    code,
    env: merge(files.map((file) => file.env)),
    inherited: env,
    callers: listCallers(model, merge(files.map(({ callers }) => callers))),
    properties: files[0]?.properties ?? [],
  };
  const { mismatches } = await onStage(model, setting, (_, player) => player.begin());
  const callers = Object.entries(setting.callers).filter(
    ([name]) => !mismatches.some(({ at }) => at[1] === name),
  );
  const reasons = mismatches.map(
    ({ message }) => `${message} Callers with a "profile" in a scenario file take the place of such.`,
  );
  if (callers.length === 0) throw new SetupError(`verify cannot make a caller. ${reasons[0]}`);
  return [{ ...setting, callers: Object.fromEntries(callers) }, reasons];
}

class Verification {
  readonly #search: Search;
  readonly #setting: Setting;
  readonly #explorer: Explorer;
  readonly #warnings: Warnings;
  readonly #findings = new Map<string, Finding>();
  readonly #deadline: number;
  #steps = 0;

  constructor(search: Search, setting: Setting, warnings: Warnings) {
    this.#search = search;
    this.#setting = setting;
    this.#explorer = new Explorer(search.model, setting, new Dice(search.random));
    this.#warnings = warnings;
    this.#deadline = performance.now() + search.time;
  }

  async run(): Promise<Verdict> {
    const { random, steps } = this.#search;
    let stopped: Verdict["stopped"];
    for (let idle = 0; this.#steps < steps && stopped === undefined;) {
      const before = this.#steps;
      await this.#attempt();
      idle = this.#steps === before ? idle + 1 : 0;
      if (this.#isLate) stopped = "time";
      else if (this.#findings.size >= this.#search.faults) stopped = "faults";
      else if (idle > 3) stopped = "nothing to do";
    }
    const reached = (["state", "transition", "rule", "error"] as const).map((kind) => {
      const { all, missed } = this.#warnings.coverage.tell(kind);
      return [kind, [all - missed.length, all]] as const;
    });
    const [faults, warnings] = [[...this.#findings.values()], this.#warnings.list(stopped !== "faults")];
    return { random, steps: this.#steps, stopped, faults, warnings, reached: Object.fromEntries(reached) };
  }

  get #isLate(): boolean {
    return performance.now() > this.#deadline;
  }

  async #attempt(): Promise<void> {
    const { steps: budget, onProgress } = this.#search;
    const found = new Map<string, [Fault, Steps]>();
    // One that is known to break would end attempt after attempt.
    const properties = this.#setting.properties.filter(({ that }) => !this.#findings.has(that.place));
    await onStage(this.#search.model, { ...this.#setting, properties }, async (stage, player) => {
      const attempt = this.#explorer.begin(stage);
      /** Those that changed something. The others cannot matter to a later one. */
      const script: Step[] = [];
      const note = (outcome: Outcome, last: Steps): void => {
        for (const fault of outcome.faults)
          if (!found.has(identify(fault))) found.set(identify(fault), [fault, [...script, ...last]]);
      };
      const start = await player.begin();
      note(start, []);
      await this.#warnings.add(stage, {}, start);
      await attempt.world.learn({}, start);
      while (start.faults.length === 0 && this.#steps < budget && !this.#isLate) {
        const choice = await this.#explorer.choose(attempt);
        if (choice === undefined) return;
        const { step } = choice;
        const before = stage.now();
        const outcome = await player.play(tolerate(step));
        attempt.choices.push(choice);
        onProgress(++this.#steps, this.#findings.size);
        this.#explorer.learn(choice, outcome);
        await this.#warnings.add(stage, step, outcome, before);
        note(outcome, [step]);
        const changed = step.advance !== undefined || (outcome.activity?.commits.length ?? 0) > 0;
        const isStuck = outcome.refusal?.facts.retryAfter !== undefined;
        if (isStuck || (changed && outcome.faults.length + outcome.mismatches.length > 0)) return;
        if (!changed) continue;
        script.push(step);
        await attempt.world.learn(step, outcome);
        this.#explorer.trails.note(attempt.world, script);
      }
    });
    for (const [key, [fault, steps]] of found)
      if (!this.#findings.has(key) && this.#findings.size < this.#search.faults)
        this.#findings.set(key, await this.#explain(fault, steps));
  }

  /** The outcome of each step, if the last one meets this fault and no earlier one meets any. */
  #replay(fault: Fault, setting: Setting, steps: Steps): Promise<Outcome[] | undefined> {
    return onStage(this.#search.model, setting, async (_, player) => {
      const outcomes = [await player.begin()];
      for (const step of steps) {
        const last = outcomes.at(-1);
        if (last === undefined || last.faults.length + last.mismatches.length > 0) return undefined;
        outcomes.push(await player.play(tolerate(step)));
      }
      return outcomes.at(-1)?.faults.some((met) => identify(met) === identify(fault)) === true
        ? outcomes
        : undefined;
    });
  }

  async #explain(fault: Fault, found: Steps): Promise<Finding> {
    const { model, placeOf } = this.#search;
    const whole = {
      ...this.#setting,
      properties: this.#setting.properties.filter(({ that }) => that.place === fault.place),
    };
    const shows = async (steps: Steps): Promise<boolean> =>
      !this.#isLate && (await this.#replay(fault, whole, steps)) !== undefined;
    const steps = await shrink(found, shows, MOST_REPLAYS);
    const isUsed = (name: string, at: number): boolean =>
      steps.length === 0
        ? at === 0
        : steps.some(
            (step) =>
              step.caller === name ||
              listExpressions(step).some(([text]) => text.startsWith(`=callers.${name}.`)),
          );
    const few = {
      ...whole,
      callers: Object.fromEntries(Object.entries(whole.callers).filter(([name], at) => isUsed(name, at))),
    };
    const withFew = await this.#replay(fault, few, steps);
    const [start, ...outcomes] = withFew ?? (await this.#replay(fault, whole, steps)) ?? [];
    const last = outcomes.at(-1) ?? start ?? { mismatches: [], faults: [fault] };
    const met = last.faults.find((one) => identify(one) === identify(fault)) ?? fault;
    const [title = ""] = met.message.split(/: |\n/);
    return {
      ...met,
      place: placeFault(model, placeOf, met, last),
      after: met.kind === "property" && last.operation ? placeOf(last.operation.declaredAt) : undefined,
      steps: steps.length,
      repeats: start !== undefined,
      scenario: printScenario(title, withFew ? few : whole, steps, outcomes),
    };
  }
}

export async function verify(search: Search): Promise<Verdict> {
  const [setting, [reason]] = await findSetting(search);
  const warnings = new Warnings(search.model, search.placeOf, setting);
  if (reason !== undefined) warnings.note(`A caller was left out. ${reason}`, ["auth", "schemes"]);
  return await new Verification(search, setting, warnings).run();
}
