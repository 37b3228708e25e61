// The ways to the states that records have been in. An attempt that starts with one gets further than chance would.
import { addTo } from "../../core/model/shares.js";
import type { Step } from "../scenarios/format.js";
import type { Clues } from "./clues.js";
import type { Dice } from "./dice.js";
import type { Known, World } from "./world.js";

const LONGEST = 25;

export interface Trail {
  readonly steps: readonly Step[];
  /** The record that it leads to, and its place among those of its resource. */
  readonly record: Known;
  readonly index: number;
}

export function stateOf(record: Known | undefined): string {
  return JSON.stringify(record?.resource.states.map(({ field }) => record.values[field]) ?? []);
}

export class Trails {
  readonly #clues: ReadonlyMap<string, Clues>;
  /** By resource and state, and then by a trait of the record or of one that it points to. */
  readonly #known = new Map<string, Map<string, Trail>>();
  readonly #followed = new Map<string, number>();

  constructor(clues: ReadonlyMap<string, Clues>) {
    this.#clues = clues;
  }

  /** `steps` have led to this world. */
  note(world: World, steps: readonly Step[]): void {
    for (const resource of steps.length > LONGEST ? [] : world.listOwn())
      for (const [index, record] of world.all(resource).entries()) {
        const state = `${resource} ${stateOf(record)}`;
        const trails = this.#known.get(state) ?? new Map<string, Trail>();
        this.#known.set(state, trails);
        for (const trait of world.around(record, 1).flatMap((one) => this.#listTraits(one)))
          if (steps.length < (trails.get(trait)?.steps.length ?? Infinity))
            trails.set(trait, { steps: [...steps], record, index });
      }
  }

  /** Mostly one that has seldom been followed, to a state in which much is left to try. */
  pick(dice: Dice, worthOf: (record: Known) => number): Trail | undefined {
    const rarity = (key: string): number => 1 / (1 + (this.#followed.get(key) ?? 0));
    const weigh = ([key, trails]: [string, Map<string, Trail>]): number => {
      const [first] = trails.values();
      return first === undefined ? 0 : worthOf(first.record) ** 2 * rarity(key);
    };
    const [state = "", trails = new Map<string, Trail>()] = dice.weigh([...this.#known], weigh) ?? [];
    const [trait, trail] = dice.weigh([...trails], ([key]) => rarity(state + key) ** 2) ?? [];
    for (const key of [state, state + trait]) addTo(this.#followed, key, 1);
    return trail;
  }

  /** What the spec's expressions can tell it by: its state, what is set, what is zero or less, and the values that they name. */
  #listTraits(record: Known): string[] {
    const { name: resource, fields } = record.resource;
    const traits = [...fields.values()].flatMap(({ name, required }) => {
      const [clues, value] = [this.#clues.get(name), record.values[name]];
      if (clues === undefined) return [];
      if (typeof value === "boolean" || (typeof value === "string" && clues.texts.includes(value)))
        return `${name}=${value}`;
      if (value !== undefined && value !== "" && Number(value) <= 0)
        return `${name} ${Math.sign(Number(value))}`;
      return required ? [] : `${name} ${value !== undefined}`;
    });
    return [stateOf(record), ...traits].map((trait) => `${resource} ${trait}`);
  }
}
