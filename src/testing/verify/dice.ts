import fc from "fast-check";

/** Every choice of a run. The same seed gives the same ones. */
export class Dice {
  readonly #numbers: Iterator<number>;

  constructor(seed: number) {
    const [stream] = fc.sample(fc.infiniteStream(fc.nat({ max: 2 ** 30 - 1 }), { noHistory: true }), {
      seed,
      numRuns: 1,
      unbiased: true,
    });
    this.#numbers = stream as Iterator<number>;
  }

  /** From 0, and below 1. */
  #fraction(): number {
    return (this.#numbers.next().value as number) / 2 ** 30;
  }

  below(bound: number): number {
    return Math.floor(this.#fraction() * bound);
  }

  chance(probability: number): boolean {
    return this.#fraction() < probability;
  }

  pick<T>(items: readonly T[]): T | undefined {
    return items[this.below(items.length)];
  }

  /** Nothing if all weights are zero. */
  weigh<T>(items: readonly T[], weightOf: (item: T) => number): T | undefined {
    const weights = items.map(weightOf);
    let left = this.#fraction() * weights.reduce((sum, weight) => sum + weight, 0);
    return items[weights.findIndex((weight) => (left -= weight) < 0)];
  }

  draw<T>(arbitrary: fc.Arbitrary<T>): T {
    return fc.sample(arbitrary, { seed: this.below(2 ** 30), numRuns: 1, unbiased: true })[0] as T;
  }
}
