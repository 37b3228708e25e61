// Chooses each next step, and favours what it has not reached.
import { ANONYMOUS } from "../../core/model/auth.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { hasBuiltInName, resourceOf } from "../../core/model/resource.js";
import { addTo } from "../../core/model/shares.js";
import { isTrashed } from "../../core/model/trash.js";
import { formatDuration } from "../../core/values/units.js";
import type { Setting, Step } from "../scenarios/format.js";
import type { LocalStage } from "../scenarios/local.js";
import type { Outcome } from "../scenarios/player.js";
import { cluesOf } from "./clues.js";
import { composeStep, listNeeds } from "./compose.js";
import type { Dice } from "./dice.js";
import { listMoves, type Move } from "./moves.js";
import type { Source } from "./values.js";
import type { Known, World } from "./world.js";

/** A move, on a record if it has a target. */
interface Option {
  readonly move: Move;
  readonly target?: Known;
}

export interface Choice {
  readonly step: Step;
  /** Absent for a move of the clock. */
  readonly option?: Option;
}

/** One attempt, from an empty service. */
export interface Attempt {
  readonly stage: LocalStage;
  readonly world: World;
  readonly choices: Choice[];
  /** How much it likes each operation, so that attempts differ in kind and not only by chance. */
  readonly tastes: Map<string, number>;
}

const AMOUNTS = new Set(["integer", "int64", "number", "decimal"]);
const SPANS = ["1m", "1h", "1d", "8d", "32d"];
const MOST_REMEMBERED = 20;
/** Of one resource, those that steps may be about. */
const MOST_TARGETS = 8;

function stateOf(record: Known | undefined): string {
  return JSON.stringify(record?.resource.states.map(({ field }) => record.values[field]) ?? []);
}

export class Explorer {
  readonly moves: readonly Move[];
  readonly #model: Model;
  readonly #dice: Dice;
  readonly #needs: ReadonlyMap<Move, readonly string[]>;
  /** How often something has been tried, or has worked. */
  readonly #counts = new Map<string, number>();
  /** By move, inputs that were taken. */
  readonly #taken = new Map<Move, JsonObject[]>();

  constructor(model: Model, setting: Setting, dice: Dice) {
    this.#model = model;
    this.#dice = dice;
    this.moves = listMoves(model, setting);
    this.#needs = new Map(this.moves.map((move) => [move, listNeeds(model, move)]));
  }

  /** Nothing if there is nothing to do. */
  async choose(attempt: Attempt): Promise<Choice | undefined> {
    const dice = this.#dice;
    const { stage, choices } = attempt;
    const last = choices.at(-1);
    // As a client does whose reply was lost.
    if (last?.option?.move.operation.writes === true && dice.chance(last.step.idempotencyKey ? 0.6 : 0.06))
      return { ...last, step: { ...last.step, as: undefined } };
    const due = await stage.findNextRun();
    if (
      choices.length > 0 &&
      dice.chance((due === undefined ? 0.02 : 0.1) * this.#tasteFor(attempt, "advance"))
    ) {
      const span =
        due !== undefined && dice.chance(0.7)
          ? formatDuration(Math.ceil((due - stage.now()) / 1000) * 1000)
          : undefined;
      return {
        step: { advance: span !== undefined && /^\d{1,9}[a-z]+$/.test(span) ? span : dice.pick(SPANS) },
      };
    }
    const options = this.moves.flatMap((move) => this.#listOptions(attempt, move));
    for (let tries = 0; tries < 10; tries++) {
      const option = dice.weigh(options, ([, weight]) => weight)?.[0];
      const step = option && this.#write(attempt, option);
      if (step !== undefined) return { step, option };
    }
    return undefined;
  }

  learn({ step, option }: Choice, { refusal, faults }: Outcome): void {
    if (option === undefined) return;
    const { move, target } = option;
    const { id } = move.operation;
    const isBarred = /^(forbidden|not_found|unauthenticated)$/.test(refusal?.code ?? "");
    addTo(this.#counts, `${isBarred ? "barred" : "let in"} ${id} ${step.caller}`, 1);
    addTo(this.#counts, `tried ${id} ${stateOf(target)}`, faults.length > 0 ? 5 : 1);
    if (refusal !== undefined) return;
    addTo(this.#counts, `worked ${id} ${stateOf(target)}`, 1);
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

  #listOptions(attempt: Attempt, move: Move): [Option, number][] {
    const { world } = attempt;
    const { id, resource, writes, does, target, finds, transition } = move.operation;
    if (this.#needs.get(move)?.some((name) => world.live(name).length === 0) === true) return [];
    const made = world.live(resource).length;
    const { current, all } = this.#model.versions;
    const isOwn = !hasBuiltInName(id);
    const usual =
      does === "makes"
        ? made === 0
          ? 4
          : 1.5 / made
        : does === "removes"
          ? 0.3
          : writes
            ? 1
            : made === 0
              ? 0.02
              : 0.2;
    const base =
      usual *
      (does === "makes" && made === 0 ? 1 : this.#tasteFor(attempt, id)) *
      (isOwn ? 1 : 0.2) *
      (move.version === current ? 1 : 0.2 / (all.size - 1));
    const weigh = (record?: Known): number => {
      const [tried, worked] = [
        this.#count(`tried ${id} ${stateOf(record)}`),
        this.#count(`worked ${id} ${stateOf(record)}`),
      ];
      const fits =
        transition === undefined ||
        transition.from.some((state) => state === record?.values[transition.field]);
      // What has seldom worked comes first, until it looks as if it never will.
      return base * (fits ? 1 : 0.1) * (1 + 4 / (1 + worked)) * (worked === 0 ? 1 / (1 + tried / 15) : 1);
    };
    if (target !== "one") return [[{ move }, weigh()]];
    const records = world
      .all(resource)
      .filter((one) => finds === "any" || isTrashed(one.resource, one.values) === (finds === "trashed"))
      .slice(-MOST_TARGETS);
    return records.map((record) => [{ move, target: record }, weigh(record) / Math.sqrt(records.length)]);
  }

  /** Often someone whom the records name, and otherwise whoever has been let in. */
  #chooseCaller({ stage, world }: Attempt, { operation, callers }: Move, about: readonly Known[]): string {
    const near = about.flatMap((record) => world.around(record));
    const isNamed = (name: string): boolean =>
      near.some(
        ({ maker, values }) =>
          maker === name ||
          Object.values(values)
            .flat()
            .includes(stage.callers.get(name)?.id ?? ANONYMOUS),
      );
    const chosen = this.#dice.weigh(callers, (name) => {
      const [admitted, barred] = [
        this.#count(`let in ${operation.id} ${name}`),
        this.#count(`barred ${operation.id} ${name}`),
      ];
      return ((1 + admitted) / (2 + admitted + barred)) * (isNamed(name) ? 5 : 1);
    });
    return chosen ?? "";
  }

  #write(attempt: Attempt, { move, target }: Option): Step | undefined {
    const [model, dice] = [this.#model, this.#dice];
    const { world, stage, choices } = attempt;
    const { operation, route } = move;
    const about = target === undefined ? [] : [target];
    const choose = (resource: string): Known | undefined => {
      // Each state is as likely as any other, however few records are in it.
      const records = world.live(resource).slice(-MOST_TARGETS);
      const record = dice.weigh(
        records,
        (one) => 1 / records.filter((other) => stateOf(other) === stateOf(one)).length,
      );
      if (record !== undefined) about.push(record);
      return record;
    };
    const listAmounts = ({ resource, values }: Known): string[] =>
      [...resource.fields.values()].flatMap(({ name, type, role }) =>
        role === "data" && AMOUNTS.has(type.kind) && values[name] !== undefined
          ? String(values[name] as number)
          : [],
      );
    const source: Source = {
      dice,
      clues: cluesOf(model),
      daring: dice.pick([0, 0.1, 0.2, 0.5]) ?? 0,
      density: dice.pick([0, 0.3, 0.6, 1]) ?? 0,
      amounts: () => about.flatMap((record) => world.around(record)).flatMap(listAmounts),
      people: [...stage.callers].map(([name, { id }]) => (id === name ? name : `=callers.${name}.id`)),
      refer(resource) {
        const record = choose(resource);
        return record && world.refer(record);
      },
      serial: choices.length + 1,
      ahead: 0,
    };
    const earlier = dice.chance(0.35) ? dice.pick(this.#taken.get(move) ?? []) : undefined;
    const step = composeStep({ model, world, move, target, source, choose }, earlier);
    if (step === undefined) return undefined;
    const isKeyed =
      route !== undefined && operation.writes && model.limits.idempotency.operations.has(operation.id);
    const makes = operation.does === "makes" || route?.created !== undefined;
    return {
      ...step,
      caller: this.#chooseCaller(attempt, move, about),
      idempotencyKey: isKeyed && dice.chance(0.06) ? `key${source.serial}` : undefined,
      as: makes ? world.nameNext(resourceOf(model.resources, operation).name) : undefined,
    };
  }
}
