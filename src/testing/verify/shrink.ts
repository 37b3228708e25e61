// Makes a scenario that shows a fault as short and plain as it can be.
import fc from "fast-check";
import { isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { parseDecimal, type Decimal } from "../../core/values/decimal.js";
import { formatDuration, parseDuration } from "../../core/values/units.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { isExpression } from "../../compiler/language/templates.js";
import { listExpressions, readsName } from "../scenarios/expressions.js";
import type { Step } from "../scenarios/format.js";
import { FAR } from "./moves.js";

export type Steps = readonly Step[];

function amountOf(value: Json | undefined): Decimal | undefined {
  return typeof value === "number" || typeof value === "string" ? parseDecimal(String(value)) : undefined;
}

export function uses(step: Step, name: string): boolean {
  return listExpressions(step).some(([text]) => text.includes(name) && readsName(text, name));
}

/** Without these steps, and those that use what they name. */
function without(steps: Steps, from: number, to: number): Step[] {
  const gone: string[] = [];
  return steps.filter((step, at) => {
    const goes = (at >= from && at < to) || gone.some((name) => uses(step, name));
    if (goes && step.as !== undefined) gone.push(step.as);
    return !goes;
  });
}

/** Changes the text of expressions, which `verify` wrote itself. */
function rewrite(steps: Steps, change: (text: string) => string): Step[] {
  return steps.map(
    (step) => mapLeaves(step, [], (leaf) => (isExpression(leaf) ? change(leaf) : leaf)) as Step,
  );
}

function rename(steps: Steps, name: string, other: string): Step[] {
  return rewrite(steps, (text) => text.replace(new RegExp(`^=${name}\\b`), `=${other}`));
}

/** One input that does for two: where both have an amount, it has their sum. */
function addUp(one: JsonObject = {}, other: JsonObject = {}): JsonObject {
  const entries = Object.entries(other).map(([name, value]) => {
    const [first, second] = [amountOf(one[name]), amountOf(value)];
    const sum = first && second?.plus(first);
    return [name, sum === undefined ? value : typeof value === "number" ? sum.toNumber() : sum.toFixed()];
  });
  return Object.fromEntries(entries) as JsonObject;
}

/** The last step with what it needs, and then the steps without some of them, in ever shorter stretches. */
function* listShorter(steps: Steps): Generator<Steps> {
  const last = steps.at(-1);
  const needed = steps.reduceRight<Step[]>(
    (kept, step) =>
      step === last || kept.some((one) => uses(one, step.as ?? "\0")) ? [step, ...kept] : kept,
    [],
  );
  yield needed;
  for (let size = Math.ceil(steps.length / 2); size > 0; size = size === 1 ? 0 : Math.ceil(size / 2))
    for (let end = steps.length - 1; end > 0; end -= size) {
      const rest = without(steps, end - size, end);
      if (rest.at(-1) !== last && last?.advance === undefined) continue;
      yield rest;
      // A record that an effect made is named by its place among the stored ones.
      yield rewrite(rest, (text) =>
        text.replace(
          /^(=stored\.\w+)\[(\d+)/,
          (_, list: string, at: string) => `${list}[${Math.max(0, Number(at) - 1)}`,
        ),
      );
    }
}

/** One record may do for two of its kind. */
function* listWithOneRecord(steps: Steps): Generator<Steps> {
  for (const [at, { as, run }] of steps.entries())
    for (const [index, other] of steps.entries()) {
      if (as === undefined || other.as === undefined || index === at || other.run !== run) continue;
      const rest = rename(steps, as, other.as).toSpliced(at, 1);
      if (index < at || !rest.slice(0, index).some((one) => uses(one, other.as ?? ""))) yield rest;
    }
}

/** What a later step changes may be there from the start, and two steps of one kind may add up. */
function* listJoined(steps: Steps): Generator<Steps> {
  for (const [at, first] of steps.entries()) {
    for (const [index, { id, input }] of steps.entries())
      if (first.as !== undefined && input !== undefined && index > at && uses({ id }, first.as))
        yield steps.with(at, { ...first, input: { ...first.input, ...input } }).toSpliced(index, 1);
    const next = steps.findIndex(
      (one, index) => index > at && one.run === first.run && one.request === undefined,
    );
    const second = steps[next];
    if (first.input !== undefined && second !== undefined)
      yield without(
        steps.with(next, { ...second, input: addUp(first.input, second.input) } as Step),
        at,
        at + 1,
      );
    const span = (parseDuration(first.advance ?? "") ?? NaN) + (parseDuration(second?.advance ?? "") ?? NaN);
    if (span > 0) yield steps.with(next, { advance: formatDuration(span) }).toSpliced(at, 1);
  }
}

/** One step may only undo another. */
function* listWithoutPairs(steps: Steps): Generator<Steps> {
  for (let second = steps.length <= 10 ? steps.length - 2 : 0; second > 1; second--)
    for (let first = 0; first < second - 1; first++)
      yield without(without(steps, second, second + 1), first, first + 1);
}

/** Plainer values, the plainest first. Nothing leaves the value out. */
function* listPlainer(value: Json | undefined): Generator<Json | undefined> {
  yield undefined;
  if (isList(value) || isObject(value)) {
    if (isList(value) && value.length > 2) yield value.slice(0, Math.ceil(value.length / 2));
    for (const [key, part] of Object.entries(value))
      for (const plainer of part === undefined ? [] : listPlainer(part))
        yield isList(value)
          ? value.toSpliced(Number(key), 1, ...(plainer === undefined ? [] : [plainer]))
          : { ...value, [key]: plainer };
    return;
  }
  const amount = amountOf(value);
  for (const plainer of amount === undefined
    ? []
    : [1, 2, 10, 100, -1].filter((one) => amount.abs().gt(Math.abs(one))))
    yield typeof value === "number" ? plainer : String(plainer);
  if (typeof value === "string" && amount === undefined && value.length > 30 && !value.startsWith("="))
    yield "x";
  if (isExpression(value) && /^=stored\.\w+\[[1-9]/.test(value)) yield value.replace(/\[\d+/, "[0");
}

function* listSimpler(steps: Steps): Generator<Steps> {
  const callers = [...new Set(steps.flatMap(({ caller }) => caller ?? []))];
  for (const [at, name] of callers.entries())
    for (const other of callers.slice(0, at))
      yield steps.map((step) =>
        step.caller === name
          ? { ...step, caller: other, headers: steps.find(({ caller }) => caller === other)?.headers }
          : step,
      );
  for (const [at, step] of steps.entries()) {
    for (const key of ["query", "version", "idempotencyKey"] as const)
      if (step[key] !== undefined) yield steps.with(at, { ...step, [key]: undefined });
    for (const advance of ["1h", "1d", "32d", "100d"])
      if (step.advance === FAR) yield steps.with(at, { advance });
    for (const input of step.input === undefined ? [] : listPlainer(step.input))
      yield steps.with(at, { ...step, input: input as JsonObject | undefined } as Step);
  }
}

class Scenarios extends fc.Arbitrary<Steps> {
  readonly #first: Steps;

  constructor(first: Steps) {
    super();
    this.#first = first;
  }

  generate(): fc.Value<Steps> {
    return new fc.Value(this.#first, undefined);
  }

  canShrinkWithoutContext(value: unknown): value is Steps {
    return Array.isArray(value);
  }

  shrink(steps: Steps): fc.Stream<fc.Value<Steps>> {
    const all = new fc.Stream(listShorter(steps)).join(
      listWithOneRecord(steps),
      listJoined(steps),
      listSimpler(steps),
      listWithoutPairs(steps),
    );
    return all.map((one) => new fc.Value(one, undefined));
  }
}

/** `shows` runs the steps, and tells whether the fault comes. It is asked at most `most` times. */
export async function shrink(
  steps: Steps,
  shows: (steps: Steps) => Promise<boolean>,
  most: number,
): Promise<Steps> {
  const tried = new Set<string>();
  const property = fc.asyncProperty(new Scenarios(steps), async (candidate) => {
    const key = JSON.stringify(candidate);
    if (tried.has(key) || tried.size > most) return true;
    tried.add(key);
    return candidate !== steps && !(await shows(candidate));
  });
  const { counterexample } = await fc.check(property, { numRuns: 1, seed: 0 });
  return counterexample?.[0] ?? steps;
}
