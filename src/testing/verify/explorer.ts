// Chooses each next step, and favours what it has not reached.
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { hasBuiltInName, idOf, resourceOf, type Operation } from "../../core/model/resource.js";
import { addTo } from "../../core/model/shares.js";
import { isTrashed } from "../../core/model/trash.js";
import { DURATION, formatDuration } from "../../core/values/units.js";
import type { Setting, Step } from "../scenarios/format.js";
import type { LocalStage } from "../scenarios/local.js";
import type { Outcome } from "../scenarios/player.js";
import { castFor } from "../scenarios/stand-ins.js";
import { ANY_NAME, gatherClues, type Clues } from "./clues.js";
import { composeStep, listNeeds } from "./compose.js";
import type { Dice } from "./dice.js";
import { BARRED, FAR, listMoves, type Move } from "./moves.js";
import { stateOf, Trails, type Trail } from "./trails.js";
import type { Source } from "./values.js";
import { World, type Known } from "./world.js";

/** A move, with its target or else a record that it needs. */
interface Option {
  readonly move: Move;
  readonly record?: Known;
}

export interface Choice {
  readonly step: Step;
  /** Absent for a move of the clock, and for a step of a trail. */
  readonly option?: Option;
  /** What its caller is to its records. */
  readonly standing?: string;
}

/** One attempt, from an empty service. */
export interface Attempt {
  readonly stage: LocalStage;
  readonly world: World;
  readonly choices: Choice[];
  /** It takes these steps first, and then keeps near their record. */
  readonly trail?: Trail;
  readonly length: number;
  /** How much it likes each operation, so that attempts differ in kind and not only by chance. */
  readonly tastes: Map<string, number>;
}

const AMOUNTS = new Set(["integer", "int64", "number", "decimal"]);
const SPANS = ["1m", "1h", "1d", "8d", "32d"];
/** Short attempts keep records few, and long ones reach far. */
const LENGTHS = [15, 30, 60];
const AFTER_TRAIL = 10;
const LAST_TIMERS = 3;
const MOST_REMEMBERED = 20;
/** Of one resource, those that steps may be about. */
const MOST_TARGETS = 8;

/** How often a move is worth making, while its resource has so many records. */
function weighKind({ does, writes }: Operation, records: number): number {
  if (does === "makes") return records === 0 ? 3 : 1.5 / records;
  if (writes) return does === "removes" ? 0.3 : 1;
  return records === 0 ? 0.02 : 0.15;
}

/** The more of the spec's own logic an operation meets, the more can be wrong with it. */
function weighLogic({ resources }: Model, operation: Operation): number {
  const { require, set, effects, failures = [], triggers = [], transition, writes, does } = operation;
  const { invariants } = resourceOf(resources, operation);
  const own = require.length + set.size + effects.length + failures.length + triggers.length;
  return writes
    ? Math.sqrt(0.25 + Math.min(8, own + invariants.length + (transition || does === "makes" ? 1 : 0)))
    : 1;
}

function toSpan(milliseconds: number): string | undefined {
  const texts = [formatDuration(milliseconds), `${Math.ceil(milliseconds / 60_000)}m`];
  return milliseconds > 0 ? texts.find((text) => DURATION.test(text)) : undefined;
}

function listAmounts({ resource, values }: Known): [string, string][] {
  return [...resource.fields.values()].flatMap(({ name, type, role }) =>
    role === "data" && AMOUNTS.has(type.kind) && values[name] !== undefined
      ? [[name, String(values[name] as number)]]
      : [],
  );
}

export class Explorer {
  readonly trails: Trails;
  readonly #model: Model;
  readonly #dice: Dice;
  readonly #callers: Setting["callers"];
  readonly #clues: ReadonlyMap<string, Clues>;
  /** Each with the resources that must have a record. */
  readonly #moves: ReadonlyMap<Move, readonly string[]>;
  /** How often something has been tried, or has worked. */
  readonly #counts = new Map<string, number>();
  /** By move, inputs that were taken. */
  readonly #taken = new Map<Move, JsonObject[]>();

  constructor(model: Model, setting: Setting, dice: Dice) {
    this.#model = model;
    this.#dice = dice;
    this.#callers = setting.callers;
    this.#clues = gatherClues(castFor(model, { ...setting, inherited: undefined }).model, setting.properties);
    this.#moves = new Map(listMoves(model, setting).map((move) => [move, listNeeds(model, move)]));
    this.trails = new Trails(this.#clues);
  }

  begin(stage: LocalStage): Attempt {
    const trail = this.#dice.chance(0.85)
      ? this.trails.pick(this.#dice, (record) => this.#worthOf(record))
      : undefined;
    const length = trail ? trail.steps.length + AFTER_TRAIL : (this.#dice.pick(LENGTHS) ?? 0);
    return { stage, world: new World(this.#model, stage), choices: [], trail, length, tastes: new Map() };
  }

  /** Nothing once the attempt is over. */
  async choose(attempt: Attempt): Promise<Choice | undefined> {
    const dice = this.#dice;
    const { stage, choices, trail, length } = attempt;
    // What it has set in motion is seen through.
    if (choices.length >= length) {
      const next = choices.length < length + LAST_TIMERS ? await stage.findNextRun() : undefined;
      if (next === undefined) return undefined;
      return { step: { advance: dice.chance(0.25) ? FAR : (toSpan(next - stage.now()) ?? SPANS[0]) } };
    }
    const [last, known] = [choices.at(-1), trail?.steps[choices.length]];
    if (known !== undefined) return { step: known };
    // As a client does whose reply was lost.
    if (last?.option?.move.operation.writes === true && dice.chance(last.step.idempotencyKey ? 0.6 : 0.06))
      return { ...last, step: { ...last.step, as: undefined } };
    const due = await stage.findNextRun();
    if (
      last !== undefined &&
      dice.chance((due === undefined ? 0.02 : 0.1) * this.#tasteFor(attempt, "advance"))
    )
      return { step: { advance: this.#drawSpan(due === undefined ? undefined : due - stage.now()) } };
    const options = [...this.#moves].flatMap(([move, needs]) => this.#listOptions(attempt, move, needs));
    for (let tries = 0; tries < 10; tries++) {
      const option = dice.weigh(options, ([, weight]) => weight)?.[0];
      const choice = option && this.#write(attempt, option);
      if (choice !== undefined) return choice;
    }
    return undefined;
  }

  learn({ step, option, standing }: Choice, { refusal, faults }: Outcome): void {
    if (option === undefined) return;
    const { move, record } = option;
    const { id } = move.operation;
    // A field that the step did not send has its value from the caller, as by a default.
    const blamed = refusal?.facts.violations?.find(({ code }) => code === "ref")?.path[0];
    const isBarred =
      BARRED.has(refusal?.code ?? "") || (blamed !== undefined && step.input?.[blamed] === undefined);
    addTo(this.#counts, `${isBarred ? "barred" : "let in"} ${id} ${standing}`, 1);
    addTo(this.#counts, `tried ${id} ${stateOf(record)}`, faults.length > 0 ? 5 : 1);
    if (refusal !== undefined) return;
    addTo(this.#counts, `worked ${id} ${stateOf(record)}`, 1);
    const taken = this.#taken.get(move) ?? [];
    taken[taken.length < MOST_REMEMBERED ? taken.length : this.#dice.below(MOST_REMEMBERED)] =
      step.input ?? {};
    this.#taken.set(move, taken);
  }

  #count(key: string): number {
    return this.#counts.get(key) ?? 0;
  }

  #tasteFor({ tastes }: Attempt, id: string): number {
    if (!tastes.has(id)) tastes.set(id, this.#dice.pick([0.1, 1, 1, 3]) ?? 1);
    return tastes.get(id) ?? 1;
  }

  /** To the next timer or just short of it, by a span that the spec names, or by a usual one. */
  #drawSpan(due: number | undefined): string | undefined {
    const dice = this.#dice;
    const span = dice.pick([
      due,
      due,
      due,
      due && due - 1000,
      dice.pick(this.#clues.get(ANY_NAME)?.spans ?? []),
    ]);
    return toSpan(span ?? 0) ?? dice.pick(SPANS);
  }

  /** What has seldom worked on a record in this state comes first, until it looks as if it never will. */
  #promiseOf({ id, transition }: Operation, record: Known | undefined): number {
    const tried = this.#count(`tried ${id} ${stateOf(record)}`);
    const worked = this.#count(`worked ${id} ${stateOf(record)}`);
    const fits = transition?.from.some((state) => state === record?.values[transition.field]) ?? true;
    return (fits ? 1 : 0.03) * (worked === 0 ? 3 / (1 + tried / 8) ** 2 : 6 / Math.sqrt(1 + worked));
  }

  /** Timers are no moves, so every state is worth something. */
  #worthOf(record: Known): number {
    const about = [...this.#moves].filter(
      ([{ operation }, [needed]]) =>
        operation.writes &&
        (operation.target === "one" ? operation.resource : needed) === record.resource.name,
    );
    const operations = new Set(about.map(([{ operation }]) => operation));
    return [...operations].reduce(
      (sum, one) => sum + weighLogic(this.#model, one) * this.#promiseOf(one, record),
      2,
    );
  }

  #listOptions(attempt: Attempt, move: Move, needs: readonly string[]): [Option, number][] {
    const { world, trail } = attempt;
    const { operation, version } = move;
    const { id, resource, target, finds } = operation;
    if (needs.some((name) => world.live(name).length === 0)) return [];
    const { current, all } = this.#model.versions;
    const made = world.live(resource).length;
    const base =
      weighKind(operation, made) *
      (made === 0 ? 1 : this.#tasteFor(attempt, id) * weighLogic(this.#model, operation)) *
      (hasBuiltInName(id) ? 0.2 : 1) *
      (version === current ? 1 : 0.2 / (all.size - 1));
    const focus = trail && world.all(trail.record.resource.name)[trail.index];
    const weigh = (record?: Known): number => {
      const isNear = focus !== undefined && record !== undefined && world.around(record, 1).includes(focus);
      return base * this.#promiseOf(operation, record) * (isNear ? 5 : 1);
    };
    const [needed] = needs;
    if (target !== "one" && needed === undefined) return [[{ move }, weigh()]];
    const isFound = (one: Known): boolean =>
      finds === "any" || isTrashed(one.resource, one.values) === (finds === "trashed");
    const records = (target === "one" ? world.all(resource).filter(isFound) : world.live(needed ?? "")).slice(
      -MOST_TARGETS,
    );
    return records.map((record) => [{ move, record }, weigh(record) / Math.sqrt(records.length)]);
  }

  /** Rules go by a caller's roles, and by where the records name them, so what has been let in is counted by those. */
  #chooseCaller(
    { stage, world }: Attempt,
    { operation, callers }: Move,
    about: readonly Known[],
  ): [name: string, standing: string] {
    const near = about.flatMap((record) => world.around(record));
    const standings = callers.map((name): [string, string] => {
      const id = stage.callers.get(name)?.id ?? name;
      const { roles, claims, scheme } = this.#callers[name] ?? { scheme: name };
      const places = near.flatMap(({ resource, values }) =>
        Object.keys(values).flatMap((field) =>
          [values[field]].flat().includes(id) ? `${resource.name}.${field}` : [],
        ),
      );
      const own = world
        .listOwn()
        .filter((resource) => world.live(resource).some((one) => idOf(one.resource, one.values) === id));
      return [name, JSON.stringify([roles, claims, scheme, own, [...new Set(places)].toSorted()])];
    });
    const chosen = this.#dice.weigh(standings, ([, standing]) => {
      const admitted = this.#count(`let in ${operation.id} ${standing}`);
      return (1 + admitted) / (1 + admitted + this.#count(`barred ${operation.id} ${standing}`));
    });
    return chosen ?? ["", ""];
  }

  #write(attempt: Attempt, option: Option): Choice | undefined {
    const { move, record } = option;
    const [model, dice] = [this.#model, this.#dice];
    const { world, stage, choices } = attempt;
    const { operation, route } = move;
    const target = operation.target === "one" ? record : undefined;
    const about = target === undefined ? [] : [target];
    const choose = (resource: string): Known | undefined => {
      const isChosen = record?.resource.name === resource && !about.includes(record);
      const one = isChosen ? record : dice.pick(world.live(resource).slice(-MOST_TARGETS));
      if (one !== undefined) about.push(one);
      return one;
    };
    const source: Source = {
      dice,
      clues: this.#clues,
      daring: dice.pick([0, 0.1, 0.3, 0.6]) ?? 0,
      density: dice.pick([0, 0.3, 0.6, 1]) ?? 0,
      amounts: () =>
        (record ? [record, ...about] : about).flatMap((one) => world.around(one)).flatMap(listAmounts),
      people: [...stage.callers].map(([name, { id }]) => (id === name ? name : `=callers.${name}.id`)),
      refer(resource) {
        const one = choose(resource);
        return one && world.refer(one);
      },
      serial: 1 + dice.below(99),
    };
    const earlier = dice.chance(0.3) ? dice.pick(this.#taken.get(move) ?? []) : undefined;
    const step = composeStep({ model, world, move, target, source, choose }, earlier);
    if (step === undefined) return undefined;
    const isKeyed =
      route !== undefined && operation.writes && model.limits.idempotency.operations.has(operation.id);
    const makes = operation.does === "makes" || route?.created !== undefined;
    const [caller, standing] = this.#chooseCaller(attempt, move, about);
    const idempotencyKey = isKeyed && dice.chance(0.06) ? `key${choices.length}` : undefined;
    const as = makes ? world.nameNext(operation.resource) : undefined;
    // An operator says which tenant they act in.
    const headers =
      this.#callers[caller]?.tenant === undefined
        ? undefined
        : { [model.auth.tenantHeader ?? ""]: stage.tenant };
    return { step: { ...step, caller, headers, idempotencyKey, as }, option, standing };
  }
}
