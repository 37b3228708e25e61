/** What the loops and functions of one evaluation may cost. The time is a backstop for turns that are slow themselves. */
export const BUDGET = { turns: 1_000_000, milliseconds: 2000 } as const;

// Evaluation is synchronous, so one counter serves all.
let turns = 0;
let deadline = 0;

let nesting = 0;

const CHARACTERS_PER_TURN = 32;

/** Runs an evaluation. Computed fields and read rules are evaluated inside others, and share their budget. */
export function withBudget<T>(evaluate: () => T): T {
  if (nesting++ === 0) turns = 0;
  try {
    return evaluate();
  } finally {
    nesting--;
  }
}

export function isOverBudget(): boolean {
  return turns > BUDGET.turns;
}

/** Pays for one turn of a loop. It does not throw, because CEL's loops swallow errors and go on. */
export function step(): boolean {
  if (turns === 0) deadline = performance.now() + BUDGET.milliseconds;
  if (++turns % 64 === 0 && performance.now() > deadline) turns = BUDGET.turns + 1;
  return !isOverBudget();
}

/** Pays for a function's work before it is done, in turns of a loop. */
export function pay(cost: number): void {
  if (turns === 0) deadline = performance.now() + BUDGET.milliseconds;
  const before = turns;
  turns += cost;
  if (turns >> 6 !== before >> 6 && performance.now() > deadline) turns = BUDGET.turns + 1;
  if (isOverBudget()) throw new Error("the expression costs too much");
}

/** Pays for text that is to be read or made, which so has a bound on its size. */
export function payForText(length: number): void {
  pay(Math.ceil(length / CHARACTERS_PER_TURN));
}
